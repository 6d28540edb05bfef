package trace

import (
	"slices"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
)

// shareAgentsVerdict keeps trace from contradicting the agent, which probes all of the
// peer's networks and endpoints, and hears from the far side how the two configs differ.
func (t *tracer) shareAgentsVerdict() {
	if t.record == nil {
		return
	}
	v, known := t.record.Peers[t.before.Name]
	if stopped := t.record.Stopped; stopped != nil {
		v = *stopped
	} else if !known {
		return
	}
	t.step("agent", "peer %s is %s (%s): %s", t.before.Name, v.State, v.Reason, v.Message)
	switch {
	case v.State == health.Healthy:
	case v.LacksProbeAddress(), v.Reason == health.ReasonProbing: // the agent knows nothing against the trace
	case t.Verdict == Healthy:
		t.concludeWith(Degraded, v)
		t.Reason = "this address answers, but " + v.Message
	case v.State != health.Unknown && t.mayExplain(v):
		t.adopt(v)
	}
}

// spareOnly are the agent's reasons that leave the traffic of a link that works alone.
var spareOnly = []string{health.ReasonStandbyLost, health.ReasonEndpointDeleted, health.ReasonProbeRefused}

// mayExplain reports whether the agent's verdict can be the cause of the trace's own failure.
func (t *tracer) mayExplain(v health.Verdict) bool {
	switch {
	case t.local, t.Verdict == PortClosed, t.Verdict == NoEndpoints, t.Verdict == Policy:
		return false
	case v.State == health.Degraded && t.linkWorks:
		return !slices.Contains(spareOnly, v.Reason)
	}
	return true
}

// adopt concludes with the agent's cause.
func (t *tracer) adopt(v health.Verdict) {
	own := t.Result
	if v.Reason != health.ReasonProbeLost && own.Verdict == PortBlocked { // that was a guess from silence
		own.Verdict = NoAnswer
	}
	t.concludeWith(own.Verdict, v)
	// Where the agent knows only that its probes are lost, the trace knows more.
	if v.Reason == health.ReasonProbeLost || v.Reason == health.ReasonNodeCannotReach || own.Verdict == WrongKey {
		t.Reason += ". From here, " + own.Reason
	}
}
