package remap

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/causeway-cni/causeway/internal/kernel/forward"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
)

const mainTable = 0

func allRoutes(s *State) []rtnl.Route {
	planned := s.routes()
	all := slices.Concat(planned.unreachable, planned.behindHanded)
	for _, r := range slices.Concat(planned.own, planned.handed, planned.toPeers) {
		all = append(all, r.Route)
	}
	return all
}

// routeTo says which of a table's routes the kernel would take: the longest prefix, and
// then the lowest metric. A peer's tunnel shows as "tunnel".
func routeTo(s *State, table int, dst string) string {
	var best rtnl.Route
	for _, r := range allRoutes(s) {
		better := r.Dst.Bits() > best.Dst.Bits() || r.Dst == best.Dst && r.Metric < best.Metric
		if r.Table == table && r.Dst.Contains(netip.MustParseAddr(dst)) && better {
			best = r
		}
	}
	switch {
	case !best.Dst.IsValid():
		return "none"
	case best.Unreachable:
		return "unreachable"
	case best.Throw:
		return "throw"
	case best.Dev == s.Links[0].ID:
		return "tunnel"
	case best.Via.IsValid():
		return fmt.Sprintf("%s via %s", best.Dev, best.Via)
	}
	return best.Dev
}

func TestWhereOurTableSendsAnAddress(t *testing.T) {
	vxlan := vxlanPeer("192.0.2.2")
	mesh := vxlanPeer("192.0.2.2")
	mesh.VXLAN.Endpoints[0].Subnets = []string{"10.42.1.0/24"}
	probed := vxlanPeer("192.0.2.2")
	probed.VXLAN.Endpoints[0].Probe = "10.42.0.1"
	type to = map[string]string
	for _, c := range []struct {
		name string
		peer peer.Spec
		host []hostChange
		want to
	}{
		{"VXLAN", vxlan, nil, to{"10.71.0.9": "tunnel", "fd00:71::9": "tunnel", "10.42.0.9": "none"}},
		{"WireGuard", wireGuardPeer(farKey), nil, to{"10.71.0.9": "tunnel", "fd00:71::9": "tunnel"}},
		{"a mesh that serves a part", mesh, nil, to{"10.71.1.9": "tunnel", "10.71.2.9": "unreachable"}},
		{"a VPN", vpnPeer(), nil, to{"10.71.0.9": "tun0", "fd00:71::9": "tun0"}},
		{"a router", routePeer("lab", peer.RouteSpec{Via: "192.168.9.1"}, mappedPods), nil, to{"10.71.0.9": "tun0 via 192.168.9.1"}},
		{"a VPN that is down", vpnPeer(), []hostChange{deviceDown(tun0)}, to{"10.71.0.9": "unreachable", "fd00:71::9": "unreachable"}},
		{"a VPN without IPv6", vpnPeer(), []hostChange{loses("fd00:9::2")}, to{"10.71.0.9": "tun0", "fd00:71::9": "unreachable"}},
		{"a refused route", vxlan, []hostChange{kernelRefusesRoute("lab", mappedPods)}, to{"10.71.0.9": "unreachable", "10.72.0.9": "tunnel"}},
		{"a gateway", withGateways(vxlan, nodeB, nodeB6), nil, to{"10.71.0.9": "eth0 via " + nodeB, "fd00:71::9": "eth0 via " + nodeB6}},
		{"a standby gateway", withGateways(probed, nodeB, thisNode), nil, to{"10.71.0.9": "eth0 via " + nodeB, "10.71.0.1": "tunnel"}},
		{
			"a subnet of the node", vxlan, []hostChange{gains(docker0, "10.71.5.1/24")},
			to{"10.71.5.9": "docker0", "10.71.5.1": "throw", "10.71.6.9": "unreachable", "10.72.0.9": "tunnel"},
		},
		{
			"an IPv6 subnet of the node", vxlan, []hostChange{gains(docker0, "fd00:71:0:5::1/64")},
			to{"fd00:71:0:5::9": "docker0", "fd00:71:0:5::1": "throw", "fd00:71::9": "unreachable"},
		},
		{
			"a subnet of a node behind a gateway", withGateways(vxlan, nodeB), []hostChange{gains(docker0, "10.71.5.1/24")},
			to{"10.71.5.9": "docker0", "10.71.6.9": "unreachable", "10.72.0.9": "eth0 via " + nodeB},
		},
		{"two subnets of the node", vxlan, []hostChange{gains(docker0, "10.71.5.1/24"), gains(eth0, "10.71.6.1/24")}, to{"10.71.5.9": "docker0", "10.71.6.9": "eth0"}},
		{"a subnet equal to the mapped CIDR", vxlan, []hostChange{gains(docker0, "10.71.0.1/16")}, to{"10.71.200.9": "docker0", "10.71.0.1": "throw"}},
		{"a wider subnet", vxlan, []hostChange{gains(docker0, "10.70.0.1/15")}, to{"10.71.0.9": "docker0", "10.70.0.9": "none", "10.72.0.9": "tunnel"}},
		{"a subnet on a device that is down", vxlan, []hostChange{gains(docker0, "10.71.5.1/24"), deviceDown(docker0)}, to{"10.71.5.9": "unreachable", "10.71.5.1": "throw"}},
		{"an address on lo", vxlan, []hostChange{gains(lo, "10.71.0.53/32")}, to{"10.71.0.53": "throw", "10.71.0.54": "unreachable"}},
		{
			"a peer that holds its router's subnet", routePeer("lab", peer.RouteSpec{Via: "192.168.9.1"}, "192.168.0.0/16"), nil,
			to{"192.168.9.9": "tun0", "192.168.9.2": "throw", "192.168.10.9": "tun0 via 192.168.9.1"},
		},
		{"a peer inside its router's subnet", routePeer("lab", peer.RouteSpec{Via: "192.168.9.1"}, "192.168.9.128/25"), nil, to{"192.168.9.200": "tun0 via 192.168.9.1"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := compileOn(t, c.host, c.peer)
			for dst, want := range c.want {
				if got := routeTo(s, s.mappedTable(), dst); got != want {
					t.Errorf("%s: got %s, want %s", dst, got, want)
				}
			}
		})
	}
}

func TestRoutesThroughAGatewayOrVPNHaveTheLinksMTU(t *testing.T) {
	for _, c := range []struct {
		name string
		peer peer.Spec
		host []hostChange
		want []int // in the order of allMapped
	}{
		{"a VPN with mtu", withMTU(vpnPeer(), 1300), nil, []int{1300, 1300, 1300}},
		{"a gateway", withGateways(vxlanPeer("192.0.2.2"), nodeB, nodeB6), nil, []int{1450, 1450, 1450}},
		{"a gateway, and a small underlay", withGateways(vxlanPeer("192.0.2.2"), nodeB, nodeB6), []hostChange{underlayHasMTU("lab", 1200)}, []int{1150, 1150, 1280}},
	} {
		var got []int
		for _, r := range compileOn(t, c.host, c.peer).routes().toPeers {
			if r.Dst == r.mapped {
				got = append(got, r.MTU)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

// ruleFor says what the first of our routing rules that matches does with a packet.
func ruleFor(s *State, inDevice, src string) string {
	rules := s.rules()
	slices.SortStableFunc(rules, func(a, b rtnl.Rule) int { return a.Priority - b.Priority })
	for _, r := range rules {
		if !r.From.Contains(netip.MustParseAddr(src)) || r.InDevice != "" && r.InDevice != inDevice {
			continue
		}
		if r.Blackhole {
			return "blackhole"
		}
		return map[int]string{s.mappedTable(): "mapped", s.standbyTable(): "standby"}[r.Table]
	}
	return "none"
}

func TestWhichRoutingRuleAPacketMeets(t *testing.T) {
	vxlan := vxlanPeer("192.0.2.2")
	standby := withGateways(vxlan, nodeB, thisNode, nodeB6, thisNode6)
	sharing := routePeer("lab", peer.RouteSpec{Via: "172.16.0.1", SNAT: "172.16.0.99"}, "10.42.0.0/16="+mappedPods)
	partlyMapped := routePeer("lab", peer.RouteSpec{Dev: "tun0"}, mappedPods+"="+mappedServices, "10.9.1.0/24=10.71.200.0/24")
	swapped := routePeer("lab", peer.RouteSpec{Dev: "tun0"}, mappedPods+"="+mappedServices, mappedServices+"="+mappedPods)
	for _, c := range []struct {
		name                string
		peer                peer.Spec
		host                []hostChange
		inDevice, src, want string
	}{
		{"from a pod", vxlan, nil, "cni0", "10.42.0.9", "mapped"},
		{"from a pod by IPv6", vxlan, nil, "cni0", "fd00:42::9", "mapped"},
		{"from the node", vxlan, nil, "lo", thisNode, "mapped"},
		{"from a pod while the peer is closed", vpnPeer(), []hostChange{vpnGone}, "cni0", "10.42.0.9", "mapped"},
		{"of a family that no peer has", swapped, nil, "cni0", "fd00:42::9", "none"},
		{"from another node at the active gateway", withGateways(vxlan, thisNode, nodeB), nil, "eth0", "10.42.1.9", "mapped"},
		{"from another node at a standby gateway", standby, nil, "eth0", "10.42.1.9", "standby"},
		{"from another node at a standby gateway by IPv6", standby, nil, "eth0", "fd00:42:0:1::9", "standby"},
		{"from a standby gateway's own pod", standby, nil, "cni0", "10.42.0.9", "mapped"},
		{"from a VPN, translated", vpnPeer(), nil, "tun0", "10.72.0.9", "mapped"},
		{"from a VPN, untranslated", vpnPeer(), nil, "tun0", "10.43.0.9", "blackhole"},
		{"from a VPN that is yet to come up", vpnPeer(), []hostChange{vpnGone}, "tun0", "10.43.0.9", "blackhole"},
		{"from a VPN, with our rules at priority 0", vpnPeer(), []hostChange{foreignRule(1, "0.0.0.0/0")}, "tun0", "10.43.0.9", "blackhole"},
		{"from a VPN, posing as our pod", swapped, nil, "tun0", "10.42.0.9", "blackhole"},
		{"from a VPN whose real addresses are mapped ones too", swapped, nil, "tun0", "10.71.0.9", "mapped"},
		{"from a VPN whose real addresses are mapped ones in part", partlyMapped, nil, "tun0", "10.71.0.9", "blackhole"},
		{"from our pod on a device that a peer shares", sharing, []hostChange{gains(eth0, "172.16.0.99/24")}, "eth0", "10.42.1.9", "mapped"},
	} {
		if got := ruleFor(compileOn(t, c.host, c.peer), c.inDevice, c.src); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAStandbyGatewayNeverHandsAPacketBack(t *testing.T) {
	for _, c := range []struct {
		name string
		peer peer.Spec
		host []hostChange
		want string
	}{
		{"with a tunnel", vxlanPeer("192.0.2.2"), nil, "tunnel"},
		{"with a VPN", vpnPeer(), nil, "tun0"},
		{"with a VPN that is down", vpnPeer(), []hostChange{deviceDown(tun0)}, "unreachable"},
	} {
		s := compileOn(t, c.host, withGateways(c.peer, nodeB, thisNode))
		if got := routeTo(s, s.standbyTable(), "10.71.0.9"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheHostFirewallIsOpenedForOpenNetworksOnly(t *testing.T) {
	vxlan := vxlanPeer("192.0.2.2")
	tunnels := []forward.Rule{{In: "cwp+"}, {Out: "cwp+"}}
	bothWays := func(cidrs ...string) (rules []forward.Rule) {
		for _, cidr := range cidrs {
			rules = append(rules, forward.Rule{Src: netip.MustParsePrefix(cidr)}, forward.Rule{Dst: netip.MustParsePrefix(cidr)})
		}
		return rules
	}
	for _, c := range []struct {
		name string
		peer peer.Spec
		host []hostChange
		want []forward.Rule
	}{
		{"a tunnel", vxlan, nil, tunnels},
		{"the only gateway", withGateways(vxlan, thisNode), nil, tunnels},
		{"one of two gateways", withGateways(vxlan, thisNode, nodeB), nil, slices.Concat(tunnels, bothWays(allMapped...))},
		{"behind a gateway", withGateways(vxlan, nodeB, nodeB6), nil, bothWays(allMapped...)},
		{"a VPN", vpnPeer(), nil, bothWays(allMapped...)},
		{"a VPN that is down", vpnPeer(), []hostChange{deviceDown(tun0)}, nil},
		{"a VPN and a subnet of the node", vpnPeer(), []hostChange{gains(docker0, "10.71.5.1/24")}, bothWays(mappedServices, mappedPods6)},
	} {
		if got := compileOn(t, c.host, c.peer).accepts(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestAStandbyGatewayRefusesWhatNoEndpointServes(t *testing.T) {
	mesh := vxlanPeer("192.0.2.2")
	mesh.VXLAN.Endpoints[0].Subnets = []string{"10.42.1.0/24"}
	s := compileOn(t, nil, withGateways(mesh, nodeB, thisNode))
	if got := routeTo(s, s.standbyTable(), "10.71.2.9"); got != "unreachable" {
		t.Errorf("got %s, want unreachable: the next table leads back to the other gateway", got)
	}
}
