package remap

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// byFamily holds one value for IPv4 and one for IPv6.
type byFamily[T any] struct{ v4, v6 T }

func (b *byFamily[T]) of(v6 bool) *T {
	if v6 {
		return &b.v6
	}
	return &b.v4
}

var families = []bool{false, true} // "is IPv6"

// plan is settings together with what they mean on this node. All desired
// kernel state is a pure function of it.
type plan struct {
	settings
	source byFamily[netip.Addr] // the node's own address in localCIDRs, if it has one
	sites  []*site
	faults []error // why some peers cannot be reached from this node
}

// site is a peer as this node reaches it.
type site struct {
	peer.Peer
	id     string // see objectName
	key    tunnel.PrivateKey
	public [32]byte // of key or, with keyFault, of the device's
	fault  error
	// keyFault gets the config refused. If it is in force all the same, as the last
	// good one, a device that is running keeps the key that it has.
	keyFault error
	placement
}

// placement is what the node decides about a site.
type placement struct {
	dev     string                  // the link's device; empty if this node does not hold the link
	mtu     int                     // 0 if the peer cannot be reached
	through byFamily[primary.Hop]   // the gateway that our own packets take; zero for dev
	standby byFamily[bool]          // this node is a gateway, and through comes before it
	relays  byFamily[[]primary.Hop] // every other gateway, whatever their order
	foreign                         // for a route peer
}

// surveyor reads the node.
type surveyor struct {
	conn  *rtnl.Conn
	local []netip.Prefix
	addrs []rtnl.Addr
	hops  *primary.Finder // made on first use
}

// survey makes the plan for s. podSubnets are those of a pod being added, which
// the node may have no address in. A peer that this node cannot reach is a fault
// in the plan, and its traffic is refused; the error is for failures to look.
func survey(conn *rtnl.Conn, s settings, podSubnets []netip.Prefix) (*plan, error) {
	addrs, err := conn.Addrs()
	if err != nil {
		return nil, err
	}
	v := &surveyor{conn: conn, local: s.Local, addrs: slices.DeleteFunc(addrs, func(a rtnl.Addr) bool { return !a.Global })}
	p := &plan{settings: s}
	if p.source, err = v.sources(); err != nil {
		return nil, err
	}
	for _, pr := range s.peers {
		st := &site{Peer: pr, id: objectName(s.network, pr.Name)}
		if err := v.place(st); err != nil {
			return nil, err
		}
		// Routes for a CIDR that the node uses would do harm, even unreachable ones.
		if err := v.checkSubnets(st, podSubnets); err != nil {
			st.fault = err
		} else {
			p.sites = append(p.sites, st)
		}
		if fault := cmp.Or(st.fault, st.keyFault); fault != nil {
			p.faults = append(p.faults, fmt.Errorf("peer %q: %w", st.Name, fault))
		}
	}
	p.faults = append(p.faults, separateRoutePeers(p.sites)...)
	return p, nil
}

// refusal returns the first fault that only a change of config can repair.
func (p *plan) refusal() error {
	if i := slices.IndexFunc(p.faults, cnierr.IsConfig); i >= 0 {
		return p.faults[i]
	}
	return nil
}

// sources picks the node's lowest address in the first of localCIDRs that has one.
func (v *surveyor) sources() (source byFamily[netip.Addr], err error) {
	slices.SortFunc(v.addrs, func(a, b rtnl.Addr) int { return a.Addr().Compare(b.Addr()) })
	for _, cidr := range v.local {
		for _, a := range v.addrs {
			chosen := source.of(a.Addr().Is6())
			if chosen.IsValid() || !cidr.Contains(a.Addr()) {
				continue
			}
			link, err := v.conn.LinkAt(a.Index)
			if err != nil {
				return source, err
			}
			// These two hold Service addresses, which every node has.
			if link != nil && link.Attrs().Name != "kube-ipvs0" && link.Attrs().Name != "nodelocaldns" {
				*chosen = a.Addr()
			}
		}
	}
	return source, nil
}

func (v *surveyor) checkSubnets(st *site, podSubnets []netip.Prefix) error {
	for i, n := range st.Networks {
		if j := slices.IndexFunc(podSubnets, n.Mapped.Overlaps); j >= 0 {
			return cnierr.Config("networks[%d].mapped: %s overlaps the pod's subnet %s: choose a /%d that this node does not use", i, n.Mapped, podSubnets[j], n.Mapped.Bits())
		}
		for _, a := range v.addrs {
			// A route peer that keeps its addresses may be the very subnet of its device.
			if !n.Mapped.Overlaps(a.Prefix) || n.Mapped == n.Remote && a.Index == st.index {
				continue
			}
			name := "a device"
			if link, _ := v.conn.LinkAt(a.Index); link != nil {
				name = link.Attrs().Name
			}
			return cnierr.Config("networks[%d].mapped: %s overlaps this node's subnet %s on %s: choose a /%d that this node does not use", i, n.Mapped, a.Masked(), name, n.Mapped.Bits())
		}
	}
	return nil
}

func (v *surveyor) holds(addr netip.Addr) bool {
	return slices.ContainsFunc(v.addrs, func(a rtnl.Addr) bool { return a.Addr() == addr })
}

func (v *surveyor) finder() (f *primary.Finder, err error) {
	if v.hops == nil {
		v.hops, err = primary.NewFinder(v.conn, v.local)
	}
	return v.hops, err
}

func (v *surveyor) place(st *site) (err error) {
	holdsLink := len(st.Gateways) == 0 || slices.ContainsFunc(st.Gateways, v.holds)
	switch {
	case st.Kind != peer.Route:
		err = v.placeTunnel(st, holdsLink)
	case holdsLink:
		err = v.placeRoute(st)
	}
	for _, v6 := range families {
		if err == nil && len(st.Gateways) > 0 && st.Carries(v6) {
			err = v.placeGateways(st, v6)
		}
	}
	return err
}

func (v *surveyor) placeTunnel(st *site, holdsLink bool) (err error) {
	if st.mtu = st.MTU; st.mtu == 0 {
		if st.mtu, err = v.tunnelMTU(st); err != nil {
			return err
		}
	}
	if st.Carries(true) && st.mtu < 1280 {
		st.fault = cnierr.Config("mtu: the underlay leaves %d bytes, and IPv6 needs 1280: raise the underlay's MTU, or set mtu to 1280 and let the tunnel fragment", st.mtu)
		st.mtu = 0
		return nil
	}
	if !holdsLink {
		return nil
	}
	if st.Kind == peer.WireGuard {
		if st.key, err = tunnel.ReadKey(st.PrivateKeyFile); err != nil {
			st.keyFault = cnierr.Config("wireguard.privateKeyFile: %w: write the output of `wg genkey` to it", err)
			if link, err := v.conn.Link(st.id); link == nil || !tunnel.IsWireGuard(link) {
				st.fault = st.keyFault
				return err
			}
			st.public = tunnel.PublicKey(st.id)
		} else {
			st.public = st.key.Public()
		}
	}
	if st.fault = v.checkEndpoints(st); st.fault == nil {
		st.dev = st.id
	}
	return nil
}

// checkEndpoints refuses this node as an endpoint of its own link. The kernel
// would take no route via it, and silently leave out its key.
func (v *surveyor) checkEndpoints(st *site) error {
	for i, e := range st.Endpoints {
		switch {
		case st.Kind == peer.VXLAN && v.holds(e.Address.Addr()):
			return cnierr.Config("vxlan.endpoints[%d].address: %s is this node's own address: list the other side's nodes", i, e.Address.Addr())
		case st.Kind == peer.WireGuard && e.PublicKey == st.public:
			return cnierr.Config("wireguard.endpoints[%d].publicKey: it is this node's own: use what `wg pubkey` prints on the other side", i)
		}
	}
	return nil
}

// tunnelMTU is the MTU of the route to the peer, less the tunnel's headers. It
// asks for the lowest and the highest endpoint only, to stay cheap in a mesh.
func (v *surveyor) tunnelMTU(st *site) (int, error) {
	var underlay int
	addrs := st.endpointAddrs()
	if len(addrs) == 0 { // they dial in, so through the default route
		addrs = []netip.Addr{netip.MustParseAddr("203.0.113.1")}
	}
	for _, addr := range slices.Compact([]netip.Addr{addrs[0], addrs[len(addrs)-1]}) {
		r, found, err := v.conn.Lookup(addr)
		if err != nil {
			return 0, err
		}
		if link, _ := v.conn.LinkAt(r.Index); found && link != nil {
			mtu := cmp.Or(r.MTU, link.Attrs().MTU)
			underlay = min(mtu, cmp.Or(underlay, mtu))
		}
	}
	underlay = min(cmp.Or(underlay, 1500), 65000)
	switch {
	case st.Kind == peer.WireGuard: // an endpoint may roam to IPv6
		return underlay - 80, nil
	case addrs[0].Is6():
		return underlay - 70, nil
	}
	return underlay - 50, nil
}

// endpointAddrs returns the endpoints' addresses, sorted.
func (st *site) endpointAddrs() []netip.Addr {
	var addrs []netip.Addr
	for _, e := range st.Endpoints {
		if e.Address.IsValid() {
			addrs = append(addrs, e.Address.Addr())
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

// placeGateways chooses the first gateway that is this node or has a hop.
func (v *surveyor) placeGateways(st *site, v6 bool) error {
	gateways := slices.DeleteFunc(slices.Clone(st.Gateways), func(g netip.Addr) bool { return g.Is6() != v6 })
	if len(gateways) == 0 { // an overlay may carry one family over the other
		gateways = st.Gateways
	}
	chosen, relays := false, st.relays.of(v6)
	for _, gateway := range gateways {
		if v.holds(gateway) {
			chosen, *st.standby.of(v6) = chosen || st.dev != "", st.through.of(v6).Via.IsValid()
			continue
		}
		finder, err := v.finder()
		if err != nil {
			return err
		}
		h, found, err := finder.To(gateway, v6)
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		if !chosen {
			chosen, *st.through.of(v6) = true, h
		}
		if *relays = append(*relays, h); st.dev == "" {
			st.mtu = min(h.MTU, cmp.Or(st.mtu, st.MTU, h.MTU))
		}
	}
	slices.SortFunc(*relays, func(a, b primary.Hop) int { return a.Via.Compare(b.Via) })
	if !chosen && st.fault == nil {
		st.fault = fmt.Errorf("gateways: none of %v is on a subnet or overlay of this node that carries %s: list an address of that family for each gateway", st.Gateways, familyName(v6))
	}
	return nil
}

func familyName(v6 bool) string {
	if v6 {
		return "IPv6"
	}
	return "IPv4"
}
