package trace

import (
	"net/netip"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// isStandby reports whether this node holds the link, and sends through another gateway.
func (t *tracer) isStandby() bool { return t.gateway.IsValid() && t.before.Device != "" }

// explainSilentLink is for a link over which nothing comes back.
//
// When the link is dead, every gateway has given up on its own and sends through another.
// So a gateway points to another only if it knows of nothing wrong with its own link.
func (t *tracer) explainSilentLink() {
	switch {
	case !t.gateway.IsValid():
		t.explainOwnLink()
	case t.before.Fault != "":
		t.conclude(NoAnswer, "nothing comes back through the gateway %s, and this node cannot use a link of its own: %s", t.gateway, t.before.Fault)
	case t.isStandby() && t.ownLinkIsSilent():
		t.step("link", "nothing comes back through the gateway %s, nor over this node's own link", t.gateway)
		if !t.blameOwnLink() {
			t.explainOwnLink()
		}
	default:
		t.conclude(NoAnswer, "this node hands the packets to the gateway %s, and nothing comes back: run causeway trace %s on the node that has that address", t.gateway, t.to)
		t.Cause = health.ReasonNodeCannotReach
	}
}

// ownLinkIsSilent pings the probe addresses, to which a standby sends its own packets over its own link.
// Without one there is no failover, and so no circle of gateways.
func (t *tracer) ownLinkIsSilent() bool {
	if len(t.probeAddresses()) == 0 {
		return false
	}
	addr, answers := t.answeringProbeAddress(func(netip.Addr) sender { return node })
	if answers {
		t.step("link", "this node's own link works: the probe address %s answers", addr)
	}
	return !answers
}

// blameOwnLink looks at a standby's way to the endpoint, which the traced packets did not take.
func (t *tracer) blameOwnLink() bool {
	fault, found := nodefault.Inspect(nodefault.Query{Destination: t.probeAddresses()[0], Protocol: "icmp", Peer: t.before.Peer, Device: t.before.Device})
	if found {
		t.concludeFault(fault, false)
	}
	return found
}

func (t *tracer) explainOwnLink() {
	if t.before.Kind == peer.Route {
		t.conclude(NoAnswer, "nothing comes back on %s: check the VPN or router, and that the far side admits and routes our snat address", t.before.Device)
		return
	}
	t.explainTunnel(t.peerNow())
}
