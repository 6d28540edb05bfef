// Package iptables keeps chains of our own in the host's iptables, in legacy and
// in nft mode.
//
// A chain is named for its owner and for a digest of its rules. So the kernel
// alone can say, with no process started, whether the wanted chain is in place;
// and a change is a new chain that is jumped to before the old one goes, which
// leaves running traffic no gap.
package iptables
