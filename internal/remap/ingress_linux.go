package remap

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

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
		exclusive := byPrefix{}
		for _, l := range links {
			sources, errors := l.addAdmissions(c)
			icmp = append(icmp, errors...)
			if l.Foreign.Shared {
				rules = append(rules, nft.Saddr.Dispatch(sources)...)
			} else {
				maps.Copy(exclusive, sources)
			}
		}
		rules = slices.Concat(rules, nft.Saddr.Dispatch(exclusive), s.strangerRules(c, first))
		if first.Kind != peer.Route {
			icmp = append(icmp, first.spoofed())
		}
		c.add(first.ID+"-errors", icmp...)
		c.list = append(c.list, nft.Chain{Name: first.ID + "-in", Base: nft.Base{Type: nft.Filter, Hook: nft.Ingress, Device: device}, Rules: rules})
	}
	return c.list
}

// addAdmissions adds a chain for each of the link's networks, which translates or drops
// what comes from it. It returns those by remote CIDR, and the rules for ICMP errors.
func (l *Link) addAdmissions(c *chains) (sources byPrefix, icmp []nft.Rule) {
	sources = byPrefix{}
	for i, n := range l.Networks {
		var forUs nft.Expr
		if snat := l.path(n.isIPv6()).SNAT; l.Foreign.Shared && snat.IsValid() {
			forUs = nft.Daddr.OneOf([]netip.Addr{snat})
		}
		switch {
		case l.direct(n):
			sources[n.Remote] = c.add(fmt.Sprintf("%s-in%d", l.ID, i), nft.Rule{forUs, translate(nft.Saddr, n.Remote, n.Mapped), nft.Accept()})
			for _, steps := range errorRules(n) {
				icmp = append(icmp, slices.Concat(nft.Rule{forUs}, steps, nft.Rule{nft.Accept()}))
			}
		case !l.Foreign.Shared && n.translated(): // an untranslated network is left to ruleset.close
			sources[n.Remote] = c.add(l.ID+"-spoofed", l.spoofed())
		}
	}
	return sources, icmp
}

// errorRules match and translate an ICMP error by the packet that it quotes, since a
// router on the way sends it from an address of its own. Such an address means nothing
// here, so the error then appears to come from the destination itself.
func errorRules(n Network) []nft.Rule {
	about, quoted := nft.QuotedDaddr.In(n.Remote), translate(nft.QuotedDaddr, n.Remote, n.Mapped)
	return []nft.Rule{
		{about, nft.Saddr.In(n.Remote), quoted, translate(nft.Saddr, n.Remote, n.Mapped)},
		{about, quoted, nft.Saddr.Copy(nft.QuotedDaddr, n.isIPv6())},
	}
}

// taggedRules deal with a packet that still has its tunnel tag after the VXLAN device: an
// ICMP error, which the ingress filter leaves to them, or anything if that filter is missing.
func (l *Link) taggedRules() []nft.Rule {
	var rules []nft.Rule
	for _, n := range l.directNetworks() {
		for _, steps := range errorRules(n) {
			rules = append(rules, slices.Concat(nft.Rule{nft.ICMPError(n.isIPv6())}, steps, nft.Rule{nft.SetPriority(0), nft.Return()}))
		}
	}
	return append(rules, l.spoofed())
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
