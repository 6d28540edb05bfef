package remap

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// The reasons for which a packet is dropped. Each peer has a counter for each.
const (
	DropSpoofed    = "spoofed-source"    // from the peer, with a source outside its remote CIDRs
	DropNotExposed = "not-exposed"       // from the peer, opening a connection outside expose
	DropUnlisted   = "unlisted-endpoint" // VXLAN with the peer's VNI, from an address that is not its endpoint
	DropNoRoute    = "no-route"          // to the peer, with no link or gateway to take
	DropWrongRoute = "wrong-route"       // to the peer, about to leave by another way than the link
	DropNoSource   = "no-local-source"   // to the peer, from outside localCIDRs, on a node with no address inside them
	DropNoRuleset  = "ruleset-missing"   // from the peer or to a route peer, while our ruleset was flushed
)

func (st *site) counter(reason string) string { return st.id + "." + reason }

func (st *site) count(reason string) nft.Expr { return nft.Count(st.counter(reason)) }

// The base chains. Translation is last on the way out and first on the way in,
// in a filter of the device or in a rule, so conntrack and every other program's rules see mapped
// addresses only.
var (
	// Before conntrack (-200), for what needs no connection state.
	arrivalHook   = nft.Base{Type: nft.Filter, Hook: nft.Prerouting, Priority: -300}
	departureHook = nft.Base{Type: nft.Filter, Hook: nft.Output, Priority: -300}
	// After conntrack and before DNAT (-100), so expose is about the address dialled.
	guardHook = nft.Base{Type: nft.Filter, Hook: nft.Prerouting, Priority: -190}
	// NAT chains, to cost nothing after a connection's first packet.
	unroutedHook = nft.Base{Type: nft.NAT, Hook: nft.Prerouting, Priority: 0}
	portsHook    = nft.Base{Type: nft.NAT, Hook: nft.Input, Priority: 0}
	// Before other programs' masquerade rules (100).
	sourceHook    = nft.Base{Type: nft.NAT, Hook: nft.Postrouting, Priority: 90}
	translateHook = nft.Base{Type: nft.Filter, Hook: nft.Postrouting, Priority: 400}
)

// The chains that all peers share.
const (
	chainUntrack     = "untrack"
	chainErrorSource = "error-source"
	chainDeliver     = "deliver"
	chainInbound     = "inbound"
)

func emptyTables(network string) (inet, netdev nft.Table) {
	name := "causeway-remap-" + network
	return nft.Table{Family: nft.Inet, Name: name}, nft.Table{Family: nft.Netdev, Name: name}
}

// tables returns the ruleset. It does not depend on the order of gateways or
// endpoints, so a failover changes routes only.
func (p *plan) tables() []nft.Table {
	inet, netdev := emptyTables(p.network)
	if len(p.sites) > 0 {
		inet.Chains, netdev.Chains = p.inetChains(), p.ingressChains()
	}
	return []nft.Table{inet, netdev}
}

// ruleset collects the chains of the inet table, and which mapped CIDR leads to
// which from each base chain.
type ruleset struct {
	*plan
	chains []nft.Chain

	arrival, guard, untrack, unrouted, source, inbound, egress map[netip.Prefix]string

	vnis   map[uint16]map[uint32]string // by port
	tagged []nft.Rule
}

func (r *ruleset) add(name string, rules ...nft.Rule) string {
	r.chains = append(r.chains, nft.Chain{Name: name, Rules: rules})
	return name
}

func (p *plan) inetChains() []nft.Chain {
	r := &ruleset{plan: p, vnis: map[uint16]map[uint32]string{}}
	for _, m := range []*map[netip.Prefix]string{&r.arrival, &r.guard, &r.untrack, &r.unrouted, &r.source, &r.inbound, &r.egress} {
		*m = map[netip.Prefix]string{}
	}
	for _, st := range p.sites {
		r.addSite(st)
	}
	r.addShared()

	var arrival, departure, guard []nft.Rule
	if slices.ContainsFunc(p.sites, (*site).gated) {
		arrival = append(arrival, nft.Rule{nft.HasPriority(math.MaxUint32, p.gateTag()), nft.SetPacketType(unix.PACKET_HOST), nft.SetPriority(0)})
	}
	if len(r.tagged) > 0 {
		arrival = append(arrival, nft.Rule{nft.HasPriority(priorityTagMask, tunnelTagPrefix), nft.Jump(r.add("ticketed", r.tagged...))})
	}
	// Tracking the tunnel's own packets would double the entries for each connection.
	for _, port := range slices.Sorted(maps.Keys(r.vnis)) {
		ours := map[uint32]string{}
		for vni := range r.vnis[port] {
			ours[vni] = chainUntrack
		}
		arrival = append(arrival, nft.Rule{nft.UDPPort(port), nft.DispatchVNI(r.vnis[port])})
		departure = append(departure, nft.Rule{nft.UDPPort(port), nft.DispatchVNI(ours)})
	}
	if len(r.untrack) > 0 {
		// A gateway may see one direction of a connection only, or join it midway.
		// Conntrack calls such packets invalid, and kube-proxy would drop them.
		invalid := r.add("invalid", append(nft.Saddr.Dispatch(r.untrack), nft.Daddr.Dispatch(r.untrack)...)...)
		guard = append(guard, nft.Rule{nft.Invalid(), nft.Jump(invalid)})
	}
	bases := []nft.Chain{
		{Name: "arrival", Base: arrivalHook, Rules: slices.Concat(arrival, r.bypass(len(r.arrival) > 0, nft.Daddr), r.bypass(len(r.arrival) > 1, nft.Saddr), nft.Saddr.Dispatch(r.arrival))},
		{Name: "guard", Base: guardHook, Rules: append(guard, nft.Saddr.Dispatch(r.guard)...)},
		{Name: "unrouted", Base: unroutedHook, Rules: nft.Daddr.Dispatch(r.unrouted)},
		{Name: "ports", Base: portsHook, Rules: append(r.redirectedRules(), r.knockRules()...)},
		{Name: "source", Base: sourceHook, Rules: append(nft.Daddr.Dispatch(r.source), nft.Saddr.Dispatch(r.inbound)...)},
		{Name: "translate", Base: translateHook, Rules: append(r.bypass(len(r.egress) > 1, nft.Daddr), nft.Daddr.Dispatch(r.egress)...)},
		{Name: "departure", Base: departureHook, Rules: departure},
	}
	// Even an empty chain on a hook costs every packet something.
	return append(r.chains, slices.DeleteFunc(bases, func(c nft.Chain) bool { return len(c.Rules) == 0 })...)
}

// bypass accepts, before any lookup, the packets whose field is in localCIDRs. No
// mapped CIDR overlaps those, and the guards of the arrival chain all admit them.
func (r *ruleset) bypass(when bool, f nft.Field) (rules []nft.Rule) {
	for _, cidr := range r.Local {
		if when {
			rules = append(rules, nft.Rule{f.Quickly(cidr), nft.Accept()})
		}
	}
	return rules
}

func (r *ruleset) addSite(st *site) {
	unrouted := r.add(st.id+"-unrouted", nft.Rule{nft.NoRoute(), st.count(DropNoRoute)}) // the unreachable route drops it
	source := r.add(st.id+"-source", r.sourceRules(st)...)
	relay := r.add(st.id+"-relay", st.relayRules()...)
	inbound := chainInbound
	if st.dev != "" && len(st.Gateways) > 0 && !st.redundant() {
		inbound = chainDeliver // every reply must come back through this node
	}
	for _, n := range st.Networks {
		r.unrouted[n.Mapped], r.source[n.Mapped], r.inbound[n.Mapped], r.egress[n.Mapped] = unrouted, source, inbound, relay
	}
	if st.dev == "" {
		return
	}
	guard, guards := r.add(st.id+"-guard", r.guardRules(st)...), r.guard
	if r.stateless(st) {
		guards = r.arrival
	}
	for i, n := range st.Networks {
		guards[n.Mapped] = guard
		r.egress[n.Mapped] = r.add(fmt.Sprintf("%s-out%d", st.id, i), st.egressRules(n, relay)...)
		if len(st.Gateways) > 0 {
			r.untrack[n.Mapped] = chainUntrack
		}
	}
	if st.filtered() {
		r.tagged = append(r.tagged, nft.Rule{nft.InDevice(st.dev), nft.Jump(r.add(st.id+"-errors", st.taggedRules()...))})
	}
	if st.Kind == peer.VXLAN {
		if r.vnis[st.Port] == nil {
			r.vnis[st.Port] = map[uint32]string{}
		}
		r.vnis[st.Port][st.VNI] = r.add(st.id+"-vxlan", r.endpointRules(st)...)
	}
}

func (r *ruleset) addShared() {
	// An ICMP error of ours must come from an address that the peer, and a gateway
	// on the way, route back to us. NAT chains never see it.
	var errorSource, deliver []nft.Rule
	for _, cidr := range r.Local {
		errorSource = append(errorSource, nft.Rule{nft.Saddr.In(cidr), nft.Return()})
		deliver = append(deliver, nft.Rule{nft.Daddr.In(cidr), nft.KeepSource(cidr.Addr().Is6())})
	}
	for _, v6 := range families {
		if own := *r.plan.source.of(v6); own.IsValid() {
			errorSource = append(errorSource, nft.Rule{nft.Saddr.Set(own)})
		}
	}
	r.add(chainErrorSource, errorSource...)
	r.add(chainUntrack, nft.Rule{nft.Notrack()})
	// Our pods see the peer's mapped address. An exposed host outside the cluster
	// has no route to that, so it sees the node's.
	r.add(chainDeliver, append(deliver, nft.Rule{nft.Masquerade()})...)
	// The reply of a Service's backend on another node could leave by another link
	// and miss the DNAT, so kube-proxy is left to masquerade as it sees fit.
	r.add(chainInbound, nft.Rule{nft.DNATed(), nft.Return()}, nft.Rule{nft.Jump(chainDeliver)})
}

// sourceFor returns the address from which the peer sees a connection of from.
func (p *plan) sourceFor(st *site, from netip.Addr) netip.Addr {
	switch {
	case st.Kind == peer.Route && st.dev != "" && !st.through.of(from.Is6()).Via.IsValid():
		return *st.snat.of(from.Is6())
	case slices.ContainsFunc(p.Local, func(c netip.Prefix) bool { return c.Contains(from) }):
		return from
	}
	return *p.source.of(from.Is6())
}

// sourceRules settle the source of a new connection to the peer; see sourceFor.
func (r *ruleset) sourceRules(st *site) []nft.Rule {
	var rules []nft.Rule
	for _, v6 := range families {
		if !st.Carries(v6) {
			continue
		}
		if headers := map[bool]int{false: 40, true: 60}[v6]; st.mtu > headers {
			rules = append(rules, nft.Rule{nft.IPv(v6), nft.TCPSyn(), nft.ClampMSS(uint16(st.mtu - headers))})
		}
		if st.Kind == peer.Route && st.dev != "" {
			rules = append(rules, nft.Rule{nft.OutDevice(st.dev), nft.SNAT(*st.snat.of(v6))})
		}
		for _, cidr := range r.Local {
			if cidr.Addr().Is6() == v6 {
				rules = append(rules, nft.Rule{nft.Saddr.In(cidr), nft.KeepSource(v6)})
			}
		}
		if own := *r.plan.source.of(v6); own.IsValid() {
			rules = append(rules, nft.Rule{nft.SNAT(own)})
		}
	}
	return append(rules, nft.Rule{st.count(DropNoSource), nft.Drop()})
}

// egressRules translate a packet that leaves by the link.
func (st *site) egressRules(n peer.Network, relay string) []nft.Rule {
	v6 := n.Mapped.Addr().Is6()
	rules := []nft.Rule{{nft.NotOutDevice(st.dev), nft.Jump(relay)}}
	if st.Kind == peer.Route && st.redundant() { // its device may also lead to the other gateway
		for _, h := range *st.relays.of(v6) {
			rules = append(rules, nft.Rule{nft.NextHop(h.Via), nft.Jump(relay)})
		}
	}
	icmp := nft.Rule{nft.ICMPError(v6), translate(nft.QuotedSaddr, n.Mapped, n.Remote)}
	if st.Kind != peer.Route { // there, conntrack gives the error the snat address
		icmp = append(icmp, nft.Jump(chainErrorSource))
	}
	if st.filtered() {
		return append(rules, icmp)
	}
	return append(rules, icmp, nft.Rule{translate(nft.Daddr, n.Mapped, n.Remote), nft.Accept()})
}

func translate(f nft.Field, from, to netip.Prefix) nft.Expr {
	if from == to {
		return nft.Expr{}
	}
	return f.Translate(to)
}

// relayRules let a packet that does not leave by the link go to a gateway only.
func (st *site) relayRules() []nft.Rule {
	var rules []nft.Rule
	for _, v6 := range families {
		for i, h := range *st.relays.of(v6) {
			if i == 0 {
				rules = append(rules, nft.Rule{nft.IPv(v6), nft.ICMPError(v6), nft.Jump(chainErrorSource)})
			}
			rules = append(rules, nft.Rule{nft.NextHop(h.Via), nft.Accept()})
		}
	}
	return append(rules, nft.Rule{st.count(DropWrongRoute), nft.Drop()})
}
