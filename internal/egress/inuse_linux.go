package egress

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// InUse returns the addresses that no pool may allocate because this node uses them: its
// own addresses outside the pod CIDRs, and its routers'.
func InUse(cluster []netip.Prefix) ([]netip.Addr, error) {
	f, err := openFiles()
	if err != nil {
		return nil, err
	}
	conn, err := rtnl.Open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var ours []netip.Addr
	load(f.path(heldFile), &ours)
	addrs, err := conn.Addrs()
	routes, failure := conn.Routes(0)
	used := map[netip.Addr]bool{}
	for _, a := range addrs {
		if _, mine := slices.BinarySearchFunc(ours, a.Addr(), netip.Addr.Compare); !mine {
			used[a.Addr()] = true
		}
	}
	for _, r := range routes {
		// Skip the routes to pods: there is one for each node, which reports its own address.
		if !prefix.AnyContains(cluster, r.Dst.Addr()) && r.Metric != routeID {
			used[r.Via] = true
		}
	}
	return slices.DeleteFunc(sortedAddrs(used), func(a netip.Addr) bool { return !a.IsGlobalUnicast() || prefix.AnyContains(cluster, a) }), errors.Join(err, failure)
}
