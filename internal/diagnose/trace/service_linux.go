package trace

import (
	"net/netip"

	"github.com/causeway-cni/causeway/internal/kernel/probe"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// followService handles an address that is not mapped. It may be one of our own Services
// whose endpoints are, and conntrack then shows which of them a connection was given to.
// Cilium and IPVS without conntrack leave no such entry.
func (t *tracer) followService(peers []peer.Peer, isMapped func(netip.Addr) bool) {
	unmapped := Unmapped(peers, t.To)
	if t.Port == 0 {
		t.conclude(NotMapped, "%s", unmapped)
		return
	}
	r := t.dial(t.from, t.target())
	entry, tracked := t.connection(t.from, r)
	rejectedHere := !tracked && r.Outcome == probe.Rejected
	if !tracked {
		// The pod's packet was stopped here, or a reset removed its entry. The node's
		// own may pass, and with this TTL it ends before anything can reset it.
		again := t.twice(probe.Dial{To: t.target(), TTL: 1, Wait: t.Wait}.Try)
		entry, tracked = t.connection(node, again)
	}
	switch backend := entry.Reply.Src; {
	case tracked && isMapped(backend.Addr()):
		t.to, t.backendPort = backend.Addr(), backend.Port()
		t.step("service", "this node sent a connection for %s to the endpoint %s; it may have others", t.target(), backend)
	case rejectedHere && (!tracked || backend == t.target()): // with an endpoint, it was a network policy
		t.step("tcp", "%s: %s", t.target(), t.describe(r))
		t.conclude(NoEndpoints, "this node rejects %s, as kube-proxy does for a Service that has no ready endpoint or no such port: check the Service's EndpointSlices", t.target())
	default:
		t.step("tcp", "%s: %s", t.target(), t.describe(r))
		t.conclude(NotMapped, "%s", unmapped)
		if tracked && backend != t.target() {
			t.Reason = "this node sent the connection to " + backend.String() + ", and " + Unmapped(peers, backend.Addr())
		}
	}
}
