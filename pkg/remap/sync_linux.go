package remap

import (
	"maps"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/forward"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// pass is one walk over a plan that compares the kernel with it and, unless its
// Reconciler is on a dry run, repairs what differs.
type pass struct {
	*plan
	*drift.Reconciler
	conn *rtnl.Conn

	samePlan    bool // it was applied before, so no device can be left over from another
	sameRuleset bool // nobody has touched nftables since they were last compared
	steady      bool // it is the quick pass of an ADD

	previous   map[string]peer.Peer // by name, those in force, in a pass that changes them
	liveRoutes []rtnl.Route         // of all Causeway's networks
}

// succeed notes the peers that are in force.
func (p *pass) succeed(previous []peer.Peer) {
	p.previous = map[string]peer.Peer{}
	for _, old := range previous {
		p.previous[old.Name] = old
	}
}

func (p *pass) run() error {
	if err := p.vet(); err != nil {
		return err
	}
	return p.sync()
}

// vet changes nothing. It fails if the node cannot take the plan.
func (p *pass) vet() error {
	if err := p.readRoutes(); err != nil {
		return err
	}
	return p.checkNeighbours()
}

// sync follows vet. It takes the steps in an order in which no packet can leak:
// fences first, and the routes that bring traffic only when links and rules are
// ready for it.
func (p *pass) sync() error {
	for _, step := range []func() error{
		p.syncSysctls, p.syncFences, p.pruneDevices, p.syncDevices, p.syncRuleset, p.syncNewNetworks, p.syncGuestFilters, p.syncAccepts, p.syncRoutes,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) readRoutes() (err error) {
	p.liveRoutes, err = p.conn.Routes(rtnl.Protocol)
	return err
}

func (p *pass) ownRoutes() []rtnl.Route {
	id := networkID(p.network)
	return slices.DeleteFunc(slices.Clone(p.liveRoutes), func(r rtnl.Route) bool { return r.Metric&^1 != id })
}

// checkNeighbours refuses, before anything changes, a plan that collides with
// another network of ours or with another program's device or port.
func (p *pass) checkNeighbours() error {
	if p.samePlan {
		return nil
	}
	links, err := p.conn.Links()
	if err != nil {
		return err
	}
	if err := p.checkPorts(links); err != nil {
		return err
	}
	links = slices.DeleteFunc(links, func(l netlink.Link) bool { return l.Type() != "vxlan" || p.owns(l) })
	fences := slices.DeleteFunc(slices.Clone(p.liveRoutes), func(r rtnl.Route) bool { return !r.Unreachable || r.Table != 0 || r.Metric == networkID(p.network)+1 })
	for _, st := range p.sites {
		if st.Kind == peer.VXLAN && st.dev != "" {
			if i := slices.IndexFunc(links, st.vxlan().Clashes); i >= 0 {
				other := links[i].Attrs()
				return cnierr.Config("peer %q: vxlan.vni: %d on port %d is taken by the device %s: choose another VNI or port on both sides, or remove that device",
					st.Name, st.VNI, st.Port, strings.TrimSuffix(other.Name+" ("+other.Alias+")", " ()"))
			}
		}
		for i, n := range st.Networks {
			if j := slices.IndexFunc(fences, func(r rtnl.Route) bool { return r.Dst.Overlaps(n.Mapped) }); j >= 0 {
				return cnierr.Config("peer %q: networks[%d].mapped: %s overlaps %s, which another network on this node maps: choose another CIDR, or run causeway apply --remove for that network",
					st.Name, i, n.Mapped, fences[j].Dst)
			}
		}
	}
	return nil
}

// checkPorts passes a port that one of our devices has, since that device stays or
// makes way, and one that VXLAN devices can share.
func (p *pass) checkPorts(links []netlink.Link) error {
	ours, shared := map[uint16]bool{}, map[uint16]bool{}
	for _, link := range links {
		if p.owns(link) {
			ours[tunnel.Port(link)] = true
		} else if link.Type() == "vxlan" {
			shared[tunnel.Port(link)] = true
		}
	}
	for _, st := range p.sites {
		if !st.hasTunnel() || st.Port == 0 || ours[st.Port] || st.Kind == peer.VXLAN && shared[st.Port] {
			continue
		}
		key, network := "wireguard.listenPort", "udp"
		if st.Kind == peer.VXLAN {
			key, network = "vxlan.port", map[bool]string{false: "udp4", true: "udp6"}[st.Endpoints[0].Address.Addr().Is6()]
		}
		if tunnel.PortTaken(network, st.Port) {
			return cnierr.Config("peer %q: %s: another program or device has UDP port %d: choose another port, and tell the other side", st.Name, key, st.Port)
		}
	}
	return nil
}

func (p *pass) owns(link netlink.Link) bool {
	attrs := link.Attrs()
	return strings.HasPrefix(attrs.Name, devicePrefix) && (strings.HasPrefix(attrs.Alias, aliasPrefix(p.network)) ||
		slices.ContainsFunc(p.sites, func(st *site) bool { return st.id == attrs.Name }))
}

func (p *pass) syncSysctls() error {
	for _, v6 := range families {
		if slices.ContainsFunc(p.sites, func(st *site) bool { return st.Carries(v6) }) {
			if err := p.conn.Forward(p.Reconciler, v6); err != nil {
				return err
			}
		}
	}
	for dev := range p.byDevice(func(st *site) bool { return st.loose }) { // or its neighbours' ARP requests are dropped
		if err := rtnl.Sysctl(p.Reconciler, "ipv4/conf/"+dev+"/rp_filter", "2"); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) syncFences() error {
	return p.conn.EnsureRoutes(p.Reconciler, p.fences(), p.ownRoutes())
}

// pruneDevices goes before syncDevices, which may need a VNI or port that it frees.
func (p *pass) pruneDevices() error {
	if p.samePlan {
		return nil
	}
	links, err := p.conn.Links()
	if err != nil {
		return err
	}
	wanted := map[string]tunnel.Device{}
	for _, d := range p.devices() {
		wanted[d.Name] = d
	}
	for _, link := range links {
		if d, ok := wanted[link.Attrs().Name]; !p.owns(link) || ok && d.Fits(link) {
			continue
		}
		del := func() error { return tunnel.Delete(p.conn, link) }
		if err := p.Repair(del, "device %s (%s) is not in the plan", link.Attrs().Name, link.Attrs().Alias); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) syncDevices() error {
	const many = 16 // beyond this, one list costs less than a request for each
	before, devices := len(p.Found), p.devices()
	if len(devices) > many && p.DryRun {
		if err := p.conn.ReadVXLANs(); err != nil {
			return err
		}
	}
	for _, d := range devices {
		if err := d.Sync(p.conn, p.Reconciler); err != nil {
			return err
		}
	}
	if len(p.Found) > before && !p.DryRun { // routes come and go with a device
		return p.readRoutes()
	}
	return nil
}

// syncNewNetworks gives the filters what syncDevices held back; see settled.
func (p *pass) syncNewNetworks() error {
	for _, st := range p.sites {
		if len(st.settled(p.previous).Networks) == len(st.Networks) {
			continue
		}
		link, err := p.conn.Link(st.dev)
		if link != nil {
			err = p.filters(st).Sync(p.conn, p.Reconciler, link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// syncGuestFilters follows syncRuleset, since a gate shuts what the rules do not open.
func (p *pass) syncGuestFilters() error {
	byDevice := p.byDevice(func(st *site) bool { return st.Kind == peer.Route })
	if p.samePlan && len(byDevice) == 0 {
		return nil
	}
	qdiscs, err := p.conn.Qdiscs()
	if err != nil {
		return err
	}
	wanted := map[int]tc.Filters{}
	for index := range qdiscs {
		if !p.samePlan {
			wanted[index] = tc.Filters{}
		}
	}
	for _, sites := range byDevice {
		wanted[sites[0].index] = p.guestFilters(sites)
	}
	for _, index := range slices.Sorted(maps.Keys(wanted)) {
		link, err := p.conn.LinkAt(index)
		if link != nil {
			err = wanted[index].SyncAsGuest(p.conn, p.Reconciler, link, qdiscs[index], uint32(networkID(p.network)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) syncRuleset() error {
	if p.sameRuleset {
		return nil
	}
	tables := p.tables()
	faults, err := nft.Diff(tables...)
	return p.RepairAll(func() error { return nft.Apply(tables...) }, faults, err)
}

// syncAccepts starts no process on the steady path, where it may repair even on a
// dry run: forward cannot tell more cheaply that something is amiss.
func (p *pass) syncAccepts() error {
	owner, rules := "remap-"+p.network, p.accepts()
	if p.steady {
		return forward.Ensure(owner, rules)
	}
	faults, err := forward.Diff(owner, rules)
	if p.Found = append(p.Found, faults...); err != nil || p.DryRun {
		return err
	}
	return forward.Apply(owner, rules)
}

func (p *pass) syncRoutes() error {
	routes, have := p.routes(), p.ownRoutes()
	if err := p.conn.EnsureRoutes(p.Reconciler, routes, have); err != nil {
		return err
	}
	if err := p.conn.SyncRules(p.Reconciler, networkID(p.network), p.rules()); err != nil {
		return err
	}
	return p.conn.PruneRoutes(p.Reconciler, append(routes, p.fences()...), have)
}
