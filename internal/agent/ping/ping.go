// Package ping tells which addresses answer, by steady ICMP echoes.
//
// The far kernel answers them, so a program that is stopped or slow there is not
// taken for a dead machine. Loss is counted in echoes and not in time, and
// replies are read before each count, so neither is a pause of this program.
package ping

import (
	"net/netip"
	"time"
)

// Tick is the time between two calls of Prober.Tick.
const Tick = 100 * time.Millisecond

// State is what is known of a target.
type State uint8

// The states.
const (
	Unknown State = iota // it is not watched, or only just
	Up                   // it answers
	Suspect              // it answered until a moment ago
	Down                 // it does not answer
)

// The numbers of echoes in a row whose loss changes the state.
const (
	suspectAfter = 2
	downAfter    = 4
)

// Target is an address to watch. With a zero From the kernel chooses the source.
type Target struct{ To, From netip.Addr }

// record follows one target. Echoes are numbered from 1.
type record struct {
	every, wait    int // in ticks
	sent, answered uint32
	lag            uint32 // how many echoes a slow path has in flight
	state          State
}

// reply notes the answer to echo number n.
func (r *record) reply(n uint32) {
	if ahead := n - r.answered; ahead > 0 && ahead <= r.sent-r.answered {
		r.answered, r.lag, r.state = n, min(r.sent-n, 20), Up
	}
}

// tick judges the echoes sent so far, and reports whether another is due.
func (r *record) tick() bool {
	lost := int(r.sent-r.answered) - int(r.lag)
	// A doubt is settled soon, however rarely the target is probed otherwise.
	if r.wait--; r.state != Down && (lost > 0 || r.state == Unknown) {
		r.wait = min(r.wait, 4)
	}
	if r.wait > 0 {
		return false
	}
	switch {
	case lost >= downAfter:
		r.state = Down
	case lost >= suspectAfter && r.state == Up:
		r.state = Suspect
	}
	r.wait = r.every
	r.sent++
	return true
}
