package remap

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Detour is a veth pair for a node on which Cilium routes in BPF. To Cilium, its end of the
// pair is the link to all peers, and behind the other end is the IP stack with our rules.
//
// Cilium hands a pod's packet straight to the device that a route lookup names, past
// conntrack and all our rules. For mapped CIDRs its lookup finds its end of the pair, so the
// packet passes the IP stack after all.
//
// Cilium also balances Services only on devices that it manages, which a peer's link must never
// be. It may manage its end, so a peer's packet for a Service goes there once our guards have
// admitted it. The reply must leave by that end too, since only there does Cilium give a
// backend on the same node the Service's address back.
type Detour struct {
	IPv6            bool           // both our pods and a peer have it
	Services        []netip.Prefix // see ServiceCIDRs
	NodePortSources []netip.Addr   // see primary.Cilium
}

// DetourPattern matches Cilium's end in its list of devices, and no other device.
const DetourPattern = primary.AddressedDevicePrefix + "-i+"

func (s *State) ciliumsEnd() string { return withHash(primary.AddressedDevicePrefix+"-i", s.Network) }
func (s *State) stacksEnd() string  { return withHash(primary.AddressedDevicePrefix+"-o", s.Network) }

// detourTable has the routes to mapped CIDRs via Cilium's end.
func (s *State) detourTable() int { return networkID(s.Network) + kernel.RemapFurtherTables }

// Made-up addresses: the next hop behind either end, and those of standIns.
var (
	detourNextHop     = byFamily[netip.Addr]{netip.MustParseAddr("169.254.202.203"), netip.MustParseAddr("fe80::ca")}
	nodePortStandIn   = byFamily[netip.Addr]{netip.MustParseAddr("169.254.202.204"), netip.MustParseAddr("fdca:e9:1::1")}
	masqueradeStandIn = netip.MustParseAddr("169.254.202.205")
)

// standIn is what the IP stack sees in place of an address of the node's own that Cilium has
// given a connection. The stack would forward neither from that address nor to it.
type standIn struct{ own, seen netip.Addr }

// standIns are for a NodePort whose endpoint is a peer's pod, and for a pod that Cilium
// masquerades with the address of its end.
func (d *Detour) standIns() []standIn {
	all := []standIn{{tunnel.Placeholder.Addr(), masqueradeStandIn}}
	for _, source := range d.NodePortSources {
		all = append(all, standIn{source, *nodePortStandIn.of(source.Is6())})
	}
	return all
}

func isStandIn(addr netip.Addr) bool {
	return addr == masqueradeStandIn || addr == *nodePortStandIn.of(addr.Is6())
}

func (c *compiler) newDetour() *Detour {
	d := &Detour{IPv6: c.carries(true) && prefix.OfFamily(c.Sources, true).IsValid()}
	d.Services = slices.DeleteFunc(c.ServiceCIDRs(), func(cidr netip.Prefix) bool { return !d.carries(cidr.Addr()) })
	d.NodePortSources = slices.DeleteFunc(slices.Clone(c.facts.Cilium.NodePortSources), func(a netip.Addr) bool {
		return !d.carries(a) || prefix.AnyContains(c.Local, a)
	})
	return d
}

// ServiceCIDRs returns those of localCIDRs in which the node has no address. To take another
// CIDR for one costs its packets the detour, and nothing more.
func (s *State) ServiceCIDRs() []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(s.Local), func(cidr netip.Prefix) bool {
		return slices.ContainsFunc(s.addrs, func(a rtnl.Addr) bool { return cidr.Contains(a.Addr()) })
	})
}

func (d *Detour) carries(addr netip.Addr) bool { return addr.Is4() || d.IPv6 }

// detourDevices have the highest MTU, since Cilium gives pods the lowest of its devices'.
func (s *State) detourDevices() []tunnel.Device {
	nextHops := []netip.Addr{detourNextHop.V4}
	if s.Detour.IPv6 {
		nextHops = append(nextHops, detourNextHop.V6)
	}
	end := func(name, role string, kind *tunnel.Veth) tunnel.Device {
		kind.NextHops = nextHops
		return tunnel.Device{Name: name, Alias: alias(s.Network, role), MTU: maxMTU, IPv6: s.Detour.IPv6, Kind: kind, SourceCheck: tunnel.Loose}
	}
	ciliumsMAC, stacksMAC := [6]byte{0x02, 0xcd, 0, 0, 0, 1}, [6]byte{0x02, 0xcd, 0, 0, 0, 2}
	return []tunnel.Device{
		end(s.ciliumsEnd(), "(Cilium's end of the detour)", &tunnel.Veth{Other: s.stacksEnd(), MAC: ciliumsMAC, OtherMAC: stacksMAC}),
		end(s.stacksEnd(), "(the stack's end of the detour)", &tunnel.Veth{Other: s.ciliumsEnd(), MAC: stacksMAC, OtherMAC: ciliumsMAC}),
	}
}

// detourRoutes are for closed networks too, which the IP stack then refuses as usual.
func (s *State) detourRoutes() (routes []rtnl.Route) {
	add := func(table int, dst netip.Prefix, end string) {
		routes = append(routes, rtnl.Route{Table: table, Dst: dst, Dev: end, Via: *detourNextHop.of(dst.Addr().Is6())})
	}
	for _, l := range s.Links {
		for _, n := range l.Networks {
			if s.Detour.carries(n.Mapped.Addr()) {
				add(s.detourTable(), n.Mapped, s.ciliumsEnd())
			}
		}
	}
	for _, cidr := range s.Detour.Services {
		add(s.fromPeerTable(), cidr, s.stacksEnd())
	}
	for _, address := range s.Detour.standIns() {
		add(s.mappedTable(), prefix.Single(address.seen), s.stacksEnd())
	}
	return routes
}

// detourLookups take the place of the one rule that looks up the mapped routes. Cilium's
// lookups name no protocol, whereas the IP stack's do, so only Cilium's get as far as the
// last rule. A forwarded packet of a rarer protocol does too, and passes the stack twice.
func (s *State) detourLookups(lookup rtnl.Rule) []rtnl.Rule {
	last := lookup
	last.Table, lookup.Priority = s.detourTable(), max(lookup.Priority-1, 0)
	return append(s.stackLookups(lookup), last)
}

// stackLookups returns the rules that apply lookup to the IP stack's packets, and not to Cilium's.
func (s *State) stackLookups(lookup rtnl.Rule) (rules []rtnl.Rule) {
	if s.Detour == nil {
		return []rtnl.Rule{lookup}
	}
	icmp := map[bool]uint8{false: unix.IPPROTO_ICMP, true: unix.IPPROTO_ICMPV6}[lookup.From.Addr().Is6()]
	for _, protocol := range []uint8{unix.IPPROTO_TCP, unix.IPPROTO_UDP, icmp} {
		rule := lookup
		rule.IPProtocol = protocol
		rules = append(rules, rule)
	}
	for _, device := range []string{"lo", s.stacksEnd()} {
		rule := lookup
		rule.InDevice = device
		rules = append(rules, rule)
	}
	return rules
}

// standInRules put the stand-ins in, and take them out of the replies, which Cilium must see.
func (s *State) standInRules() (arriving, leaving []nft.Rule) {
	for _, address := range s.Detour.standIns() {
		arriving = append(arriving, nft.Rule{nft.InDevice(s.stacksEnd()), nft.Saddr.OneOf([]netip.Addr{address.own}), nft.Saddr.Set(address.seen)})
		leaving = append(leaving, nft.Rule{nft.Daddr.OneOf([]netip.Addr{address.seen}), nft.Daddr.Set(address.own)})
	}
	return arriving, append(leaving, nft.Rule{nft.OutDevice(s.stacksEnd()), nft.Accept()})
}
