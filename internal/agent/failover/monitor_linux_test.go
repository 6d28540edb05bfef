package failover

import (
	"net/netip"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// standby is the monitor of the gateway b, whose own link to the peer far works. The
// gateway a is preferred, and is never found down.
type standby struct {
	*Monitor
	source netip.Addr // of a
}

func newStandby(self string, source netip.Addr, confirmed map[string]string) standby {
	m := NewMonitor(self, &ping.Prober{}, 9652, nil)
	link := peering.Link{Peer: peer.Peer{Name: "far"}, Gateways: []peering.Gateway{
		{Name: "a", Addrs: addrs("192.0.2.1"), Source: source},
		{Name: "b", Addrs: addrs("192.0.2.2"), Source: netip.MustParseAddr("10.244.2.1")},
	}}
	m.Set([]peering.Link{link}, map[string]peering.Choice{"far": {Gateway: "a"}}, confirmed, nil, time.Second)
	m.held = map[string]bool{"far": self == "b"}
	m.exchange.follow(append(addrs("10.244.2.1"), source))
	return standby{m, source}
}

// after returns the gateway in use when d has passed.
func (s standby) after(d time.Duration) string {
	for range d / ping.Tick {
		s.exchange.tick(s.step())
	}
	return s.Choices()["far"].Gateway
}

func (s standby) hearFromA() {
	s.exchange.handle(s.source, kindReply, s.exchange.token, linkReport{idOf("far"): {up: 1}}.encode())
}

var sourceOfA = netip.MustParseAddr("10.244.1.1")

func TestTrafficLeavesAGatewayWhoseAgentWasNeverHeard(t *testing.T) {
	// Behind another CNI, such a gateway has no known address among the pods.
	for _, source := range []netip.Addr{sourceOfA, {}} {
		s := newStandby("b", source, nil)
		if got := s.after(5 * time.Second); got != "a" {
			t.Errorf("source %v: traffic moved to %s before a new link could be reported", source, got)
		}
		s = newStandby("b", source, s.Confirmed()) // a restart must not make it trusted
		if got := s.after(7 * time.Second); got != "b" {
			t.Errorf("source %v: traffic stays on %s", source, got)
		}
	}
}

func TestTrafficStaysOnAGatewayWhoseAgentIsOnlyStopped(t *testing.T) {
	s := newStandby("b", sourceOfA, nil)
	s.hearFromA()
	if got := s.after(time.Minute); got != "a" {
		t.Errorf("traffic moved to %s", got)
	}
	for restart := range 2 {
		s = newStandby("b", sourceOfA, s.Confirmed())
		if got := s.after(time.Minute); got != "a" {
			t.Errorf("after restart %d of this node's agent, traffic moved to %s", restart+1, got)
		}
	}
}

func TestTrafficStaysWhenNoGatewayCanBeHeard(t *testing.T) {
	if got := newStandby("worker", sourceOfA, nil).after(time.Minute); got != "a" {
		t.Errorf("traffic moved to %s", got)
	}
}

func TestARestartedNodeKeepsThePairThatAHandoverHasLedItTo(t *testing.T) {
	link := peering.Link{Gateways: []peering.Gateway{{Name: "a"}, {Name: "b"}}, Peer: peer.Peer{Name: "far", Endpoints: []peer.Endpoint{
		{Address: netip.MustParseAddrPort("203.0.113.1:51820")}, {Address: netip.MustParseAddrPort("203.0.113.2:51820")},
	}}}
	id, choices, memories := idOf("far"), map[string]peering.Choice{}, map[string]Memory{}
	for _, gateways := range [][]gatewayState{
		{{alive: ping.Up, report: linkReport{id: {down: 0b11}}}, {alive: ping.Up, report: linkReport{id: {up: 0b10, down: 0b01}}}},
		{{}, {report: linkReport{id: {down: 0b01}}}}, // all agents have restarted, and only b's has reported yet
	} {
		m := NewMonitor("worker", &ping.Prober{}, 9652, nil)
		m.Set([]peering.Link{link}, choices, map[string]string{"far": "b"}, memories, time.Second)
		w := m.links["far"]
		m.observe(w, gateways)
		choices["far"], memories = w.name(m.choose(w)), m.Memories()
		if w.current != (pair{1, 1}) {
			t.Fatalf("with %v it chose %v", gateways, w.current)
		}
	}
}
