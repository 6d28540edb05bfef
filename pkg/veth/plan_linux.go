package veth

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"

	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// The gateways of addresses for which IPAM names none. The IPv6 one is on every
// host end in any case, as the source of the node's neighbour solicitations.
var (
	linkLocal4 = netip.AddrFrom4([4]byte{169, 254, 1, 1})
	linkLocal6 = netip.AddrFrom16([16]byte{0xfe, 0x80, 15: 1})
)

var linkLocalSubnet = netip.PrefixFrom(linkLocal6, 64).Masked()

// segment is a subnet that pods have addresses in, and their gateway.
type segment struct {
	Subnet  netip.Prefix `json:"subnet"`
	Gateway netip.Addr   `json:"gateway"`
}

func newSegment(subnet netip.Prefix, gateway netip.Addr) segment {
	switch {
	case gateway.IsValid() && !gateway.IsUnspecified():
	case subnet.Addr().Is4():
		gateway = linkLocal4
	default:
		gateway = linkLocal6
	}
	return segment{subnet.Masked(), gateway}
}

// address is one of a pod's.
type address struct {
	netip.Addr
	segment
}

func (a address) withLength() netip.Prefix { return netip.PrefixFrom(a.Addr, a.Subnet.Bits()) }

func (a address) isIn(s segment) bool { return s.Gateway == a.Gateway && s.Subnet.Contains(a.Addr) }

// route is a route on the pod's interface.
type route struct {
	dst                        netip.Prefix
	via, src                   netip.Addr // via is invalid on the route to a gateway
	table, metric, mtu, advMSS int
}

// attachment is the plan for one interface of one pod.
type attachment struct {
	hostEnd, podEnd string
	addresses       []address
	routes          []route // those that the result reports
}

// newAttachment plans the addresses in ips, and no routes beyond their subnets.
func newAttachment(hostEnd, podEnd string, ips []*types100.IPConfig) (*attachment, error) {
	if len(ips) == 0 {
		return nil, errors.New("IPAM gave the pod no address")
	}
	a := &attachment{hostEnd: hostEnd, podEnd: podEnd}
	for _, ip := range ips {
		p := toPrefix(&ip.Address)
		s := newSegment(p, toAddr(ip.Gateway))
		if !p.IsValid() || s.Gateway == p.Addr() || s.Gateway.Is4() != p.Addr().Is4() {
			return nil, cnierr.Config("ipam: %s cannot have the gateway %s: give it another address of its family, or none", &ip.Address, s.Gateway)
		}
		a.addresses = append(a.addresses, address{p.Addr(), s})
	}
	return a, nil
}

// addRoute plans r through the node, the pod's only neighbour, whichever next
// hop it names. A route of a family in which the pod has no address is left out.
func (a *attachment) addRoute(r *types.Route) {
	dst := toPrefix(&r.Dst).Masked()
	i := slices.IndexFunc(a.addresses, func(own address) bool { return own.Subnet.Contains(toAddr(r.GW)) })
	if i < 0 || a.addresses[i].Is4() != dst.Addr().Is4() {
		i = slices.IndexFunc(a.addresses, func(own address) bool { return own.Is4() == dst.Addr().Is4() })
	}
	if i < 0 {
		return
	}
	planned := route{dst: dst, via: a.addresses[i].Gateway, metric: r.Priority, mtu: r.MTU, advMSS: r.AdvMSS}
	if r.Table != nil && *r.Table != unix.RT_TABLE_MAIN {
		planned.table = *r.Table
	}
	if !slices.Contains(a.routes, planned) {
		a.routes = append(a.routes, planned)
	}
}

// addDefaults plans a default route for each family that has none in taken.
func (a *attachment) addDefaults(taken []netip.Prefix) {
	for _, own := range a.addresses {
		if all := netip.PrefixFrom(own.Addr, 0).Masked(); !slices.Contains(taken, all) {
			a.addRoute(&types.Route{Dst: *netipx.PrefixIPNet(all)})
		}
	}
}

// podRoutes returns all the interface's routes, each after those that it needs.
func (a *attachment) podRoutes() []route {
	var all []route
	for _, own := range a.addresses {
		all = append(all, route{dst: prefix.Single(own.Gateway), src: own.Addr})
		if !own.Subnet.IsSingleIP() && !slices.ContainsFunc(a.routes, func(r route) bool { return r.dst == own.Subnet && r.table == 0 }) {
			all = append(all, route{dst: own.Subnet, via: own.Gateway, src: own.Addr})
		}
	}
	return append(all, a.routes...)
}

func (a *attachment) addrs() []netip.Addr {
	var addrs []netip.Addr
	for _, own := range a.addresses {
		addrs = append(addrs, own.Addr)
	}
	return addrs
}

func (a *attachment) segments() []segment {
	var segments []segment
	for _, own := range a.addresses {
		segments = append(segments, own.segment)
	}
	return segments
}

func (a *attachment) hasIPv6() bool { return slices.ContainsFunc(a.addrs(), netip.Addr.Is6) }

// hostAddresses returns the host end's addresses, which repeat the gateways. IPv6
// answers a neighbour solicitation only for an address of the device that received
// it. Masquerade towards the pod takes the device's address, or else the node's
// first, which may be a floating one on lo.
func (a *attachment) hostAddresses() []netip.Prefix {
	var addrs []netip.Prefix
	if a.hasIPv6() {
		addrs = append(addrs, netip.PrefixFrom(linkLocal6, 64))
	}
	for _, own := range a.addresses {
		if own.Gateway != linkLocal6 {
			addrs = append(addrs, prefix.Single(own.Gateway))
		}
	}
	return addrs
}

// hostSettings returns the host end's sysctls.
func (a *attachment) hostSettings() []rtnl.Value {
	settings := []rtnl.Value{
		// The kernel takes the higher of this and "all". Where that is loose, the chain
		// "sources" still keeps a pod from spoofing its source.
		rtnl.RPFilter.To(1),
		// Answer for the gateway even while only the gateway device has it. The kernel
		// takes the higher of this and "all", which kube-proxy may set to 1.
		rtnl.ARPIgnore.To(3),
		rtnl.Forwarding.To(1),
	}
	if !a.hasIPv6() {
		return append(settings, rtnl.DisableIPv6.To(1))
	}
	return append(settings, rtnl.AddrGenMode.To(1), rtnl.AcceptRA.To(0), rtnl.DisableIPv6.To(0))
}

// report adds the attachment to result.
func (a *attachment) report(result *types100.Result, hostEnd, podEnd *types100.Interface) {
	result.Interfaces = append(result.Interfaces, hostEnd, podEnd)
	for _, own := range a.addresses {
		result.IPs = append(result.IPs, &types100.IPConfig{
			Interface: new(len(result.Interfaces) - 1), Address: *netipx.PrefixIPNet(own.withLength()), Gateway: own.Gateway.AsSlice(),
		})
	}
	for _, r := range a.routes {
		reported := &types.Route{Dst: *netipx.PrefixIPNet(r.dst), GW: r.via.AsSlice(), Priority: r.metric, MTU: r.mtu, AdvMSS: r.advMSS}
		if r.table != 0 {
			reported.Table = new(r.table)
		}
		result.Routes = append(result.Routes, reported)
	}
}

func sortedSegments(lists ...[]segment) []segment {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b segment) int { return cmp.Or(a.Subnet.Compare(b.Subnet), a.Gateway.Compare(b.Gateway)) })
	return slices.Compact(all)
}
