// Package health holds the one verdict on whether pods' traffic reaches a peer. The
// agent reaches it, and the Peer's status, the metrics, status, doctor and trace show it.
package health

import "fmt"

// State says how well a peer is reached.
type State string

// The states. Only Healthy is shown as healthy, and only Broken as broken.
const (
	Healthy  State = "healthy"
	Degraded State = "degraded" // traffic passes, but not all of it, or with no standby
	Unknown  State = "unknown"  // nothing shows whether traffic passes
	Broken   State = "broken"
)

// ReasonNoAgent is the reason of a verdict that no agent keeps up to date.
const ReasonNoAgent = "NoAgent"

// Verdict is the state of one peer, and its cause.
type Verdict struct {
	State State `json:"state"`
	// Reason names the kind of cause. It is stable, and listed in docs/health.md.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Fix is empty if there is nothing to do.
	Fix string `json:"fix,omitempty"`
}

// Because returns a verdict with that state.
func (s State) Because(reason, format string, args ...any) Verdict {
	return Verdict{State: s, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WithFix returns v with a fix.
func (v Verdict) WithFix(format string, args ...any) Verdict {
	v.Fix = fmt.Sprintf(format, args...)
	return v
}

// String returns the message and the fix.
func (v Verdict) String() string {
	if v.Fix == "" {
		return v.Message
	}
	return v.Message + ". Fix: " + v.Fix
}
