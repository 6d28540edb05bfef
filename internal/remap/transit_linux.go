package remap

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/internal/primary/wgoverlay"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Transit is a VXLAN tunnel between a gateway and the cluster's other nodes, inside the
// cluster's own WireGuard overlay, which would refuse a mapped address.
type Transit struct {
	wgoverlay.Overlay // with only the nodes that this one sends to
}

// newTransit keeps all nodes on a gateway, and only the gateways elsewhere.
func (c *compiler) newTransit() *Transit {
	t, gateways := &Transit{*c.facts.Overlay}, map[netip.Addr]bool{}
	for _, p := range c.Peers {
		if len(p.Gateways) > 0 && c.facts.isGateway(p) {
			return t
		}
	}
	for _, hop := range c.facts.Hops {
		gateways[hop.Via] = true
	}
	t.Nodes = slices.DeleteFunc(slices.Clone(t.Nodes), func(n wgoverlay.Node) bool { return !gateways[n.Address()] })
	return t
}

func (s *State) transitName() string { return withHash(primary.AddressedDevicePrefix+"-t", s.Network) }

// transitHop returns the hop through the tunnel to the node that the overlay gives addr to.
func (s *State) transitHop(addr netip.Addr, v6 bool) primary.Hop {
	return primary.Hop{Via: transitNextHop(addr, v6), Dev: s.transitName(), MTU: s.Transit.MTU - vxlanHeaders(addr)}
}

// transitNextHop is the address itself, or else one that is made up from it.
func transitNextHop(addr netip.Addr, v6 bool) netip.Addr {
	return tunnel.NewVXLAN(0, 0, []netip.Addr{addr}).NextHop(addr, v6)
}

// transitMAC follows from a node's key, which is all that both ends know it by.
func transitMAC(key [32]byte) [6]byte { return [6]byte(append([]byte{0xce}, key[:5]...)) }

// transitDevice also has the node's addresses among its pods, so that what a gateway
// masquerades into the tunnel is answered through the overlay.
func (s *State) transitDevice() tunnel.Device {
	var neighbours []rtnl.Neighbour
	for _, n := range s.Transit.Nodes {
		mac := transitMAC(n.PublicKey)
		neighbours = append(neighbours, rtnl.Neighbour{Addr: n.Address(), MAC: mac, FDB: true})
		for _, v6 := range families {
			if s.transitCarries(v6) {
				neighbours = append(neighbours, rtnl.Neighbour{Addr: transitNextHop(n.Address(), v6), MAC: mac})
			}
		}
	}
	d := tunnel.Device{
		Name: s.transitName(), Alias: alias(s.Network, "(to and from the gateways)"), MTU: s.Transit.MTU - vxlanHeaders(s.Transit.Address),
		IPv6: s.transitCarries(true), SourceCheck: tunnel.Loose, Filters: tc.Filters{In: tc.RequireTag(s.transitTag())},
		Kind: tunnel.NewOverlay(s.transitVNI(), kernel.TransitPort, s.Transit.Address, transitMAC(s.Transit.PublicKey), neighbours),
	}
	for _, source := range s.Sources {
		if s.transitCarries(source.Is6()) {
			d.Addrs = append(d.Addrs, prefix.Single(source))
		}
	}
	return d
}

// transitTag is the priority that transitRules give what they admit, so that the tunnel closes without them.
func (s *State) transitTag() uint32 {
	return kernel.TagTunnel | uint32(hash(s.transitName()))&^kernel.PriorityTagMask
}

// transitFailures are those of the peers that need the tunnel, when the kernel has refused it with err.
func (s *State) transitFailures(err error) (failures Failures) {
	problem := fmt.Sprintf("the tunnel to and from the gateways: %v", err)
	if errors.Is(err, unix.EADDRINUSE) {
		problem = fmt.Sprintf("another program has the UDP port %d, which the tunnel to and from the gateways needs: stop or move it", kernel.TransitPort)
	}
	for _, l := range s.Links {
		if len(l.Gateways) > 0 {
			failures = append(failures, Fault{Peer: l.Name, Key: "gateways", Problem: problem})
		}
	}
	return failures
}

// isOfTransit tells the faults of transitFailures from the other Failures.
func (f Fault) isOfTransit() bool { return f.Key == "gateways" }

func (s *State) transitVNI() uint32 { return uint32(networkID(s.Network)) }

func (s *State) transitCarries(v6 bool) bool {
	return !v6 || s.Transit.MTU-vxlanHeaders(s.Transit.Address) >= minIPv6MTU && prefix.OfFamily(s.Sources, true).IsValid()
}

func (s *State) transitRoutes() (routes []rtnl.Route) {
	for _, n := range s.Transit.Nodes {
		for _, subnet := range n.Subnets {
			if v6 := subnet.Addr().Is6(); s.transitCarries(v6) {
				routes = append(routes, rtnl.Route{Table: s.fromPeerTable(), Dst: subnet, Dev: s.transitName(), Via: transitNextHop(n.Address(), v6)})
			}
		}
	}
	return routes
}

// transitRules take the tunnel's packets from the overlay, whichever of the node's subnets
// they are addressed to. They drop those that a pod has made, which could carry any source,
// and those that would leave unencrypted because the overlay has gone.
func (r *ruleset) transitRules() (arriving, leaving []nft.Rule) {
	matchThen := func(chain string) nft.Rule {
		return nft.Rule{nft.UDPPort(kernel.TransitPort), nft.DispatchVNI(map[uint32]string{r.transitVNI(): chain})}
	}
	drop := []nft.Expr{nft.Count("forged-transit"), nft.Drop()}
	received := r.add("transit-in", append(nft.Rule{nft.NotInDevice(r.Transit.Name)}, drop...), nft.Rule{nft.Notrack(), nft.Daddr.Set(r.Transit.Address), nft.SetPriority(r.transitTag()), nft.Accept()})
	sent := r.add("transit-out", append(nft.Rule{nft.DNATed()}, drop...), nft.Rule{nft.NotOutDevice(r.Transit.Name), nft.Count("unencrypted-transit"), nft.Drop()})
	return []nft.Rule{matchThen(received)}, []nft.Rule{matchThen(sent)}
}
