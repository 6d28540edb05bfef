package remap

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// stateless reports whether expose can be enforced without conntrack. Every reply
// on a tunnel is for an address in localCIDRs, so it can if those are exposed.
func (p *plan) stateless(st *site) bool {
	return st.Kind != peer.Route && !slices.ContainsFunc(p.Local, func(cidr netip.Prefix) bool { return !prefix.AnyCovers(st.Expose, cidr) })
}

// guardRules enforce expose on what has come in by the link.
func (r *ruleset) guardRules(st *site) []nft.Rule {
	var rules []nft.Rule
	for _, cidr := range st.Expose {
		rules = append(rules, nft.Rule{nft.Daddr.In(cidr), nft.Accept()})
	}
	rules = append(rules, nft.Rule{nft.NotInDevice(st.dev), nft.Return()})
	if st.Kind == peer.Route && st.Carries(true) {
		rules = append(rules, nft.Rule{nft.NeighbourDiscovery(), nft.Accept()})
	}
	if !r.stateless(st) {
		rules = append(rules, nft.Rule{nft.Reply(), nft.Accept()}, nft.Rule{nft.Related(), nft.Accept()})
	}
	if st.redundant() && !r.stateless(st) {
		// A stream that one of our pods opened through the other gateway has no state here.
		for _, cidr := range r.Local {
			rules = append(rules, nft.Rule{nft.Daddr.In(cidr), nft.TCPNotOpening(), nft.Accept()})
		}
	}
	// An answer, so that the far side's trace can tell a refusal from a loss.
	return append(rules, nft.Rule{st.count(DropNotExposed), nft.Prohibit()})
}

// endpointRules admit VXLAN packets with the peer's VNI from its endpoints only.
func (r *ruleset) endpointRules(st *site) []nft.Rule {
	endpoints := st.endpointAddrs()
	var tag nft.Expr
	if st.filtered() {
		tag = nft.SetPriority(st.priorityTag())
	}
	rules := []nft.Rule{
		{nft.Saddr.OneOf(endpoints), nft.Notrack(), tag, nft.Accept()},
		{nft.NotInTransit(), st.count(DropUnlisted), nft.Drop()},
	}
	// Masqueraded, a pod's home-made VXLAN packet would pass at the peer as ours.
	for _, cidr := range r.Local {
		if cidr.Addr().Is6() == endpoints[0].Is6() {
			rules = append(rules, nft.Rule{nft.Saddr.In(cidr), nft.Daddr.OneOf(endpoints), st.count(DropUnlisted), nft.Drop()})
		}
	}
	return rules
}

// knockRules answer the far side's trace, which could not otherwise tell a wrong
// key from a blocked port. See tunnel.Knock.
func (r *ruleset) knockRules() (rules []nft.Rule) {
	for _, st := range r.sites {
		if st.Kind != peer.WireGuard || st.dev == "" || st.Port == 0 {
			continue
		}
		knocks := [][]byte{tunnel.Knock(tunnel.IsYourKey, st.public)}
		for _, e := range st.Endpoints {
			knocks = append(knocks, tunnel.Knock(tunnel.KnowsMyKey, e.PublicKey))
		}
		slices.SortFunc(knocks, bytes.Compare)
		rules = append(rules, nft.Rule{nft.UDPPort(st.Port), nft.UDPPayload(slices.CompactFunc(knocks, bytes.Equal)...), nft.Prohibit()})
		for _, v6 := range families {
			if addrs := slices.DeleteFunc(st.endpointAddrs(), func(a netip.Addr) bool { return a.Is6() != v6 }); len(addrs) > 0 {
				rules = append(rules, nft.Rule{nft.UDPPort(st.Port), nft.Saddr.OneOf(addrs), nft.UDPPayload(tunnel.Knock(tunnel.KnowsMyAddress, [32]byte{})), nft.Prohibit()})
			}
		}
	}
	return rules
}

// redirectedRules drop what a DNAT, such as a Service's, has turned towards a VXLAN
// port: it came by another port, so endpointRules have not seen it.
func (r *ruleset) redirectedRules() (rules []nft.Rule) {
	guarded := map[uint16]bool{}
	for _, st := range r.sites {
		if st.Kind == peer.VXLAN && st.dev != "" && !guarded[st.Port] {
			guarded[st.Port] = true
			rules = append(rules, nft.Rule{nft.DNATed(), nft.UDPPort(st.Port), st.count(DropUnlisted), nft.Drop()})
		}
	}
	return rules
}
