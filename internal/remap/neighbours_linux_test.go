package remap

import (
	"net/netip"
	"testing"

	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func runsCilium(c primary.Cilium) hostChange {
	c.Present = true
	return func(f *Facts) { f.Cilium = c }
}

func hasProgram(device int, name string) hostChange {
	return editDevice(device, func(d *Device) { d.Programs = append(d.Programs, tc.Program{Name: name, Hook: "tcx"}) })
}

func TestWhatCiliumWouldDoToARoutePeerIsAFault(t *testing.T) {
	onUplink := routePeer("lab", peer.RouteSpec{Via: "172.16.0.1"}, "192.168.77.0/24")
	overlapping := routePeer("lab", peer.RouteSpec{Via: "172.16.0.1", SNAT: "172.16.0.99"}, "10.42.0.0/16="+mappedPods)
	hostRouting, manages := runsCilium(primary.Cilium{HostRouting: true}), hasProgram(eth0, "cil_from_netdev")
	runHostCases(t, []hostCase{
		{name: "on a VPN that it manages", peer: vpnPeer(), host: []hostChange{hasProgram(tun0, "cil_from_netdev")}, faults: []wantFault{{"route.dev", "keep Cilium off", false}}},
		{name: "on a VPN that it leaves alone", peer: vpnPeer(), host: []hostChange{hostRouting, manages}},
		{name: "on the uplink", peer: onUplink, host: []hostChange{hostRouting, manages}, faults: []wantFault{{"route.dev", "Cilium needs eth0", false}}},
		{name: "on the uplink, where it leaves routing to the kernel", peer: onUplink, host: []hostChange{runsCilium(primary.Cilium{}), manages}},
		{name: "on the uplink, beside another program", peer: onUplink, host: []hostChange{hostRouting, hasProgram(eth0, "watcher")}},
		{name: "on the uplink, where only replies are the peer's", peer: overlapping, host: []hostChange{hostRouting, manages, gains(eth0, "172.16.0.99/24")}},
	})
}

func TestAPeerWithGatewaysNeedsAWayThatKeepsTheClustersEncryption(t *testing.T) {
	onWorker, onGateway := withGateways(vxlanPeer("192.0.2.2"), nodeB, nodeB6), withGateways(vxlanPeer("192.0.2.2"), thisNode, thisNode6, nodeB, nodeB6)
	ipsec, overlayDown := func(f *Facts) { f.OtherEncryption = "IPsec" }, func(f *Facts) { f.OverlayIsDown = true }
	runHostCases(t, []hostCase{
		{name: "IPsec", peer: onWorker, host: []hostChange{ipsec}, closed: allMapped, faults: []wantFault{{"gateways", "IPsec encrypts", false}}},
		{name: "the overlay is down", peer: onWorker, host: []hostChange{overlayDown}, closed: allMapped, faults: []wantFault{{"gateways", "start flanneld", false}}},
		{name: "the overlay is down on a gateway", peer: onGateway, host: []hostChange{overlayDown}, closed: allMapped, faults: []wantFault{{"gateways", "start flanneld", false}}},
	})
}

func TestUnderCiliumRedundantGatewaysNeedTheNodesReversePathFilterOff(t *testing.T) {
	redundant, only := withGateways(vxlanPeer("192.0.2.2"), thisNode, thisNode6, nodeB, nodeB6), withGateways(vxlanPeer("192.0.2.2"), thisNode, thisNode6)
	cilium, filters := runsCilium(primary.Cilium{}), func(f *Facts) { f.RPFilterOnAll = true }
	runHostCases(t, []hostCase{
		{name: "on", peer: redundant, host: []hostChange{cilium, filters}, faults: []wantFault{{"gateways", "all.rp_filter", false}}},
		{name: "off", peer: redundant, host: []hostChange{cilium}},
		{name: "on, with no Cilium", peer: redundant, host: []hostChange{filters}},
		{name: "on, with one gateway", peer: only, host: []hostChange{cilium, filters}},
	})
}

func TestANodeBorrowsASourceOnlyForTheFamilyThatItLacks(t *testing.T) {
	spare, spare6, outside := netip.MustParseAddr("10.42.0.9"), netip.MustParseAddr("fd00:42::9"), netip.MustParseAddr("fd00:43::9")
	s := compileOn(t, []hostChange{func(f *Facts) { f.Sources, f.Spares = f.Sources[:1], []netip.Addr{spare, outside, spare6} }}, vxlanPeer("192.0.2.2"))
	if len(s.Borrowed) != 1 || s.Borrowed[0] != spare6 || len(s.Sources) != 2 {
		t.Errorf("the node has borrowed %v and has the sources %v, want %s beside its own", s.Borrowed, s.Sources, spare6)
	}
}
