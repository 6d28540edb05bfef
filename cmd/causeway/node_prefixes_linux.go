package main

import (
	"net/netip"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
	"github.com/causeway-cni/causeway/pkg/remap"
)

func routedPrefixes(network string) ([]netip.Prefix, error) {
	conn, err := rtnl.Open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var mapped []netip.Prefix
	for _, p := range remap.Applied(network) {
		for _, n := range p.Networks {
			mapped = append(mapped, n.Mapped)
		}
	}
	ours, err := conn.Routes(rtnl.Protocol)
	if err != nil {
		return nil, err
	}
	toPeer := map[rtnl.Route]bool{}
	for _, r := range ours {
		toPeer[r] = prefix.AnyContains(mapped, r.Dst.Addr())
	}
	routes, err := conn.Routes(0)
	var prefixes []netip.Prefix
	for _, r := range routes {
		if !r.Default() && !toPeer[r] {
			prefixes = append(prefixes, r.Dst)
		}
	}
	return prefixes, err
}
