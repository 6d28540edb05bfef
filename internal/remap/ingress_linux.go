package remap

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// ingressChains returns the netdev table: for each device whose filters do not
// translate, a chain that checks and translates the source of what arrives. The
// hook itself finds the device, and other traffic never meets these rules.
func (s *State) ingressChains() []nft.Chain {
	c, byDevice := &chains{named: map[string]bool{}}, s.byDevice((*Link).gated)
	for _, device := range slices.Sorted(maps.Keys(byDevice)) {
		links := byDevice[device]
		first := links[0]
		rules := []nft.Rule{{nft.HasPriority(math.MaxUint32, s.gateTag()), nft.SetPacketType(unix.PACKET_MULTICAST)}}
		for _, v6 := range families {
			if slices.ContainsFunc(links, func(l *Link) bool { return l.Carries(v6) }) {
				rules = append(rules, nft.Rule{nft.ICMPError(v6), nft.Jump(first.ID + "-errors")})
			}
		}
		if first.Kind == peer.Route {
			rules = append(rules, nft.Rule{nft.NeighbourDiscovery(), nft.Accept()})
		}
		// Peers with the same addresses need a lookup each. The others share one.
		var icmp []nft.Rule
		allSources, allQuoted := byPrefix{}, byPrefix{}
		for _, l := range links {
			sources, quoted := l.addAdmissions(c)
			if l.Foreign.Shared {
				rules, icmp = append(rules, nft.Saddr.Dispatch(sources)...), append(icmp, nft.QuotedDaddr.Dispatch(quoted)...)
			} else {
				maps.Copy(allSources, sources)
				maps.Copy(allQuoted, quoted)
			}
		}
		rules = slices.Concat(rules, nft.Saddr.Dispatch(allSources), s.strangerRules(c, first))
		icmp = append(icmp, nft.QuotedDaddr.Dispatch(allQuoted)...)
		if first.Kind != peer.Route {
			icmp = append(icmp, first.spoofed())
		}
		c.add(first.ID+"-errors", icmp...)
		c.list = append(c.list, nft.Chain{Name: first.ID + "-in", Base: nft.Base{Type: nft.Filter, Hook: nft.Ingress, Device: device}, Rules: rules})
	}
	return c.list
}

// addAdmissions adds a chain for each of the link's networks, which translates or drops what
// comes from it, and one for the ICMP errors that quote it. It returns both by remote CIDR.
func (l *Link) addAdmissions(c *chains) (sources, quoted byPrefix) {
	sources, quoted = byPrefix{}, byPrefix{}
	for i, n := range l.Networks {
		var forUs nft.Expr
		if snat := l.path(n.isIPv6()).SNAT; l.Foreign.Shared && snat.IsValid() {
			forUs = nft.Daddr.OneOf([]netip.Addr{snat})
		}
		switch {
		case l.direct(n):
			sources[n.Remote] = c.add(fmt.Sprintf("%s-in%d", l.ID, i), nft.Rule{forUs, translate(nft.Saddr, n.Remote, n.Mapped), nft.Accept()})
			quoted[n.Remote] = l.addErrorChain(c, i, forUs, nft.Accept())
		case !l.Foreign.Shared && n.translated(): // an untranslated network is left to ruleset.close
			sources[n.Remote] = c.add(l.ID+"-spoofed", l.spoofed())
		}
	}
	return sources, quoted
}

// addErrorChain adds the chain that translates an ICMP error about the link's ith network.
// The packet that an error quotes selects the chain, since a router on the way sends it from
// an address of its own. Such an address means nothing here, so the error then appears to
// come from the destination itself.
func (l *Link) addErrorChain(c *chains, i int, condition nft.Expr, verdict ...nft.Expr) string {
	n := l.Networks[i]
	quoted := translate(nft.QuotedDaddr, n.Remote, n.Mapped)
	return c.add(fmt.Sprintf("%s-error%d", l.ID, i),
		append(nft.Rule{condition, nft.Saddr.In(n.Remote), quoted, translate(nft.Saddr, n.Remote, n.Mapped)}, verdict...),
		append(nft.Rule{condition, quoted, nft.Saddr.Copy(nft.QuotedDaddr, n.isIPv6())}, verdict...))
}

// taggedRules deal with a packet that still has its tunnel tag after the VXLAN device: an
// ICMP error, which the ingress filter leaves to them, or anything if that filter is missing.
// An error loses the tag with its translation, so that no later rule translates or drops it.
func (l *Link) taggedRules(c *chains) (rules []nft.Rule) {
	stillTagged := nft.HasPriority(kernel.PriorityTagMask, kernel.TagTunnel)
	for _, v6 := range families {
		quoted := byPrefix{}
		for i, n := range l.Networks {
			if l.direct(n) && n.isIPv6() == v6 {
				quoted[n.Remote] = l.addErrorChain(c, i, nft.Expr{}, nft.SetPriority(0), nft.Return())
			}
		}
		for _, dispatch := range nft.QuotedDaddr.Dispatch(quoted) {
			rules = append(rules, append(nft.Rule{stillTagged, nft.ICMPError(v6)}, dispatch...))
		}
	}
	return append(rules, append(nft.Rule{stillTagged}, l.spoofed()...))
}

func (l *Link) spoofed() nft.Rule { return nft.Rule{l.count(DropSpoofed), nft.Drop()} }

// strangerRules deal with sources outside the peer's CIDRs. A tunnel drops them
// all. A device that is not ours keeps its other traffic, and drops only what
// poses as one of our pods or as a peer.
func (s *State) strangerRules(c *chains, l *Link) (rules []nft.Rule) {
	if l.Kind != peer.Route {
		return []nft.Rule{l.spoofed()}
	}
	impostors := s.impostors(l)
	if len(impostors) == 0 {
		return nil
	}
	for _, subnet := range l.Foreign.OnLink {
		rules = append(rules, nft.Rule{nft.Saddr.In(subnet), nft.Accept()})
	}
	return append(rules, nft.Saddr.Dispatch(allTo(c.add(l.ID+"-spoofed", l.spoofed()), impostors))...)
}

// impostors returns the sources that nobody on a route peer's device may use: our pods',
// and the mapped CIDRs that no gateway on that device passes on to us.
func (s *State) impostors(l *Link) []netip.Prefix {
	if l.Foreign.Cluster {
		return nil
	}
	cidrs := slices.Clone(s.Local)
	for _, other := range s.Links {
		for _, n := range other.Networks {
			if !slices.ContainsFunc(other.path(n.isIPv6()).Relays, func(hop primary.Hop) bool { return hop.Dev == l.Device }) {
				cidrs = append(cidrs, n.Mapped)
			}
		}
	}
	return cidrs
}
