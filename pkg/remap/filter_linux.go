package remap

import (
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// A tag is the priority that endpointRules give a VXLAN packet, and that stays
// on the packet inside. The device's filter admits none without, so the link is
// shut when the ruleset is missing.
const tunnelTagPrefix, priorityTagMask = 0xca << 24, 0xff << 24

// gateTag is the priority of what a gate has labelled. The netdev table swaps the
// label for one with which the packet reaches the inet table but cannot be forwarded,
// and that takes it off: so the link is shut when either table is missing.
func (p *plan) gateTag() uint32 { return 0xcb<<24 | uint32(networkID(p.network)) }

// gated reports whether a gate may label what comes from the peer.
func (st *site) gated() bool { return st.dev != "" && !st.filtered() }

// filtered reports whether the device's filters translate, in place of nftables.
// WireGuard and a route peer have no outer packet to give a tag to.
func (st *site) filtered() bool {
	return st.Kind == peer.VXLAN && st.dev != "" && len(st.Networks) <= tc.MaxMappings
}

func (st *site) priorityTag() uint32 { return tunnelTagPrefix | uint32(hash(st.id))&^priorityTagMask }

// settled returns st with only those of its networks that it had in previous. Until
// the ruleset has followed, expose is enforced for no others.
func (st *site) settled(previous map[string]peer.Peer) *site {
	old, known := previous[st.Name]
	if !known || !st.filtered() {
		return st
	}
	kept := *st
	kept.Networks = slices.DeleteFunc(slices.Clone(st.Networks), func(n peer.Network) bool { return !slices.Contains(old.Networks, n) })
	return &kept
}

func (p *plan) filters(st *site) tc.Filters {
	if !st.filtered() {
		return tc.Filters{In: tc.Gate(p.gateTag())}
	}
	var in, out []tc.Mapping
	for _, n := range st.Networks {
		if in = append(in, tc.Mapping{From: n.Remote, To: n.Mapped}); n.Remote != n.Mapped {
			out = append(out, tc.Mapping{From: n.Mapped, To: n.Remote})
		}
	}
	return tc.Filters{In: tc.Inbound(st.priorityTag(), in), Out: tc.Outbound(out)}
}

// guestFilters are for the device of route peers. The fence drops mapped traffic
// that the ruleset has not translated, unless it may be on its way to a gateway.
func (p *plan) guestFilters(sites []*site) tc.Filters {
	var sources []tc.Source
	var fenced []netip.Prefix
	gate := func(gated bool, cidrs ...netip.Prefix) {
		for _, cidr := range cidrs {
			sources = append(sources, tc.Source{Prefix: cidr, Gated: gated})
		}
	}
	gate(false, sites[0].onLink...) // a reload must not lock the operator out
	for _, st := range sites {
		for _, n := range st.Networks {
			if !st.shared || !st.cluster { // or a flush would cut off our own pods
				gate(true, n.Remote)
			}
			relayed := slices.ContainsFunc(*st.relays.of(n.Mapped.Addr().Is6()), func(h primary.Hop) bool { return h.Dev == st.dev || st.ethernet }) // which may carry a VLAN
			genuine := slices.ContainsFunc(sites, func(other *site) bool {
				return slices.ContainsFunc(other.Networks, func(o peer.Network) bool { return o.Remote.Overlaps(n.Mapped) })
			})
			if !relayed && !genuine {
				fenced = append(fenced, n.Mapped)
			}
		}
	}
	gate(true, p.impostors(sites[0])...)
	if sites[0].bridge { // br_netfilter runs prerouting before the gate, so no rule could open it
		sources = nil
	}
	return tc.Filters{In: tc.GateFor(p.gateTag(), sources), Out: tc.Fence(fenced)}
}

// taggedRules deal with what still has its tag after the device: an ICMP
// error, which the filter leaves to them, or anything if the filter is missing.
func (st *site) taggedRules() []nft.Rule {
	var rules []nft.Rule
	for _, n := range st.Networks {
		for _, steps := range errorRules(n) {
			rules = append(rules, append(append(nft.Rule{nft.ICMPError(n.Remote.Addr().Is6())}, steps...), nft.SetPriority(0), nft.Return()))
		}
	}
	return append(rules, st.spoofed(nft.Expr{}))
}
