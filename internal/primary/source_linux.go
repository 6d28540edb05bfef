package primary

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/flannel"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// AddressedDevicePrefix starts the names of remap's devices that hold addresses. Calico could
// take such an address for the node's, and Cilium would manage the device, were it not for "cni".
const AddressedDevicePrefix = "cnicw"

// These devices hold Service addresses, which are the same on every node. On the first two,
// kube-proxy and kube-router keep those that IPVS balances.
var (
	ipvsDevices    = []string{"kube-ipvs0", "kube-dummy-if"}
	serviceDevices = append([]string{"nodelocaldns"}, ipvsDevices...)
)

// Sources returns the node's own address among its pods for each family that has
// one, IPv4 first. It is the lowest global address of addrs in the first CIDR of
// local that contains any.
func Sources(conn *rtnl.Conn, addrs []rtnl.Addr, local []netip.Prefix) ([]netip.Addr, error) {
	addrs = slices.SortedFunc(slices.Values(addrs), func(a, b rtnl.Addr) int { return a.Addr().Compare(b.Addr()) })
	var sources []netip.Addr
	for _, cidr := range local {
		if prefix.OfFamily(sources, cidr.Addr().Is6()).IsValid() {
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
			if link != nil && !slices.Contains(serviceDevices, link.Attrs().Name) && !strings.HasPrefix(link.Attrs().Name, AddressedDevicePrefix) {
				sources = append(sources, a.Addr())
				break
			}
		}
	}
	slices.SortFunc(sources, netip.Addr.Compare)
	return sources, nil
}

// LacksSource reports whether local has a family that sources has not.
func LacksSource(sources []netip.Addr, local []netip.Prefix) bool {
	return slices.ContainsFunc(local, func(cidr netip.Prefix) bool { return !prefix.OfFamily(sources, cidr.Addr().Is6()).IsValid() })
}

// FlannelGateways returns the addresses that flannel's bridge gets with the node's first pod.
// Until then a node under host-gw has none among its pods.
func FlannelGateways() (gateways []netip.Addr) {
	env, _ := flannel.Read(flannel.DefaultFile()) // without it the node is not flannel's, or not yet
	for _, subnet := range env.Subnets {
		gateways = append(gateways, subnet.Addr().Next())
	}
	return gateways
}

// IPVSCIDRs returns those of local in which IPVS balances a Service.
func IPVSCIDRs(conn *rtnl.Conn, addrs []rtnl.Addr, local []netip.Prefix) (cidrs []netip.Prefix, err error) {
	for _, name := range ipvsDevices {
		link, err := conn.Link(name)
		if err != nil {
			return nil, err
		}
		for _, cidr := range local {
			onDevice := func(a rtnl.Addr) bool { return a.Index == link.Attrs().Index && cidr.Contains(a.Addr()) }
			if link != nil && slices.ContainsFunc(addrs, onDevice) {
				cidrs = append(cidrs, cidr)
			}
		}
	}
	return cidrs, nil
}
