package trace

import (
	"fmt"
	"slices"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
	"github.com/causeway-cni/causeway/pkg/remap"
)

const applyCommand = "causeway apply"

func (t *tracer) inspect(from sender, protocol string) (nodefault.Fault, bool) {
	return nodefault.Inspect(t.query(from, protocol))
}

func (t *tracer) query(from sender, protocol string) nodefault.Query {
	q := nodefault.Query{Destination: t.to, Protocol: protocol, Peer: t.before.Peer, Device: t.before.Device, LocalCIDRs: t.config.LocalCIDRs}
	if protocol == "tcp" {
		q.Port = t.backendPort
	}
	if from.hostEnd != nil {
		q.Source, q.InDevice = from.addr, from.hostEnd.Attrs().Name
	}
	return q
}

// blameForwarding reads the firewall for the packets that a node with no pod cannot send.
// It reports whether all of those are dropped, and if so sets the verdict.
func (t *tracer) blameForwarding() bool {
	q := t.query(node, "tcp")
	q.AnyPod = true
	if fault, _ := nodefault.Inspect(q); fault.Drop != nil && !fault.Outer {
		fault.Message = "the address answers this node, but " + fault.Message
		t.concludeFault(fault, false)
	}
	return t.local
}

// blameNode looks for the cause of a failed attempt on this node, and reports whether it
// is here. others are the attempts of other pods, if they were made.
func (t *tracer) blameNode(a attempt, others []attempt) bool {
	left := t.leftNode(a)
	if left && t.isFar(a.tcp.From) {
		return false
	}
	fault, found := t.inspect(a.from, "tcp")
	if !found && t.Port == 0 && a.ping.Outcome != probe.Answered {
		fault, found = t.inspect(a.from, "icmp")
	}
	otherPodPasses := slices.ContainsFunc(others, t.leftNode)
	t.local = true
	switch dropped := t.explainDrops(); {
	case found && dropped:
		t.concludeWith(Dropped, fault.Verdict)
	case found:
		t.concludeFault(fault, otherPodPasses)
	case dropped:
	case len(t.drift) > 0:
		t.concludeDrift("this node differs from its plan")
	case !left && a.from.netNS != "":
		t.local = t.explainStoppedPod(a, otherPodPasses)
	case a.tcp.Outcome == probe.Unsent || a.ping.Outcome == probe.Unsent:
		t.conclude(NodeFault, "this node's kernel refuses to send the packet, as it does when a firewall rule drops it: causeway doctor lists those that may")
		t.Cause = nodefault.ReasonFirewallDrops
	default:
		t.local = false
	}
	return t.local
}

// blameOwnReset reports whether a reset, which bears the target's address, is our own firewall's.
func (t *tracer) blameOwnReset(a attempt) bool {
	fault, _ := t.inspect(a.from, "tcp")
	resets := fault.Drop != nil && fault.Drop.Resets()
	if resets {
		t.concludeFault(fault, false)
	}
	return resets
}

func (t *tracer) concludeFault(f nodefault.Fault, otherPodPasses bool) {
	t.local = true
	verdict := NodeFault
	switch {
	case f.Reason == nodefault.ReasonGatewayUnreachable:
		verdict = NoRoute
	case f.Reason == nodefault.ReasonForwardingOff && len(t.drift) > 0:
		verdict = NodeDrift
	case f.Outer:
		verdict = PortBlocked
		if t.keysProven() {
			f.Message = "both keys are right, but " + f.Message
		}
	case f.Drop != nil && f.Drop.IsNetworkPolicy() && t.from.workload:
		verdict, f.Reason = Policy, causes[Policy]
		f.Message = fmt.Sprintf("a network policy keeps %s from %s: allow that mapped address in its egress rules. It is enforced by %s", t.from, t.to, f.Drop)
	case f.Drop != nil && otherPodPasses:
		verdict = Policy
		f.Message = "other pods' packets pass, but " + f.Message
	}
	t.concludeWith(verdict, f.Verdict)
}

func (t *tracer) concludeDrift(format string, args ...any) {
	t.local = true
	t.conclude(NodeDrift, "%s (%s): run causeway apply", fmt.Sprintf(format, args...), t.drift[0])
	t.Fix = applyCommand
}

// explainStoppedPod is for a pod's packet that vanishes on this node, by no rule that can
// be read: a policy engine's program or queue takes it, or a rule that depends on more.
// It reports false if the node's own packets leave no entry in conntrack either.
func (t *tracer) explainStoppedPod(a attempt, otherPodPasses bool) bool {
	switch {
	case !a.tcp.From.IsValid() && a.tcp.Outcome == probe.Unreachable:
		t.conclude(NoRoute, "%s has no route to %s: run causeway apply, or make the pod again", a.from, t.To)
		t.Fix = applyCommand
	case otherPodPasses:
		t.conclude(Policy, "the packets of %s are dropped before they leave this node, and other pods' are not: allow %s in the egress rules of its NetworkPolicy", a.from, t.to)
	case !t.leftNode(attempt{from: node, tcp: t.dial(node, t.target())}):
		return false
	case a.from.workload && t.neutral.netNS == "":
		t.conclude(Policy, "the packets of %s are dropped before they leave this node, and the node's own are not: allow %s in the egress rules of its NetworkPolicy. "+
			"If it has none, a firewall here drops forwarded packets", a.from, t.to)
	default:
		t.conclude(NodeFault, "pods' packets are dropped before they leave this node, and the node's own are not: "+
			"look for a rule that drops some forwarded packets, in iptables-save and nft list ruleset")
		t.Cause = health.ReasonPodPathBlocked
	}
	return true
}

var dropAdvice = map[string]string{
	remap.DropSpoofed:    "the peer sends from addresses outside its remote CIDRs: make networks[].remote match its localCIDRs",
	remap.DropUnlisted:   "the peer's VXLAN packets come from an address that is not among its endpoints: list the address that they arrive from",
	remap.DropNoSource:   "this node has no address inside localCIDRs to send from: start a pod, or add such an address. Pods are not affected",
	remap.DropWrongRoute: "another route or routing rule takes the packets away from the link: find it with ip route get",
}

// peerNow reads the peer's counters again.
func (t *tracer) peerNow() remap.PeerStatus {
	status, _ := t.config.Status() // if it fails, nothing has changed as far as we know
	if i := slices.IndexFunc(status.Peers, func(s remap.PeerStatus) bool { return s.Name == t.before.Name }); i >= 0 {
		return status.Peers[i]
	}
	return t.before
}

// explainDrops reports whether one of our counters rose during the probes, and if so sets the verdict.
func (t *tracer) explainDrops() (dropped bool) {
	after := t.peerNow()
	for _, reason := range []string{remap.DropSpoofed, remap.DropUnlisted, remap.DropNoSource, remap.DropWrongRoute} {
		if after.Drops[reason] > t.before.Drops[reason] {
			t.step("drops", "%s rose by %d", reason, after.Drops[reason]-t.before.Drops[reason])
			t.conclude(Dropped, "%s", dropAdvice[reason])
			dropped = true
		}
	}
	return dropped
}
