package remap

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel/forward"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// rulePriority puts our routing rules before the main table, and before those
// that VPN clients add just ahead of it.
const rulePriority = 1000

func (st *site) hasTunnel() bool { return st.dev != "" && st.Kind != peer.Route }

// redundant reports whether another gateway holds the link too.
func (st *site) redundant() bool { return len(st.relays.v4)+len(st.relays.v6) > 0 }

func (st *site) vxlan() *tunnel.VXLAN { return tunnel.NewVXLAN(st.VNI, st.Port, st.endpointAddrs()) }

// devices returns the tunnels that this node holds.
func (p *pass) devices() []tunnel.Device {
	var devices []tunnel.Device
	for _, st := range p.sites {
		if !st.hasTunnel() {
			continue
		}
		d := tunnel.Device{Name: st.dev, Alias: alias(p.network, st.Name), MTU: st.mtu, IPv6: st.Carries(true), Loose: st.redundant(), Filters: p.filters(st.settled(p.previous))}
		if st.Kind == peer.VXLAN {
			d.Kind = st.vxlan()
		} else {
			d.Kind = st.wireGuard(st.editedEndpoints(p.previous))
		}
		devices = append(devices, d)
	}
	return devices
}

// editedEndpoints returns the keys of the endpoints whose address is not what it
// was in previous, which is nil in a pass that changes no peer.
func (st *site) editedEndpoints(previous map[string]peer.Peer) (edited [][32]byte) {
	if previous == nil {
		return nil
	}
	type endpoint struct {
		key     [32]byte
		address netip.AddrPort
	}
	known := map[endpoint]bool{}
	for _, e := range previous[st.Name].Endpoints {
		known[endpoint{e.PublicKey, e.Address}] = true
	}
	for _, e := range st.Endpoints {
		if !known[endpoint{e.PublicKey, e.Address}] {
			edited = append(edited, e.PublicKey)
		}
	}
	return edited
}

func (st *site) wireGuard(edited [][32]byte) *tunnel.WireGuard {
	allowed := map[[32]byte][]netip.Prefix{}
	for _, share := range st.Shares() {
		key := st.Endpoints[share.Endpoint].PublicKey
		allowed[key] = append(allowed[key], share.Remote)
	}
	// The default endpoint may send from any routed address, so that an ICMP error
	// from a router behind it arrives. Our ruleset checks the sources, and counts.
	// ::/0 would also carry the device's own link-local chatter.
	if i := slices.IndexFunc(st.Endpoints, func(e peer.Endpoint) bool { return len(e.Subnets) == 0 }); i >= 0 {
		key := st.Endpoints[i].PublicKey
		allowed[key] = append(allowed[key], netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("2000::/3"), netip.MustParsePrefix("fc00::/7"))
	}
	w := &tunnel.WireGuard{PrivateKey: st.key, ListenPort: st.Port, Keepalive: time.Duration(st.Keepalive) * time.Second}
	listed := map[[32]byte]bool{}
	for _, e := range st.Endpoints {
		if !listed[e.PublicKey] {
			listed[e.PublicKey] = true
			w.Peers = append(w.Peers, tunnel.WireGuardPeer{
				PublicKey: e.PublicKey, Endpoint: e.Address, Allowed: allowed[e.PublicKey], Redial: slices.Contains(edited, e.PublicKey),
			})
		}
	}
	return w
}

// fences returns the unreachable routes that keep mapped traffic off the default
// route when a link, and so its routes, is gone.
func (p *plan) fences() []rtnl.Route {
	var routes []rtnl.Route
	for _, st := range p.sites {
		for _, n := range st.Networks {
			routes = append(routes, rtnl.Route{Dst: n.Mapped, Metric: networkID(p.network) + 1, Unreachable: true})
		}
	}
	return routes
}

// routes returns the routes to the peers.
//
// A standby gateway sends its own pods' packets through the active one, whence
// their replies come, as strict rp_filter demands. What other nodes hand to it
// still leaves by its own link, through a table that rules selects: so packets
// cannot loop while the nodes disagree on which gateway is active. If it has no
// link, that table refuses them: the gateways before it may have none either.
func (p *plan) routes() []rtnl.Route {
	var routes []rtnl.Route
	id := networkID(p.network)
	for _, st := range p.sites {
		for _, n := range st.Networks {
			if h := st.through.of(n.Mapped.Addr().Is6()); h.Via.IsValid() {
				routes = append(routes, rtnl.Route{Dst: n.Mapped, Metric: id, Dev: h.Dev, Via: h.Via, MTU: min(st.mtu, h.MTU)})
			}
			if st.dev == "" && *st.standby.of(n.Mapped.Addr().Is6()) {
				routes = append(routes, rtnl.Route{Table: id, Dst: n.Mapped, Metric: id + 1, Unreachable: true})
			}
		}
		for r, probe := range st.linkRoutes {
			if r.Metric = id; st.through.of(r.Dst.Addr().Is6()).Via.IsValid() && !probe {
				r.Table = id
			}
			routes = append(routes, r)
		}
	}
	return routes
}

// linkRoutes yields the routes into the node's own link, and for each whether it
// is for a probe address.
func (st *site) linkRoutes(yield func(rtnl.Route, bool) bool) {
	if st.dev == "" {
		return
	}
	if st.Kind == peer.Route {
		for _, n := range st.Networks {
			if !yield(rtnl.Route{Dst: n.Mapped, Dev: st.dev, Via: st.Via, MTU: st.mtu}, false) {
				return
			}
		}
		return
	}
	var vxlan *tunnel.VXLAN
	if st.Kind == peer.VXLAN {
		vxlan = st.vxlan()
	}
	for _, share := range st.Shares() {
		r := rtnl.Route{Dst: share.Mapped, Dev: st.dev}
		if vxlan != nil {
			r.Via = vxlan.NextHop(st.Endpoints[share.Endpoint].Address.Addr(), r.Dst.Addr().Is6())
		}
		if !yield(r, share.Probe) {
			return
		}
	}
}

// rules returns the routing rules of standby gateways and of route peers.
func (p *plan) rules() []rtnl.Rule {
	var rules []rtnl.Rule
	for _, st := range p.sites {
		rules = append(rules, p.untranslatedRules(st)...)
		for _, cidr := range p.Local {
			rule := rtnl.Rule{Priority: rulePriority, From: cidr, Table: networkID(p.network)}
			if v6 := cidr.Addr().Is6(); *st.standby.of(v6) {
				rule.InDevice = st.through.of(v6).Dev
				rules = append(rules, rule)
			}
			// The gate goes when a VPN makes its device anew. This stays, and stops the
			// peer's packets from passing as those of our pods.
			if st.Kind == peer.Route && st.dev != "" && !st.cluster {
				rule.InDevice, rule.Blackhole = st.dev, true
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// untranslatedRules keep a route peer from being forwarded under its own addresses,
// as it would be when its VPN comes up before the
// next apply. They leave out addresses that others on the device may use.
func (p *plan) untranslatedRules(st *site) []rtnl.Rule {
	if st.Kind != peer.Route || st.dev == "" && !st.awaited || st.shared {
		return nil
	}
	var rules []rtnl.Rule
	for _, n := range st.Networks {
		mapped := slices.ContainsFunc(p.sites, func(other *site) bool {
			return slices.ContainsFunc(other.Networks, func(o peer.Network) bool { return o.Mapped.Overlaps(n.Remote) })
		})
		mayBeShared := st.awaited && st.SNAT.IsValid() && slices.ContainsFunc(p.Local, n.Remote.Overlaps)
		if !mapped && !mayBeShared {
			rules = append(rules, rtnl.Rule{Priority: rulePriority, From: n.Remote, InDevice: cmp.Or(st.dev, st.Dev), Table: networkID(p.network), Blackhole: true})
		}
	}
	return rules
}

// accepts returns what the host's iptables FORWARD chain must let through.
func (p *plan) accepts() []forward.Rule {
	var rules []forward.Rule
	if slices.ContainsFunc(p.sites, (*site).hasTunnel) {
		rules = append(rules, forward.Rule{In: devicePrefix + "+"}, forward.Rule{Out: devicePrefix + "+"})
	}
	for _, st := range p.sites {
		if st.hasTunnel() && !st.redundant() {
			continue
		}
		for _, n := range st.Networks {
			rules = append(rules, forward.Rule{Src: n.Mapped}, forward.Rule{Dst: n.Mapped})
		}
	}
	return rules
}
