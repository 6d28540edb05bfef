package peering

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestOrderPutsTheChoiceFirstAndLeavesItsInputAlone(t *testing.T) {
	spec := peer.Spec{
		Name: "far", Networks: []peer.NetworkSpec{{Remote: "10.1.0.0/16"}},
		VXLAN: &peer.VXLANSpec{VNI: 1, Endpoints: []peer.EndpointSpec{{Address: "203.0.113.1"}, {Address: "203.0.113.2"}}},
	}
	parsed, err := peer.Parse(nil, []peer.Spec{spec})
	if err != nil {
		t.Fatal(err)
	}
	ip := netip.MustParseAddr
	l := Link{Peer: parsed[0], Gateways: []Gateway{{Name: "a", Addrs: []netip.Addr{ip("192.0.2.1")}}, {Name: "b", Addrs: []netip.Addr{ip("192.0.2.2"), ip("2001:db8::2")}}}}
	got := l.Order(spec, Choice{"b", "203.0.113.2"})
	if strings.Join(got.Gateways, " ") != "192.0.2.2 2001:db8::2 192.0.2.1" || got.VXLAN.Endpoints[0].Address != "203.0.113.2" || spec.VXLAN.Endpoints[0].Address != "203.0.113.1" {
		t.Errorf("got %v and %v from %v", got.Gateways, got.VXLAN, spec.VXLAN)
	}
}
