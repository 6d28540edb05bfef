// Package forward lets traffic through a host whose iptables FORWARD policy is
// DROP, which an accept in an nftables table of our own cannot do.
//
// Each owner gets a chain of accepts, jumped to from the end of FORWARD, so
// that network policy acts first. That is done in each of the four rule sets
// (legacy and nft, IPv4 and IPv6) that has a FORWARD chain, and none is created.
package forward
