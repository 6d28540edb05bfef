package remap

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// wantFault describes a Fault by its key, and by a value that its text must name.
type wantFault struct {
	key, names string
	conflict   bool
}

// checkLink compares the mapped CIDRs that l closes, and all its faults.
func checkLink(t *testing.T, l *Link, wantClosed []string, want ...wantFault) {
	t.Helper()
	var closed []string
	for _, n := range l.Networks {
		if n.Closed {
			closed = append(closed, n.Mapped.String())
		}
	}
	if !slices.Equal(closed, wantClosed) {
		t.Errorf("peer %s has %v closed, want %v", l.Name, closed, wantClosed)
	}
	if len(l.Faults) != len(want) {
		t.Fatalf("peer %s has the faults %q, want %+v", l.Name, l.Faults, want)
	}
	for i, f := range l.Faults {
		if f.Peer != l.Name || f.Key != want[i].key || !strings.Contains(f.Problem, want[i].names) || f.Conflict != want[i].conflict {
			t.Errorf("peer %s has the fault %q (peer %s, conflict %t), want %+v", l.Name, f, f.Peer, f.Conflict, want[i])
		}
		if got := cnierr.IsConfig(f.Refusal()); got != want[i].conflict {
			t.Errorf("fault %q gives CNI error 7: %t, want %t", f, got, want[i].conflict)
		}
	}
}

// hostCase is what a node makes of one peer, beside a bystander that must not notice.
type hostCase struct {
	name   string
	peer   peer.Spec
	host   []hostChange
	closed []string
	faults []wantFault
}

func runHostCases(t *testing.T, cases []hostCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := compileOn(t, c.host, c.peer, bystanderPeer())
			checkLink(t, s.Links[0], c.closed, c.faults...)
			checkLink(t, s.Links[1], nil)
		})
	}
}

func TestANodeSubnetClosesOnlyTheNetworksThatItOverlaps(t *testing.T) {
	tunnel := vxlanPeer("192.0.2.2")
	runHostCases(t, []hostCase{
		{name: "next to the mapped CIDRs", peer: tunnel, host: []hostChange{gains(docker0, "10.70.255.1/24", "10.73.0.1/24")}},
		{name: "inside a remote CIDR only", peer: tunnel, host: []hostChange{gains(docker0, "10.43.0.1/24")}},
		{
			name: "inside one", peer: tunnel, host: []hostChange{gains(docker0, "10.72.5.1/24")},
			closed: []string{mappedServices}, faults: []wantFault{{"networks[1].mapped", "10.72.5.0/24 on docker0", true}},
		},
		{
			name: "inside the IPv6 one", peer: tunnel, host: []hostChange{gains(docker0, "fd00:71:0:5::1/64")},
			closed: []string{mappedPods6}, faults: []wantFault{{"networks[2].mapped", "fd00:71:0:5::/64 on docker0", true}},
		},
		{
			name: "a single address on lo", peer: tunnel, host: []hostChange{gains(lo, "10.71.0.53/32")},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "10.71.0.53/32 on lo", true}},
		},
		{
			name: "on a device that is down", peer: tunnel, host: []hostChange{gains(docker0, "10.71.5.1/24"), deviceDown(docker0)},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "docker0", true}},
		},
		{
			name: "two inside one", peer: tunnel, host: []hostChange{gains(docker0, "10.71.5.1/24", "10.71.6.1/24")},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "docker0", true}},
		},
		{
			name: "wider than one, with its address outside", peer: tunnel, host: []hostChange{gains(docker0, "10.70.0.1/15")},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "10.70.0.0/15", true}},
		},
		{
			name: "wider than two", peer: tunnel, host: []hostChange{gains(docker0, "10.64.0.1/12")},
			closed: []string{mappedPods, mappedServices},
			faults: []wantFault{{"networks[0].mapped", "10.64.0.0/12", true}, {"networks[1].mapped", "10.64.0.0/12", true}},
		},
		{
			name: "on a node that is no gateway", peer: withGateways(tunnel, nodeB, nodeB6), host: []hostChange{gains(docker0, "10.71.5.1/24")},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "docker0", true}},
		},
		{
			name: "on the VPN of a translated peer", peer: vpnPeer(), host: []hostChange{gains(tun0, "10.71.5.1/24")},
			closed: []string{mappedPods}, faults: []wantFault{{"networks[0].mapped", "tun0", true}},
		},
		{name: "on the VPN of a peer that keeps its addresses", peer: routePeer("lab", peer.RouteSpec{Dev: "tun0"}, "192.168.9.0/24")},
		{
			name: "beside the VPN of a peer that keeps its addresses", peer: routePeer("lab", peer.RouteSpec{Dev: "tun0"}, "192.168.0.0/16"),
			host:   []hostChange{gains(docker0, "192.168.200.1/24")},
			closed: []string{"192.168.0.0/16"}, faults: []wantFault{{"networks[0].mapped", "docker0", true}},
		},
	})
}

func TestARoutePeerClosesTheFamiliesThatItsDeviceCannotCarry(t *testing.T) {
	ipv4, ipv6 := []string{mappedPods, mappedServices}, []string{mappedPods6}
	partner := func(route peer.RouteSpec) peer.Spec { return routePeer("lab", route, "10.42.0.0/16="+mappedPods) }
	filteringBridge := editDevice(tun0, func(d *Device) { d.Bridge, d.BridgeFiltersV4, d.PointToPoint = true, true, false })
	runHostCases(t, []hostCase{
		{name: "up", peer: vpnPeer()},
		{name: "missing", peer: vpnPeer(), host: []hostChange{vpnGone}, closed: allMapped, faults: []wantFault{{"route.dev", "tun0", false}}},
		{name: "down", peer: vpnPeer(), host: []hostChange{deviceDown(tun0)}, closed: allMapped, faults: []wantFault{{"route.dev", "tun0", false}}},
		{name: "no IPv4 address", peer: vpnPeer(), host: []hostChange{loses("192.168.9.2")}, closed: ipv4, faults: []wantFault{{"route.dev", "no IPv4 address", false}}},
		{name: "no IPv6 address", peer: vpnPeer(), host: []hostChange{loses("fd00:9::2")}, closed: ipv6, faults: []wantFault{{"route.dev", "no IPv6 address", false}}},
		{name: "no address of a family that the peer lacks", peer: partner(peer.RouteSpec{Dev: "tun0"}), host: []hostChange{loses("fd00:9::2")}},
		{name: "no address, but snat", peer: partner(peer.RouteSpec{Dev: "tun0", SNAT: "192.168.9.7"}), host: []hostChange{loses("192.168.9.2")}},
		{name: "MTU just enough for IPv6", peer: vpnPeer(), host: []hostChange{deviceMTU(tun0, 1280)}},
		{name: "MTU too low for IPv6", peer: vpnPeer(), host: []hostChange{deviceMTU(tun0, 1279)}, closed: ipv6, faults: []wantFault{{"route.dev", "1279", false}}},
		{name: "a bridge that filters IPv4", peer: vpnPeer(), host: []hostChange{filteringBridge}, closed: ipv4, faults: []wantFault{{"route.dev", "bridge-nf-call-iptables", false}}},
		{name: "a bridge that filters, and nothing to translate", peer: routePeer("lab", peer.RouteSpec{Dev: "tun0"}, mappedPods), host: []hostChange{filteringBridge}},
		{name: "a router on a subnet", peer: partner(peer.RouteSpec{Via: "192.168.9.1"})},
		{name: "a router on no subnet", peer: partner(peer.RouteSpec{Via: "192.168.77.1"}), closed: []string{mappedPods}, faults: []wantFault{{"route.via", "192.168.77.1", false}}},
		{name: "this node as the router", peer: partner(peer.RouteSpec{Via: "192.168.9.2"}), closed: []string{mappedPods}, faults: []wantFault{{"route.via", "192.168.9.2", true}}},
		{
			name: "our pods' addresses on our pods' device", peer: partner(peer.RouteSpec{Via: "172.16.0.1"}),
			closed: []string{mappedPods}, faults: []wantFault{{"route.snat", "10.42.0.0/16", true}},
		},
		{
			name: "our pods' addresses on our pods' device, with a spare address", peer: partner(peer.RouteSpec{Via: "172.16.0.1", SNAT: "172.16.0.99"}),
			host: []hostChange{gains(eth0, "172.16.0.99/24")},
		},
		{
			name: "our pods' addresses on our pods' device, which has lost the spare address", peer: partner(peer.RouteSpec{Via: "172.16.0.1", SNAT: "172.16.0.99"}),
			closed: []string{mappedPods}, faults: []wantFault{{"route.snat", "eth0", true}},
		},
	})
}

func TestATunnelClosesOnlyWhatItCannotCarry(t *testing.T) {
	vxlan, wireGuard := vxlanPeer("192.0.2.2"), wireGuardPeer(farKey)
	noKey := []wantFault{{"wireguard.privateKeyFile", "does not exist", true}}
	runHostCases(t, []hostCase{
		{name: "no route to the endpoints", peer: vxlan, host: []hostChange{underlayHasMTU("lab", 0)}},
		{name: "underlay just enough for IPv6", peer: vxlan, host: []hostChange{underlayHasMTU("lab", 1330)}},
		{
			name: "underlay too small for IPv6", peer: vxlan, host: []hostChange{underlayHasMTU("lab", 1329)},
			closed: []string{mappedPods6}, faults: []wantFault{{"mtu", "1279", true}},
		},
		{
			name: "underlay too small for IPv6 in WireGuard", peer: wireGuard, host: []hostChange{underlayHasMTU("lab", 1359)},
			closed: []string{mappedPods6}, faults: []wantFault{{"mtu", "1279", true}},
		},
		{name: "underlay too small, but mtu is set", peer: withMTU(vxlan, 1280), host: []hostChange{underlayHasMTU("lab", 1300)}},
		{name: "key unreadable", peer: wireGuard, host: []hostChange{keyUnreadable("lab", [32]byte{})}, closed: allMapped, faults: noKey},
		{name: "key unreadable while the device runs", peer: wireGuard, host: []hostChange{keyUnreadable("lab", ownKey)}, faults: noKey},
		{name: "key unreadable on a node that is no gateway", peer: withGateways(wireGuard, nodeB, nodeB6), host: []hostChange{keyUnreadable("lab", [32]byte{})}},
		{name: "own address as the only endpoint", peer: vxlanPeer(thisNode), closed: allMapped, faults: []wantFault{{"vxlan.endpoints[0].address", thisNode, true}}},
		{name: "own address as one of two endpoints", peer: vxlanPeer("192.0.2.2", thisNode), faults: []wantFault{{"vxlan.endpoints[1].address", thisNode, true}}},
		{name: "own key as the only endpoint", peer: wireGuardPeer(ownKey), closed: allMapped, faults: []wantFault{{"wireguard.endpoints[0].publicKey", "own", true}}},
		{name: "own key as one of two endpoints", peer: wireGuardPeer(ownKey, farKey), faults: []wantFault{{"wireguard.endpoints[0].publicKey", "own", true}}},
	})
}

func TestWhatTheKernelRefusedIsClosed(t *testing.T) {
	refused := []wantFault{{"", kernelSays, false}}
	runHostCases(t, []hostCase{
		{name: "a tunnel", peer: vxlanPeer("192.0.2.2"), host: []hostChange{kernelRefusesLink("lab")}, closed: allMapped, faults: refused},
		{name: "a VPN's filters", peer: vpnPeer(), host: []hostChange{kernelRefusesLink("lab")}, closed: allMapped, faults: refused},
		{name: "one route", peer: vpnPeer(), host: []hostChange{kernelRefusesRoute("lab", mappedServices)}, closed: []string{mappedServices}, faults: refused},
		{
			name: "a tunnel that another gateway has too", peer: withGateways(vxlanPeer("192.0.2.2"), thisNode, nodeB, thisNode6, nodeB6),
			host: []hostChange{kernelRefusesLink("lab")}, faults: refused,
		},
		{name: "a peer that has been removed since", peer: vpnPeer(), host: []hostChange{kernelRefusesLink("removed")}},
	})
}

func TestAFamilyWithNoGatewayInReachIsClosed(t *testing.T) {
	tunnel, ipv4Only := vxlanPeer("192.0.2.2"), routePeer("lab", peer.RouteSpec{Dev: "tun0"}, mappedPods)
	runHostCases(t, []hostCase{
		{name: "both families in reach", peer: withGateways(tunnel, nodeB, nodeB6)},
		{name: "the first out of reach", peer: withGateways(tunnel, nodeOutOfReach, nodeB, nodeB6)},
		{name: "all out of reach", peer: withGateways(ipv4Only, nodeOutOfReach), closed: []string{mappedPods}, faults: []wantFault{{"gateways", nodeOutOfReach, false}}},
		{name: "no IPv6 address listed", peer: withGateways(tunnel, nodeB), closed: []string{mappedPods6}, faults: []wantFault{{"gateways", "IPv6", false}}},
		{name: "IPv6 over an overlay", peer: withGateways(tunnel, nodeB), host: []hostChange{overlayReaches(nodeB, "fd00:42:0:1::")}},
		{
			name: "the node has lost its IPv4 subnet", peer: withGateways(tunnel, nodeB, nodeB6), host: []hostChange{loses(thisNode)},
			closed: []string{mappedPods, mappedServices}, faults: []wantFault{{"gateways", "IPv4", false}},
		},
		{name: "this node is the only gateway", peer: withGateways(tunnel, thisNode)},
		{name: "only the gateway has the VPN", peer: withGateways(vpnPeer(), nodeB, nodeB6), host: []hostChange{vpnGone}},
		{
			name: "the only gateway's VPN is down", peer: withGateways(vpnPeer(), thisNode), host: []hostChange{deviceDown(tun0)},
			closed: allMapped, faults: []wantFault{{"route.dev", "tun0", false}},
		},
		{
			name: "one of two gateways' VPN is down", peer: withGateways(vpnPeer(), thisNode, nodeB, thisNode6, nodeB6), host: []hostChange{deviceDown(tun0)},
			faults: []wantFault{{"route.dev", "tun0", false}},
		},
	})
}

func TestTheFirstUsableGatewayIsChosen(t *testing.T) {
	for _, c := range []struct {
		name            string
		gateways        []string
		host            []hostChange
		through         string // empty for the node's own link
		relays          []string
		direct, standby bool
	}{
		{name: "no gateways", direct: true},
		{name: "two others", gateways: []string{nodeC, nodeB}, through: nodeC, relays: []string{nodeB, nodeC}},
		{name: "the first out of reach", gateways: []string{nodeOutOfReach, nodeB}, through: nodeB, relays: []string{nodeB}},
		{name: "this node first", gateways: []string{thisNode, nodeB}, relays: []string{nodeB}, direct: true},
		{name: "this node second", gateways: []string{nodeB, thisNode}, through: nodeB, relays: []string{nodeB}, direct: true, standby: true},
		{name: "this node after one out of reach", gateways: []string{nodeOutOfReach, thisNode}, direct: true},
		{name: "this node first, without its VPN", gateways: []string{thisNode, nodeB}, host: []hostChange{deviceDown(tun0)}, through: nodeB, relays: []string{nodeB}},
		{name: "this node second, without its VPN", gateways: []string{nodeB, thisNode}, host: []hostChange{deviceDown(tun0)}, through: nodeB, relays: []string{nodeB}, standby: true},
		{name: "an IPv6 address listed first", gateways: []string{nodeB6, nodeC}, through: nodeC, relays: []string{nodeC}},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := compileOn(t, c.host, withGateways(vpnPeer(), c.gateways...)).Links[0].Paths.V4
			var relays []string
			for _, hop := range path.Relays {
				relays = append(relays, hop.Via.String())
			}
			through, _ := netip.ParseAddr(c.through)
			if path.Through.Via != through || !slices.Equal(relays, c.relays) || path.Direct != c.direct || path.Standby != c.standby {
				t.Errorf("got %+v, want through %q, relays %v, direct %t, standby %t", path, c.through, c.relays, c.direct, c.standby)
			}
		})
	}
}

func TestRoutePeersWithTheSameAddressesNeedTheirOwnSNAT(t *testing.T) {
	const first, second = "10.81.0.0/24", "10.82.0.0/24"
	behind := func(via, snat string) peer.RouteSpec { return peer.RouteSpec{Via: via, SNAT: snat} }
	a := routePeer("a", behind("192.168.9.10", ""), "10.9.1.0/24="+first)
	for _, c := range []struct {
		name   string
		b      peer.Spec
		closed []string // of b; a comes first and always stays open
		shared bool
	}{
		{name: "other addresses", b: routePeer("b", behind("192.168.9.11", ""), "10.9.2.0/24="+second)},
		{name: "another device", b: routePeer("b", behind("172.16.0.1", ""), "10.9.1.0/24="+second)},
		{name: "another snat", b: routePeer("b", behind("192.168.9.11", "192.168.9.7"), "10.9.1.0/24="+second), shared: true},
		{name: "no snat", b: routePeer("b", behind("192.168.9.11", ""), "10.9.1.0/24="+second), closed: []string{second}, shared: true},
		{name: "the device's address as snat", b: routePeer("b", behind("192.168.9.11", "192.168.9.2"), "10.9.1.0/24="+second), closed: []string{second}, shared: true},
		{name: "a wider CIDR", b: routePeer("b", behind("192.168.9.11", ""), "10.9.0.0/16=10.82.0.0/16"), closed: []string{"10.82.0.0/16"}, shared: true},
		{name: "a narrower CIDR", b: routePeer("b", behind("192.168.9.11", ""), "10.9.1.7/32=10.82.0.7/32"), closed: []string{"10.82.0.7/32"}, shared: true},
		{name: "the same addresses in one family of two", b: routePeer("b", peer.RouteSpec{Dev: "tun0"}, "10.9.1.0/24="+second, "fd00:82::/64"), closed: []string{second}, shared: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := compileOn(t, []hostChange{gains(tun0, "192.168.9.7/24")}, a, c.b)
			var faults []wantFault
			if c.closed != nil {
				faults = []wantFault{{"route.snat", `peer "a"`, true}}
			}
			checkLink(t, s.Links[0], nil)
			checkLink(t, s.Links[1], c.closed, faults...)
			for _, l := range s.Links {
				if l.Foreign.Shared != c.shared {
					t.Errorf("peer %s shares its addresses: %t, want %t", l.Name, l.Foreign.Shared, c.shared)
				}
			}
		})
	}
}

func TestLinkMTU(t *testing.T) {
	vxlan := vxlanPeer("192.0.2.2")
	for _, c := range []struct {
		name string
		peer peer.Spec
		host []hostChange
		want int
	}{
		{"VXLAN over IPv4", vxlan, nil, 1450},
		{"VXLAN over IPv6", vxlanPeer("2001:db8::2"), nil, 1430},
		{"WireGuard", wireGuardPeer(farKey), nil, 1420},
		{"jumbo frames", vxlan, []hostChange{underlayHasMTU("lab", 9000)}, 8950},
		{"an underlay too small for IPv6", vxlan, []hostChange{underlayHasMTU("lab", 1200)}, 1150},
		{"a tunnel with mtu", withMTU(vxlan, 1300), nil, 1300},
		{"no route to the endpoints", vxlan, []hostChange{tunnelHas("lab", TunnelFacts{})}, 1450},
		{"no route to the endpoints, and a running device", vxlan, []hostChange{tunnelHas("lab", TunnelFacts{RunningMTU: 8950})}, 8950},
		{"a VPN", vpnPeer(), nil, 1400},
		{"a VPN with mtu", withMTU(vpnPeer(), 1300), nil, 1300},
		{"a VPN with mtu, whose device has less", withMTU(vpnPeer(), 1300), []hostChange{deviceMTU(tun0, 1290)}, 1290},
		{"a tunnel behind a gateway", withGateways(vxlan, nodeB), nil, 1450},
		{"a tunnel behind a gateway on an overlay", withGateways(vxlan, nodeOutOfReach), []hostChange{overlayReaches(nodeOutOfReach, "10.42.1.0")}, 1400},
		{"a VPN behind a gateway", withGateways(vpnPeer(), nodeB), nil, 1500},
		{"a VPN with mtu behind a gateway", withGateways(withMTU(vpnPeer(), 1300), nodeB), nil, 1300},
		{"a gateway's own tunnel", withGateways(vxlan, thisNode, nodeOutOfReach), []hostChange{overlayReaches(nodeOutOfReach, "10.42.1.0")}, 1450},
	} {
		if got := compileOn(t, c.host, c.peer).Links[0].MTU; got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestOurRoutingRuleComesBeforeAnyThatTakesMappedTraffic(t *testing.T) {
	const usual, everywhere = kernel.RuleMapped, "0.0.0.0/0"
	for _, c := range []struct {
		name  string
		rules []hostChange
		want  int
	}{
		{"no other rule", nil, usual},
		{"a later rule", []hostChange{foreignRule(1536, everywhere)}, usual},
		{"a rule with our priority", []hostChange{foreignRule(usual, everywhere)}, usual - 1},
		{"an earlier rule", []hostChange{foreignRule(10, everywhere)}, 9},
		{"an earlier rule for a part of a mapped CIDR", []hostChange{foreignRule(10, "10.72.5.0/24")}, 9},
		{"an earlier IPv6 rule", []hostChange{foreignRule(10, "::/0")}, 9},
		{"an earlier rule for other addresses", []hostChange{foreignRule(10, "192.168.0.0/16")}, usual},
		{"priority 0 for other addresses", []hostChange{foreignRule(0, "192.168.0.0/16")}, usual},
		{"several earlier rules", []hostChange{foreignRule(20, everywhere), foreignRule(5, everywhere), foreignRule(30, everywhere)}, 4},
		{"priority 1", []hostChange{foreignRule(1, everywhere)}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := compileOn(t, c.rules, vpnPeer())
			if s.RulePriority != c.want {
				t.Errorf("got priority %d, want %d", s.RulePriority, c.want)
			}
			checkLink(t, s.Links[0], nil)
		})
	}
}

func TestARuleThatCannotBePrecededIsAFault(t *testing.T) {
	s := compileOn(t, []hostChange{foreignRule(0, "0.0.0.0/0")}, vpnPeer())
	if faults := s.Faults(); len(faults) != 1 || !strings.Contains(faults[0].Problem, "priority 0") || faults[0].Conflict {
		t.Errorf("got %+v, want one fault that names priority 0 and is no conflict", faults)
	}
}

func TestARuleThatCannotBePrecededIsNoFaultOfOtherPeers(t *testing.T) {
	s := compileOn(t, []hostChange{foreignRule(0, mappedPods)}, vpnPeer(), bystanderPeer())
	checkLink(t, s.Links[1], nil)
}

func TestAClosedRoutePeerClosesNoOther(t *testing.T) {
	vpn := peer.RouteSpec{Dev: "tun0"}
	s := compileOn(t, nil,
		routePeer("a", vpn, "10.9.2.0/24=10.81.0.0/24"),
		routePeer("b", vpn, "10.9.0.0/16=10.82.0.0/16"),
		routePeer("c", vpn, "10.9.1.0/24=10.83.0.0/24"))
	checkLink(t, s.Links[0], nil)
	checkLink(t, s.Links[1], []string{"10.82.0.0/16"}, wantFault{"route.snat", `peer "a"`, true})
	checkLink(t, s.Links[2], nil)
}
