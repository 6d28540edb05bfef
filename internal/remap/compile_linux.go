package remap

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Compile decides what the node does for each peer. It leaves no peer and no network
// out: what the node cannot serve is closed, and has a Fault that says why.
func Compile(settings Settings, facts Facts) *State {
	c := &compiler{State: &State{Settings: settings, Sources: facts.Sources, addrs: facts.Addrs, Cilium: facts.Cilium, IPVS: facts.IPVS}, facts: facts, failures: map[failureKey]Fault{}}
	c.borrowSources()
	for _, f := range facts.Failures {
		c.failures[failureKey{f.Peer, f.Mapped}] = f
	}
	c.noGateways = whyNoGateways(facts)
	for _, p := range settings.Peers {
		c.Links = append(c.Links, c.newLink(p))
	}
	separateRoutePeers(c.Links)
	if facts.Overlay != nil && c.noGateways == "" {
		c.Transit = c.newTransit()
	}
	mapped := settings.byMapped()
	addrsIn := map[netip.Prefix][]rtnl.Addr{} // by mapped CIDR
	for _, a := range facts.Addrs {
		for _, n := range mapped.Overlapping(a.Prefix) {
			addrsIn[n.Mapped] = append(addrsIn[n.Mapped], a)
		}
	}
	for _, l := range c.Links {
		for _, v6 := range families {
			if len(l.Gateways) > 0 && l.Carries(v6) && c.noGateways == "" {
				c.chooseGateway(l, v6)
			}
		}
		if c.leavesUnchecked(l) && facts.RPFilterOnAll {
			l.fault("gateways", "net.ipv4.conf.all.rp_filter drops what arrives on a standby gateway's link: set it to 0, as Cilium does when it starts")
		}
		for i, n := range l.Peer.Networks {
			l.Networks = append(l.Networks, c.newNetwork(l, i, addrsIn[n.Mapped]))
		}
	}
	c.HandedOn = c.handedOn()
	if facts.Cilium.HostRouting { // with no peer too, since Cilium compiles its datapath anew when a device comes or goes
		c.Detour = c.newDetour()
	}
	c.RulePriority = kernel.RuleMapped
	for _, rule := range facts.Rules {
		if rule.Priority <= c.RulePriority && len(mapped.Overlapping(rule.To)) > 0 {
			c.precede(rule)
		}
	}
	return c.State
}

type compiler struct {
	*State
	facts    Facts
	failures map[failureKey]Fault

	noGateways string // see whyNoGateways
}

// whyNoGateways is empty unless traffic between a node and a gateway would lose the
// encryption that the cluster's own has.
func whyNoGateways(facts Facts) string {
	switch i := slices.IndexFunc(facts.Failures, Fault.isOfTransit); {
	case facts.OtherEncryption != "":
		return facts.OtherEncryption + " encrypts between nodes, but would not encrypt a peer's traffic to and from a gateway: leave gateways out, so that every node holds the link"
	case facts.OverlayIsDown:
		return "flannel encrypts between nodes, and its WireGuard device is missing: start flanneld or, if it has another backend by now, delete " + primary.FlannelKeyFile
	case i >= 0:
		return facts.Failures[i].Problem
	}
	return ""
}

// failureKey has a zero mapped CIDR for the failure of a whole link.
type failureKey struct {
	peer   string
	mapped netip.Prefix
}

// precede moves our routing rules ahead of one that would take mapped traffic first.
func (c *compiler) precede(rule rtnl.ForeignRule) {
	if rule.Priority > 0 {
		c.RulePriority = rule.Priority - 1
		return
	}
	for _, l := range c.Links {
		if slices.ContainsFunc(l.Networks, func(n Network) bool { return n.Mapped.Overlaps(rule.To) }) {
			l.fault("ip rule", "another program's rule has priority 0, so none of ours can come before it: give it a priority above %d", kernel.RuleMapped)
		}
	}
}

func (c *compiler) newLink(p peer.Peer) *Link {
	l := &Link{Peer: p, ID: objectName(c.Network, p.Name)}
	if p.Kind != peer.Route {
		l.MTU = tunnelMTU(p, c.facts.Tunnels[p.Name])
	}
	if c.facts.Cilium.SkipsRouting {
		l.fault("cilium", "it sends all that pods send to the node's one device, with no route lookup: give it the Helm values that causeway doctor prints")
	}
	switch failure, failed := c.failures[failureKey{peer: p.Name}]; {
	case c.noGateways != "" && len(p.Gateways) > 0:
		l.fault("gateways", "%s", c.noGateways)
	case !c.facts.isGateway(p):
	case failed:
		l.Faults, l.Foreign = append(l.Faults, failure), c.awaited(l)
	case p.Kind == peer.Route:
		c.placeRoutePeer(l)
	default:
		c.placeTunnel(l)
	}
	return l
}

// tunnelMTU is the underlay's less the tunnel's headers. While the node has no route to
// the peer, as when its uplink is down, a running device keeps the MTU that it has.
func tunnelMTU(p peer.Peer, t TunnelFacts) int {
	headers := 80 // of WireGuard over IPv6, to which an endpoint may roam
	if p.Kind == peer.VXLAN {
		headers = vxlanHeaders(p.Endpoints[0].Address.Addr())
	}
	return cmp.Or(p.MTU, t.RunningMTU, min(cmp.Or(t.UnderlayMTU, 1500), maxMTU)-headers)
}

const maxMTU = 65000

func vxlanHeaders(endpoint netip.Addr) int {
	if endpoint.Is6() {
		return 70
	}
	return 50
}

func (c *compiler) placeTunnel(l *Link) {
	t := c.facts.Tunnels[l.Name]
	l.Key, l.PublicKey = t.Key, t.PublicKey
	if t.KeyError != nil {
		l.conflict("wireguard.privateKeyFile", "%v: write the output of `wg genkey` to it", t.KeyError)
		if deviceHasKey := t.PublicKey != [32]byte{}; !deviceHasKey {
			return
		}
	}
	// The kernel takes no route via the node's own address, and silently ignores its own key.
	var usable []peer.Endpoint
	for i, e := range l.Endpoints {
		switch {
		case l.Kind == peer.VXLAN && c.facts.holds(e.Address.Addr()):
			l.conflict(fmt.Sprintf("vxlan.endpoints[%d].address", i), "%s is this node's own address: list the other side's nodes", e.Address.Addr())
		case l.Kind == peer.WireGuard && e.PublicKey == l.PublicKey:
			l.conflict(fmt.Sprintf("wireguard.endpoints[%d].publicKey", i), "it is this node's own: use what `wg pubkey` prints on the other side")
		default:
			usable = append(usable, e)
		}
	}
	if len(usable) == 0 {
		return
	}
	l.Device, l.Endpoints = l.ID, usable
	l.notePrograms("device", t.Programs)
	if l.UnderCilium {
		return
	}
	l.Paths.V4.Direct, l.Paths.V6.Direct = l.Carries(false), l.Carries(true) && l.MTU >= minIPv6MTU
	if l.Carries(true) && l.MTU < minIPv6MTU {
		l.conflict("mtu", "the underlay leaves %d bytes, and IPv6 needs 1280: raise the underlay's MTU, or set mtu to 1280 and let the tunnel fragment", l.MTU)
	}
}

// notePrograms records a fault if another program sees the link's packets before our filters.
func (l *Link) notePrograms(key string, programs []tc.Program) {
	switch i := slices.IndexFunc(programs, isCiliums); {
	case i >= 0:
		l.UnderCilium = true
		l.fault(key, "Cilium has attached %s to %s, so the peer could pass as one of our pods: keep Cilium off that device, with the Helm values that causeway doctor prints", programs[i], l.Device)
	case len(programs) > 0:
		l.fault(key, "%s is attached to %s, where it runs before our filters and may hide packets from them: have its owner leave that device alone", programs[0], l.Device)
	}
}

func isCiliums(p tc.Program) bool { return primary.IsCiliumProgram(p.Name) }

// chooseGateway takes the first gateway that is in reach, or that is this node and has a
// working link.
func (c *compiler) chooseGateway(l *Link, v6 bool) {
	listedAsIPv6 := v6
	if c.Transit != nil { // one tunnel carries both families
		listedAsIPv6 = l.Gateways[0].Is6()
	}
	gateways := slices.DeleteFunc(slices.Clone(l.Gateways), func(g netip.Addr) bool { return g.Is6() != listedAsIPv6 })
	if len(gateways) == 0 { // an overlay may carry one family over the other
		gateways = l.Gateways
	}
	path, chosen := l.path(v6), false
	for _, gateway := range gateways {
		if c.facts.holds(gateway) {
			path.Standby = path.Through.Via.IsValid()
			chosen = chosen || path.Direct
			continue
		}
		hop, inReach := c.facts.Hops[GatewayFamily{gateway, v6}]
		if hop.Encrypted {
			hop, inReach = c.transitHop(hop.Via, v6), c.transitCarries(v6)
		}
		if !inReach {
			continue
		}
		if !chosen {
			chosen, path.Through = true, hop
		}
		path.Relays = append(path.Relays, hop)
		if l.Device == "" {
			l.MTU = min(hop.MTU, cmp.Or(l.MTU, l.Peer.MTU, hop.MTU))
		}
	}
	slices.SortFunc(path.Relays, func(a, b primary.Hop) int { return a.Via.Compare(b.Via) })
	if explained := c.facts.isGateway(l.Peer) && len(l.Faults) > 0; !chosen && !explained {
		l.fault("gateways", "none of %v is on a subnet or overlay of this node that carries %s: list an address of that family for each gateway", l.Gateways, familyName(v6))
	}
}

// newNetwork closes the link's ith network if its family has no path, if the kernel has
// refused one of its routes, or if it overlaps one of addrs, which are the node's.
func (c *compiler) newNetwork(l *Link, i int, addrs []rtnl.Addr) Network {
	n := Network{Network: l.Peer.Networks[i]}
	path := l.path(n.isIPv6())
	failure, failed := c.failures[failureKey{l.Name, n.Mapped}]
	if failed {
		l.Faults = append(l.Faults, failure)
	}
	overlapped := false
	for _, a := range addrs {
		d := c.facts.Devices[a.Index]
		n.Subnets = append(n.Subnets, Subnet{a.Prefix, d.Name, d.Up && !d.Loopback && !failed})
		// A route peer that keeps its addresses may be the very subnet of its device.
		if overlapped || !n.translated() && a.Index == c.facts.RouteDevices[l.Name] {
			continue
		}
		overlapped = true
		l.Faults = append(l.Faults, Fault{
			Peer: l.Name, Key: fmt.Sprintf("networks[%d].mapped", i), Mapped: n.Mapped, Conflict: true,
			Problem: fmt.Sprintf("%s overlaps this node's subnet %s on %s: choose a /%d that this node does not use", n.Mapped, a.Masked(), d.Name, n.Mapped.Bits()),
		})
	}
	n.Closed = overlapped || failed || !path.Direct && !path.Through.Via.IsValid()
	return n
}
