package veth

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// pair is a veth pair between the node and a pod. An end that does not exist is nil.
type pair struct {
	node            stack
	pod             *namespace
	hostEnd, podEnd netlink.Link
}

// find looks both ends up.
func (p *pair) find(hostEnd, podEnd string) (err error) {
	if p.hostEnd, err = p.node.LinkNow(hostEnd); err != nil {
		return err
	}
	p.podEnd, err = p.pod.LinkNow(podEnd)
	return err
}

// joined reports whether both ends exist and are each other's peer.
func (p *pair) joined() bool {
	return p.hostEnd != nil && p.podEnd != nil && p.podEnd.Type() == "veth" &&
		p.hostEnd.Attrs().ParentIndex == p.podEnd.Attrs().Index && p.podEnd.Attrs().ParentIndex == p.hostEnd.Attrs().Index
}

// create makes both ends in their final namespaces. With more than one queue
// the kernel would wait for a grace period, as it does to move a device.
func (p *pair) create(n network, a *attachment, mtu int) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.MTU, attrs.NumTxQueues, attrs.NumRxQueues = a.hostEnd, n.mac(), mtu, 1, 1
	link := netlink.NewVeth(attrs)
	link.PeerName, link.PeerNamespace = a.podEnd, netlink.NsFd(p.pod.fd)
	if err := p.node.LinkAdd(link); err != nil {
		return fmt.Errorf("create the veth pair %s and %s: %w", a.hostEnd, a.podEnd, err)
	}
	p.hostEnd = link
	var err error
	if p.podEnd, err = p.pod.LinkByName(a.podEnd); err != nil {
		return fmt.Errorf("look up %s: %w", a.podEnd, err)
	}
	return nil
}

// configure makes a new pair match a, and returns once it carries packets. It adds the
// node's route first, which fails if another pod has the address, even when IPAM has
// lost that lease.
func (p *pair) configure(a *attachment) error {
	if err := p.configureHostEnd(a); err != nil {
		return err
	}
	if err := p.configurePodEnd(a); err != nil {
		return fmt.Errorf("in the pod: %w", err)
	}
	return await(a.hostEnd+" to carry packets", func() bool { return p.ready(a) })
}

func (p *pair) configureHostEnd(a *attachment) error {
	if err := p.node.Set(p.hostEnd, a.hostSettings()...); err != nil {
		return err
	}
	if err := p.node.LinkSetUp(p.hostEnd); err != nil {
		return fmt.Errorf("set %s up: %w", a.hostEnd, err)
	}
	for _, addr := range a.hostAddresses() {
		if err := p.node.AddAddr(p.hostEnd, rtnl.WantedAddr{Prefix: addr}); err != nil {
			return err
		}
	}
	for _, own := range a.addresses {
		if err := p.claim(own); err != nil {
			return err
		}
	}
	// The alias comes last, so a host end that has one is complete.
	if err := p.node.LinkSetAlias(p.hostEnd, formatAlias(p.hostEnd.Attrs().MTU, a.addresses)); err != nil {
		return fmt.Errorf("set the alias of %s: %w", a.hostEnd, err)
	}
	return nil
}

// hostRoute returns the node's route to one of a pod's addresses.
func hostRoute(hostEnd netlink.Link, own address) *netlink.Route {
	r := &netlink.Route{LinkIndex: hostEnd.Attrs().Index, Dst: netipx.PrefixIPNet(prefix.Single(own.Addr)), Scope: netlink.SCOPE_LINK}
	if !needsDevice(own.Gateway) {
		r.Src = own.Gateway.AsSlice()
	}
	return r
}

// claim routes an address to the pod, unless the node routes it to another.
func (p *pair) claim(own address) error {
	r := hostRoute(p.hostEnd, own)
	err := p.node.RouteAdd(r)
	if errors.Is(err, unix.EEXIST) {
		holder := p.node.carrier(own.Addr)
		if holder != nil && !isDying(holder) {
			return fmt.Errorf("IPAM gave out %s, which the node still routes to %s: its leases may have been lost, so try again for another address", own.Addr, holder.Attrs().Name)
		}
		if err = p.node.DeleteLink(holder); err == nil {
			err = p.node.RouteAdd(r)
		}
	}
	if err != nil {
		return fmt.Errorf("route %s to %s: %w", own.Addr, p.hostEnd.Attrs().Name, err)
	}
	return nil
}

// isDying reports whether link is a host end whose pod's namespace is being
// destroyed, which the kernel does some time after the last user has let go.
func isDying(link netlink.Link) bool { return isHostEnd(link) && rtnl.PeerNamespace(link) < 0 }

func (p *pair) configurePodEnd(a *attachment) error {
	if err := p.pod.do(func() error { return set(podSettings(a)...) }); err != nil {
		return err
	}
	if err := p.pod.LinkSetUp(p.podEnd); err != nil {
		return fmt.Errorf("set %s up: %w", a.podEnd, err)
	}
	for _, own := range a.addresses {
		if err := p.pod.AddAddr(p.podEnd, rtnl.WantedAddr{Prefix: own.withLength()}); err != nil {
			return err
		}
	}
	for _, r := range a.podRoutes() {
		if err := p.addPodRoute(r); err != nil {
			return err
		}
	}
	return nil
}

// podSettings must be called inside the pod's namespace.
func podSettings(a *attachment) []setting {
	var settings []setting
	if a.hasIPv6() {
		conf := "ipv6/conf/" + a.podEnd + "/"
		settings = []setting{{conf + "accept_dad", "0"}, {conf + "disable_ipv6", "0"}}
	}
	if slices.ContainsFunc(a.routes, func(r route) bool { return r.dst.Bits() == 0 && r.via.Is4() && r.table == 0 }) {
		return settings
	}
	// The node's ARP requests come from any of its addresses, and rp_filter drops
	// those that the pod does not route here. The kernel takes the higher of a
	// device's setting and "all", so "all" moves down to the other devices.
	if all := readSetting("ipv4/conf/all/rp_filter"); all != "0" {
		devices, _ := os.ReadDir("/proc/sys/net/ipv4/conf")
		for _, device := range devices {
			key := "ipv4/conf/" + device.Name() + "/rp_filter"
			settings = append(settings, setting{key, max(all, readSetting(key))})
		}
	}
	return append(settings, setting{"ipv4/conf/all/rp_filter", "0"}, setting{"ipv4/conf/" + a.podEnd + "/rp_filter", "0"})
}

// addPodRoute adds r with a higher metric than any equal route of the pod's other
// interfaces.
func (p *pair) addPodRoute(r route) error {
	const ipv6Metric, maxRank = 1024, 256
	added := &netlink.Route{
		LinkIndex: p.podEnd.Attrs().Index, Dst: netipx.PrefixIPNet(r.dst), Gw: r.via.AsSlice(), Src: r.src.AsSlice(),
		Table: r.table, Priority: r.metric, MTU: r.mtu, AdvMSS: r.advMSS,
	}
	if !r.via.IsValid() {
		added.Scope = netlink.SCOPE_LINK
	}
	if r.dst.Addr().Is6() {
		added.Priority = cmp.Or(r.metric, ipv6Metric)
	}
	err := p.pod.RouteAdd(added)
	for rank := 0; errors.Is(err, unix.EEXIST) && rank < maxRank; rank++ {
		added.Priority++
		err = p.pod.RouteAdd(added)
	}
	if err != nil {
		return fmt.Errorf("add the route to %s: %w", r.dst, err)
	}
	return nil
}

// ready reports whether the kernel's workers have started the pair's queues and
// its IPv6 addresses. Until then it drops packets.
func (p *pair) ready(a *attachment) bool {
	if !p.node.hostEndReady(p.hostEnd, a) || !p.pod.isRunning(p.podEnd) {
		return false
	}
	return !slices.ContainsFunc(a.addrs(), func(addr netip.Addr) bool { return addr.Is6() && !p.pod.holds(addr, 0) })
}

func (s stack) hostEndReady(hostEnd netlink.Link, a *attachment) bool {
	pending := func(addr netip.Prefix) bool { return !s.holds(addr.Addr(), hostEnd.Attrs().Index) }
	return s.isRunning(hostEnd) && !slices.ContainsFunc(a.hostAddresses(), pending)
}

func (s stack) isRunning(end netlink.Link) bool {
	link, err := s.LinkByIndex(end.Attrs().Index)
	return err == nil && link.Attrs().OperState == netlink.OperUp
}

// otherDefaults returns the default routes that the pod has on other interfaces.
func (p *pair) otherDefaults() ([]netip.Prefix, error) {
	routes, err := p.pod.Routes(0)
	var defaults []netip.Prefix
	for _, r := range routes {
		ours := p.podEnd != nil && r.Index == p.podEnd.Attrs().Index
		if r.Dst.Bits() == 0 && r.Table == 0 && !r.Unreachable && !ours {
			defaults = append(defaults, r.Dst)
		}
	}
	return defaults, err
}

// diff returns a sentence for each way in which the pair differs from a. It
// allows what later plugins may do: more addresses and routes, another MTU, and
// routes moved to another table.
func (p *pair) diff(a *attachment) ([]string, error) {
	if !p.joined() {
		return []string{fmt.Sprintf("no veth pair joins %s on the node to %s in the pod", a.hostEnd, a.podEnd)}, nil
	}
	var drift []string
	expect := func(ok bool, format string, args ...any) {
		if !ok {
			drift = append(drift, fmt.Sprintf(format, args...))
		}
	}
	expect(isUp(p.hostEnd), "%s is down", a.hostEnd)
	expect(isUp(p.podEnd), "the pod's %s is down", a.podEnd)
	expect(readSetting("ipv4/conf/"+a.hostEnd+"/rp_filter") != "0" || readSetting("ipv4/conf/all/rp_filter") != "0",
		"rp_filter is off on %s, so the pod can send from any address", a.hostEnd)
	for _, addr := range a.hostAddresses() {
		// The link works without its IPv4 gateway, which earlier versions did not add.
		expect(addr.Addr().Is4() || p.node.holds(addr.Addr(), p.hostEnd.Attrs().Index), "%s lacks the address %s", a.hostEnd, addr)
	}
	addrs, err := p.pod.addresses(p.podEnd)
	if err != nil {
		return nil, err
	}
	for _, own := range a.addresses {
		expect(slices.Contains(addrs, own.withLength()), "the pod's %s lacks the address %s", a.podEnd, own.withLength())
		expect(p.node.lookup(own.Addr, netlink.RouteGetOptions{}).LinkIndex == p.hostEnd.Attrs().Index, "the node does not route %s to %s", own.Addr, a.hostEnd)
	}
	routes, err := p.pod.Routes(0)
	for _, want := range a.podRoutes() {
		expect(slices.ContainsFunc(routes, func(r rtnl.Route) bool {
			return r.Index == p.podEnd.Attrs().Index && r.Dst == want.dst && r.Via == want.via
		}), "the pod's %s lacks the route to %s", a.podEnd, want.dst)
	}
	return drift, err
}

// underlayMTU returns the smallest MTU of the node's default routes in the pod's
// families. It finds them by looking up addresses that no real network uses.
func underlayMTU(node stack, a *attachment) int {
	var found []int
	for _, own := range a.addresses {
		far := netip.AddrFrom4([4]byte{192, 88, 99, 1})
		if own.Is6() {
			far = netip.AddrFrom16([16]byte{0x3f, 0xff, 15: 1})
		}
		r := node.lookup(far, netlink.RouteGetOptions{})
		if r.Type != unix.RTN_UNICAST {
			continue
		}
		if link, err := node.LinkByIndex(r.LinkIndex); err == nil {
			found = append(found, min(cmp.Or(r.MTU, maxMTU), link.Attrs().MTU))
		}
	}
	if len(found) == 0 {
		return ethernetMTU
	}
	return slices.Min(found)
}
