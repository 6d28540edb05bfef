// Package ping finds out which addresses are up, by sending them ICMP echo requests.
//
// The remote kernel replies, so a stopped or slow program there does not make its
// machine look dead. A pause of this program does not either: loss is counted in
// echoes rather than in time, and pending replies are read before each count.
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
	Unknown State = iota // it is not watched, or its first echoes are in flight
	Up                   // it answers
	Suspect              // it has missed a few echoes, but too few to be down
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

// tick updates the state from the echoes sent so far, and reports whether another is due.
func (r *record) tick() bool {
	lost := int(r.sent-r.answered) - int(r.lag)
	// A new target, or one that has missed an echo, is probed again soon whatever its interval.
	r.wait--
	if r.state != Down && (lost > 0 || r.state == Unknown) {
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
