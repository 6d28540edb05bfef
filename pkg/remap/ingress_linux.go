package remap

import (
	"maps"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// ingressChains returns the netdev table: for each device whose filters do not
// translate, a chain that checks and translates the source of what arrives. The
// hook itself finds the peer, and other traffic never meets these rules.
func (p *plan) ingressChains() []nft.Chain {
	byDevice := p.byDevice((*site).gated)
	var chains []nft.Chain
	for _, dev := range slices.Sorted(maps.Keys(byDevice)) {
		sites := byDevice[dev]
		in := nft.Chain{Name: sites[0].id + "-in", Base: nft.Base{Type: nft.Filter, Hook: nft.Ingress, Device: dev}}
		in.Rules = []nft.Rule{{nft.HasPriority(math.MaxUint32, p.gateTag()), nft.SetPacketType(unix.PACKET_MULTICAST)}}
		icmp := nft.Chain{Name: sites[0].id + "-errors"}
		for _, v6 := range families {
			if !slices.ContainsFunc(sites, func(st *site) bool { return st.Carries(v6) }) {
				continue
			}
			in.Rules = append(in.Rules, nft.Rule{nft.ICMPError(v6), nft.Jump(icmp.Name)})
			if v6 && sites[0].Kind == peer.Route {
				in.Rules = append(in.Rules, nft.Rule{nft.NeighbourDiscovery(), nft.Accept()})
			}
		}
		for _, st := range sites {
			for _, n := range st.Networks {
				in.Rules = append(in.Rules, st.admitted(n, nft.Saddr.In(n.Remote), translate(nft.Saddr, n.Remote, n.Mapped)))
				for _, steps := range errorRules(n) {
					icmp.Rules = append(icmp.Rules, st.admitted(n, steps...))
				}
			}
		}
		if sites[0].Kind != peer.Route {
			icmp.Rules = append(icmp.Rules, sites[0].spoofed(nft.Expr{}))
		}
		in.Rules = append(in.Rules, p.strangerRules(sites[0])...)
		chains = append(chains, in, icmp)
	}
	return chains
}

// byDevice groups the sites that have a device and pass a test.
func (p *plan) byDevice(test func(*site) bool) map[string][]*site {
	groups := map[string][]*site{}
	for _, st := range p.sites {
		if st.dev != "" && test(st) {
			groups[st.dev] = append(groups[st.dev], st)
		}
	}
	return groups
}

// admitted completes a rule that accepts a packet as the peer's.
func (st *site) admitted(n peer.Network, steps ...nft.Expr) nft.Rule {
	if st.shared {
		steps = slices.Insert(steps, 0, nft.Daddr.OneOf([]netip.Addr{*st.snat.of(n.Remote.Addr().Is6())}))
	}
	return append(steps, nft.Accept())
}

// errorRules match and translate an ICMP error by the packet that it quotes, since a
// router on the way sends it from an address of its own. Such an address means nothing
// here, so the error then appears to come from the destination itself.
func errorRules(n peer.Network) []nft.Rule {
	about, quoted := nft.QuotedDaddr.In(n.Remote), translate(nft.QuotedDaddr, n.Remote, n.Mapped)
	return []nft.Rule{
		{about, nft.Saddr.In(n.Remote), quoted, translate(nft.Saddr, n.Remote, n.Mapped)},
		{about, quoted, nft.Saddr.Copy(nft.QuotedDaddr, n.Remote.Addr().Is6())},
	}
}

func (st *site) spoofed(match nft.Expr) nft.Rule {
	return nft.Rule{match, st.count(DropSpoofed), nft.Drop()}
}

// strangerRules deal with sources outside the peer's CIDRs. A tunnel drops them
// all. A device that is not ours keeps its other traffic, and drops only what
// poses as one of our pods or as a peer.
func (p *plan) strangerRules(st *site) []nft.Rule {
	if st.Kind != peer.Route {
		return []nft.Rule{st.spoofed(nft.Expr{})}
	}
	var rules []nft.Rule
	for i, cidr := range p.impostors(st) {
		if i == 0 {
			for _, subnet := range st.onLink {
				rules = append(rules, nft.Rule{nft.Saddr.In(subnet), nft.Accept()})
			}
		}
		rules = append(rules, st.spoofed(nft.Saddr.In(cidr)))
	}
	return rules
}

// impostors returns the sources that nobody on a route peer's device may use.
func (p *plan) impostors(st *site) []netip.Prefix {
	if st.cluster {
		return nil
	}
	cidrs := slices.Clone(p.Local)
	for _, other := range p.sites {
		for _, n := range other.Networks {
			if other.through.of(n.Mapped.Addr().Is6()).Dev != st.dev {
				cidrs = append(cidrs, n.Mapped)
			}
		}
	}
	return cidrs
}
