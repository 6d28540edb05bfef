package failover

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestAViewTellsADrainingEndpointFromALostOne(t *testing.T) {
	m := NewMonitor("b", &ping.Prober{}, 9652, nil)
	var endpoints []peer.Endpoint
	for _, address := range addrs("203.0.113.1", "203.0.113.2", "203.0.113.3") {
		endpoints = append(endpoints, peer.Endpoint{Address: netip.AddrPortFrom(address, 4789)})
	}
	m.Set([]peering.Link{{Peer: peer.Peer{Name: "far", Endpoints: endpoints}, Gateways: []peering.Gateway{
		{Name: "a", Addrs: addrs("192.0.2.1"), Source: sourceOfA, Cordoned: true},
	}}}, nil, nil, nil, time.Second)

	// The gateway hides the first endpoint, which is cordoned, and has lost the third.
	w := m.links["far"]
	report := linkReport{handsOverID: {}, w.id: {using: 1, up: 0b010, down: 0b101}}
	report.addDetail(w.id, detail{truth: endpointStates{up: 0b011, down: 0b100}, cordoned: sides{endpoints: 0b001}, progress: progress{pair{0, 1}, moved}})
	report, _ = decodeReport(report.encode())
	m.observe(w, []gatewayState{{alive: ping.Up, report: report}})
	m.choose(w)

	v := m.view(w)
	if want := []EndpointView{{"203.0.113.1", ping.Up, true}, {"203.0.113.2", ping.Up, false}, {"203.0.113.3", ping.Down, false}}; !slices.Equal(v.Theirs, want) {
		t.Errorf("their endpoints are %+v, want %+v", v.Theirs, want)
	}
	if want := []GatewayView{{Name: "a", State: ping.Up, Heard: true, Holds: true, Cordoned: true, Reaches: ping.Up}}; !slices.Equal(v.Ours, want) {
		t.Errorf("our gateways are %+v, want %+v", v.Ours, want)
	}
	if v.Endpoint != "203.0.113.2" || !v.HandingOver {
		t.Errorf("the endpoint is %s, and a handover is under way: %t", v.Endpoint, v.HandingOver)
	}
	for range longestHandover / ping.Tick {
		m.choose(w)
	}
	if m.view(w).HandingOver {
		t.Error("a handover that is stuck still excuses lost probes")
	}
}
