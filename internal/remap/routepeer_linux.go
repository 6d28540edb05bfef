package remap

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/peer"
)

// placeRoutePeer is the part of Compile for a peer behind a VPN or router.
func (c *compiler) placeRoutePeer(l *Link) {
	d := c.facts.Devices[c.facts.RouteDevices[l.Name]]
	if !d.Up {
		l.Foreign = c.awaited(l)
		if l.Foreign.Name == "" {
			l.fault("route.via", "%s is on no subnet of this node outside localCIDRs: name its device in route.dev", l.Via)
		} else {
			l.fault("route.dev", "%s is missing or down: bring it up", l.Foreign.Name)
		}
		return
	}
	l.Device, l.MTU = d.Name, min(cmp.Or(l.Peer.MTU, maxMTU), d.MTU)
	// In a cloud the default route may be what leads to the pods of other nodes.
	l.Foreign = Foreign{Name: d.Name, Index: d.Index, Bridge: d.Bridge, Cluster: d.Uplink || len(d.LocalCIDRs) > 0}
	if l.SNAT.IsValid() {
		l.path(l.SNAT.Is6()).SNAT = l.SNAT
	}
	for _, a := range c.facts.Addrs {
		if a.Index == d.Index {
			path := l.path(a.Addr().Is6())
			path.SNAT, l.Foreign.OnLink = cmp.Or(path.SNAT, a.Addr()), append(l.Foreign.OnLink, a.Masked())
		}
	}
	for _, cidr := range c.Local {
		overlaps := l.remoteOverlaps(cidr)
		l.Foreign.Shared = l.Foreign.Shared || overlaps && (d.Uplink || slices.Contains(d.LocalCIDRs, cidr))
		l.Foreign.Loose = l.Foreign.Loose || !d.PointToPoint && cidr.Addr().Is4() && (cidr.Contains(l.Via) || overlaps && !l.Via.IsValid())
	}
	switch {
	case !l.Foreign.Cluster: // where our pods' addresses are expected, no filter guards them
		l.notePrograms("route.dev", d.Programs)
	case !l.Foreign.Shared && c.Cilium.HostRouting && slices.ContainsFunc(d.Programs, isCiliums):
		l.fault("route.dev", "Cilium needs %s, and hands what arrives there to pods untranslated and whatever expose says: reach the router by a device of its own, such as a VLAN, or set Cilium's Helm value bpf.hostLegacyRouting=true", d.Name)
	}
	for _, v6 := range families {
		l.path(v6).Direct = l.Carries(v6) && c.canCarry(l, d, v6)
	}
}

// awaited describes a route peer's device that cannot be used for now. Its routes are
// gone, so only the config can tell whether our own pods will be behind it too.
func (c *compiler) awaited(l *Link) Foreign {
	d := c.facts.Devices[c.facts.RouteDevices[l.Name]]
	return Foreign{Name: cmp.Or(l.Dev, d.Name), Bridge: d.Bridge, Shared: (d.Uplink || l.SNAT.IsValid()) && slices.ContainsFunc(c.Local, l.remoteOverlaps)}
}

// canCarry reports whether d can carry one family of l's traffic, and notes a fault if not.
func (c *compiler) canCarry(l *Link, d Device, v6 bool) bool {
	bridgeFilters := d.BridgeFiltersV4 && !v6 || d.BridgeFiltersV6 && v6
	translates := slices.ContainsFunc(l.Peer.Networks, func(n peer.Network) bool { return n.Remote.Addr().Is6() == v6 && n.Remote != n.Mapped })
	clash := slices.IndexFunc(d.LocalCIDRs, func(cidr netip.Prefix) bool { return cidr.Addr().Is6() == v6 && l.remoteOverlaps(cidr) })
	switch {
	case !l.path(v6).SNAT.IsValid():
		l.fault("route.dev", "%s has no %s address: give it one, or set route.snat", d.Name, familyName(v6))
	case v6 && d.MTU < minIPv6MTU:
		l.fault("route.dev", "%s has MTU %d, and IPv6 needs 1280: raise it", d.Name, d.MTU)
	case bridgeFilters && translates:
		l.fault("route.dev", "%s is a bridge, and with /proc/sys/net/%s at 1 its packets meet conntrack before they can be translated: use a device that is no bridge, or set that to 0", d.Name, bridgeFilterSysctl(v6))
	case clash >= 0 && !c.facts.holds(l.SNAT):
		l.conflict("route.snat", "%s also carries this cluster's %s, which the peer's addresses overlap: add a spare address to %[1]s and set snat to it, so that replies can be told apart", d.Name, d.LocalCIDRs[clash])
	case c.facts.holds(l.Via):
		l.conflict("route.via", "%s is this node's own address: give the router's", l.Via)
	default:
		return true
	}
	return false
}

func (l *Link) remoteOverlaps(cidr netip.Prefix) bool {
	return slices.ContainsFunc(l.Peer.Networks, func(n peer.Network) bool { return n.Remote.Overlaps(cidr) })
}

// separateRoutePeers handles route peers with the same addresses on one device. Only
// their snat addresses can tell their replies apart, so with equal ones the later peer closes.
func separateRoutePeers(links []*Link) {
	markSharedAddresses(links)
	type source struct {
		device string
		snat   netip.Addr
	}
	open := map[source][]*Link{}
	for _, l := range links {
		for _, v6 := range families {
			path := l.path(v6)
			if !l.Foreign.Shared || !path.Direct {
				continue
			}
			key := source{l.Device, path.SNAT}
			i := slices.IndexFunc(open[key], func(earlier *Link) bool {
				return slices.ContainsFunc(l.Peer.Networks, func(n peer.Network) bool { return n.Remote.Addr().Is6() == v6 && earlier.remoteOverlaps(n.Remote) })
			})
			if i < 0 {
				open[key] = append(open[key], l)
				continue
			}
			path.Direct = false
			l.conflict("route.snat", "peer %q has the same addresses behind %s: give each of the two an snat address of its own", open[key][i].Name, l.Device)
		}
	}
}

// markSharedAddresses sets Foreign.Shared for route peers whose remote CIDRs overlap on one device.
func markSharedAddresses(links []*Link) {
	type claim struct {
		*Foreign
		remote netip.Prefix
	}
	var claims []claim
	for _, l := range links {
		for _, n := range l.Peer.Networks {
			if l.Foreign.Name != "" {
				claims = append(claims, claim{&l.Foreign, n.Remote})
			}
		}
	}
	// In this order, the prefixes that a prefix contains follow it directly.
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.remote.Compare(b.remote)) })
	var outermost claim
	for _, next := range claims {
		if outermost.remote.Overlaps(next.remote) && outermost.Name == next.Name {
			outermost.Shared, next.Shared = true, true
		} else {
			outermost = next
		}
	}
}
