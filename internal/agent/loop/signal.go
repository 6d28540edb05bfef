package loop

// Signal wakes one loop. Several raises that the loop has not yet seen count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// take reports whether the signal was raised, and lowers it.
func (s Signal) take() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}
