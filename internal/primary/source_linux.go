package primary

import (
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// serviceDevices hold Service addresses, which are the same on every node.
var serviceDevices = []string{"kube-ipvs0", "nodelocaldns"}

// Sources returns the node's own address among its pods for each family that has
// one, IPv4 first. It is the lowest global address of addrs in the first CIDR of
// local that contains any.
func Sources(conn *rtnl.Conn, addrs []rtnl.Addr, local []netip.Prefix) ([]netip.Addr, error) {
	addrs = slices.SortedFunc(slices.Values(addrs), func(a, b rtnl.Addr) int { return a.Addr().Compare(b.Addr()) })
	var sources []netip.Addr
	for _, cidr := range local {
		if slices.ContainsFunc(sources, func(s netip.Addr) bool { return s.Is6() == cidr.Addr().Is6() }) {
			continue
		}
		for _, a := range addrs {
			if !a.Global || !cidr.Contains(a.Addr()) {
				continue
			}
			link, err := conn.LinkAt(a.Index)
			if err != nil {
				return nil, err
			}
			if link != nil && !slices.Contains(serviceDevices, link.Attrs().Name) {
				sources = append(sources, a.Addr())
				break
			}
		}
	}
	slices.SortFunc(sources, netip.Addr.Compare)
	return sources, nil
}
