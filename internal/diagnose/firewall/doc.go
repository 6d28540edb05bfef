// Package firewall reads the rules that other programs keep on this node, in iptables
// of both modes and in nftables, and finds the one that drops a packet.
//
// It follows a packet through the rules on paper. A rule may depend on what it cannot
// know, such as a rate or a socket's owner; it then follows both outcomes. A drop is
// certain only if every way ends in one.
package firewall
