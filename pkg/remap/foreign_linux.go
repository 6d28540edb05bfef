package remap

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// foreign describes the device of a route peer, which is not ours and may carry
// other traffic too.
type foreign struct {
	index    int
	snat     byFamily[netip.Addr]
	onLink   []netip.Prefix // the device's own subnets
	cluster  bool           // pods of other nodes may be behind it
	shared   bool           // others on it use the peer's addresses, so only packets to snat are the peer's
	awaited  bool           // it is missing or down, so nothing else is known of it
	ethernet bool
	bridge   bool
	loose    bool // its neighbours have addresses that the node routes to pods
}

func (v *surveyor) placeRoute(st *site) error {
	link, err := v.routeDevice(st)
	if link == nil {
		return err
	}
	f := foreign{index: link.Attrs().Index, ethernet: link.Attrs().EncapType == "ether", bridge: link.Type() == "bridge"}
	for _, a := range v.addrs {
		if a.Index == f.index {
			f.onLink = append(f.onLink, a.Masked())
			*f.snat.of(a.Addr().Is6()) = cmp.Or(*f.snat.of(a.Addr().Is6()), a.Addr())
		}
	}
	dedicated := st.SNAT.IsValid() && v.holds(st.SNAT)
	if st.SNAT.IsValid() {
		*f.snat.of(st.SNAT.Is6()) = st.SNAT
	}
	name := link.Attrs().Name
	for _, v6 := range families {
		if st.Carries(v6) && !f.snat.of(v6).IsValid() {
			st.fault = fmt.Errorf("route.dev: %s has no %s address: give it one, or set route.snat", name, familyName(v6))
			return nil
		}
	}
	if key := st.bridgeFilter(f); key != "" {
		st.fault = fmt.Errorf("route.dev: %s is a bridge, and with /proc/sys/net/%s at 1 its packets meet conntrack before they can be translated: use a device that is no bridge, or set that to 0", name, key)
		return nil
	}
	clash, err := v.classify(st, link, &f)
	if err != nil {
		return err
	}
	if clash.IsValid() && !dedicated {
		st.fault = cnierr.Config("route.snat: %s also carries this cluster's %s, which the peer's addresses overlap: add a spare address to %[1]s and set snat to it, so that replies can be told apart", name, clash)
		return nil
	}
	if v.holds(st.Via) {
		st.fault = cnierr.Config("route.via: %s is this node's own address: give the router's", st.Via)
		return nil
	}
	st.dev, st.mtu, st.foreign = name, cmp.Or(st.MTU, min(link.Attrs().MTU, 65000)), f
	return nil
}

// bridgeFilter returns the setting, if one is on, by which br_netfilter takes packets
// that the peer's translation needs first.
func (st *site) bridgeFilter(f foreign) string {
	if !f.bridge {
		return ""
	}
	for _, n := range st.Networks {
		key := map[bool]string{false: "bridge/bridge-nf-call-iptables", true: "bridge/bridge-nf-call-ip6tables"}[n.Remote.Addr().Is6()]
		if value, _ := rtnl.ReadSysctl(key); value == "1" && n.Remote != n.Mapped {
			return key
		}
	}
	return ""
}

// routeDevice returns nil, with a fault, if the VPN or router is not there now.
func (v *surveyor) routeDevice(st *site) (link netlink.Link, err error) {
	if st.Dev != "" {
		link, err = v.conn.Link(st.Dev)
		if link == nil || link.Attrs().Flags&net.FlagUp == 0 {
			st.awaited = true
			st.fault = fmt.Errorf("route.dev: %s is missing or down: bring it up, then run causeway apply", st.Dev)
			return nil, err
		}
		return link, nil
	}
	r, found, err := v.conn.Lookup(st.Via)
	if !found || r.Via.IsValid() || prefix.AnyContains(v.local, st.Via) {
		st.fault = fmt.Errorf("route.via: %s is on no subnet of this node outside localCIDRs: name its device in route.dev", st.Via)
		return nil, err
	}
	return v.conn.LinkAt(r.Index)
}

// classify works out what else the device carries. It returns the local CIDR, if
// any, that is both routed through the device and overlapped by the peer.
func (v *surveyor) classify(st *site, link netlink.Link, f *foreign) (clash netip.Prefix, err error) {
	finder, err := v.finder()
	if err != nil {
		return clash, err
	}
	// In a cloud the default route may be what leads to the pods of other nodes.
	uplink := finder.IsUplink(link)
	resolves := link.Attrs().Flags&net.FlagPointToPoint == 0
	for _, cidr := range v.local {
		routed := finder.Carries(link, cidr)
		overlaps := slices.ContainsFunc(st.Networks, func(n peer.Network) bool { return n.Remote.Overlaps(cidr) })
		f.cluster = f.cluster || routed || uplink
		f.shared = f.shared || overlaps && (routed || uplink)
		f.loose = f.loose || resolves && cidr.Addr().Is4() && (cidr.Contains(st.Via) || overlaps && !st.Via.IsValid())
		if overlaps && routed {
			clash = cidr
		}
	}
	return clash, nil
}

// separateRoutePeers handles route peers with the same addresses on one device:
// only their snat addresses can tell their replies apart.
func separateRoutePeers(sites []*site) (faults []error) {
	var earlier []*site
	for _, st := range sites {
		if st.Kind != peer.Route || st.dev == "" {
			continue
		}
		for _, other := range earlier {
			switch {
			case other.dev != st.dev || !remotesOverlap(st.Peer, other.Peer):
			case other.snat.v4.IsValid() && other.snat.v4 == st.snat.v4, other.snat.v6.IsValid() && other.snat.v6 == st.snat.v6:
				st.fault = cnierr.Config("route.snat: peer %q has the same addresses behind %s: give each of the two an snat address of its own", other.Name, st.dev)
				st.dev, faults = "", append(faults, fmt.Errorf("peer %q: %w", st.Name, st.fault))
			default:
				st.shared, other.shared = true, true
			}
		}
		earlier = append(earlier, st)
	}
	return faults
}

func remotesOverlap(a, b peer.Peer) bool {
	for _, n := range a.Networks {
		if slices.ContainsFunc(b.Networks, func(o peer.Network) bool { return o.Remote.Overlaps(n.Remote) }) {
			return true
		}
	}
	return false
}
