// Package loop runs the agent's loops. It decides when each makes a pass, and
// reports those that are stuck or have died.
package loop

import (
	"context"
	"math"
	"time"
)

// Never is a duration that does not end, for Loop.Resync and Loop.StuckAfter.
const Never = time.Duration(math.MaxInt64)

// DefaultStuckAfter is far longer than any wait for a lock, a program or a request.
const DefaultStuckAfter = 5 * time.Minute

// Loop describes recurring work. All of its functions are called from one goroutine,
// so they can share state without a lock.
type Loop struct {
	Name string
	// Pass does the work once. An error asks for a retry, unless it is from Fatal.
	// The runner does not log it.
	Pass func(context.Context) error

	// The first pass comes StartDelay after Ready is closed. A nil Ready counts as closed.
	Ready      <-chan struct{}
	StartDelay time.Duration

	// Triggers ask for passes. Those that are raised together are handled in this order.
	Triggers []Trigger
	// Resync returns the time from the end of a pass to the next one that no trigger
	// has asked for. Nil means Never.
	Resync func() time.Duration
	// Backoff takes the place of Resync after a pass has failed, unless it is zero.
	// It does not delay a pass that a trigger asks for.
	Backoff Backoff
	// MinInterval is the least time from the end of one pass to the start of the next.
	MinInterval time.Duration

	// StuckAfter is how long one call of Pass or Handle may take before the loop counts
	// as stuck. Zero means DefaultStuckAfter.
	StuckAfter time.Duration
}

// Trigger says what a loop does when a signal is raised.
type Trigger struct {
	Signal Signal
	// Handle, if set, is called as soon as no pass is running: it waits for neither
	// MinInterval nor Backoff. It reports whether a pass must follow.
	Handle func(context.Context) bool
	// Delay is the longest that the pass is put off, so that it covers a burst of
	// signals. Later signals do not put it off further.
	Delay time.Duration
}

// Backoff is a wait that starts at First, and doubles up to Max with each failure in a row.
type Backoff struct{ First, Max time.Duration }

// after returns the wait that follows the previous one, which is zero after a success.
func (b Backoff) after(previous time.Duration) time.Duration {
	return min(max(2*previous, b.First), b.Max)
}

// Every returns a Resync with a fixed period.
func Every(period time.Duration) func() time.Duration {
	return func() time.Duration { return period }
}

// Fatal marks an error that no retry can clear. The loop ends, and Runner.Check fails.
func Fatal(err error) error { return fatalError{err} }

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }
