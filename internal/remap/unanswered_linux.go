package remap

import (
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
)

// LeaveUnanswered keeps the node from answering pings from addrs, and from no others. A peer
// that probes from those addresses then takes this gateway for dead, although it still forwards.
//
// The rules have a table of their own, which no ADD touches, since the peers file does not know
// of them. Only one program may call this for a network.
func LeaveUnanswered(network string, addrs []netip.Addr) error {
	return nft.Apply(unansweredTable(network, addrs))
}

func unansweredTable(network string, addrs []netip.Addr) nft.Table {
	table := nft.Table{Family: nft.Inet, Name: "causeway-cordoned-" + network}
	var rules []nft.Rule
	for _, v6 := range families {
		if ofFamily := slices.DeleteFunc(slices.Clone(addrs), func(a netip.Addr) bool { return a.Is6() != v6 }); len(ofFamily) > 0 {
			rules = append(rules, nft.Rule{nft.EchoReply(v6), nft.Daddr.OneOf(ofFamily), nft.Drop()})
		}
	}
	if len(rules) > 0 {
		table.Chains = []nft.Chain{{Name: "unanswered", Base: departureHook, Rules: rules}}
	}
	return table
}
