package ping

import "testing"

// path runs a record for some ticks, and returns the states that it was in. Each
// echo comes back after delay ticks, or never if that is negative.
func path(r *record, ticks, delay int) (seen map[State]bool, sent int) {
	seen = map[State]bool{}
	arrives := map[int]uint32{}
	for tick := range ticks {
		if n, ok := arrives[tick]; ok {
			r.reply(n)
		}
		if r.tick() {
			sent++
			if delay >= 0 {
				arrives[tick+1+delay] = r.sent
			}
		}
		seen[r.state] = true
	}
	if n, ok := arrives[ticks]; ok {
		r.reply(n)
	}
	return seen, sent
}

func TestTargetIsDownAfterFourLostEchoes(t *testing.T) {
	r := &record{every: 1, sent: 1<<32 - 8, answered: 1<<32 - 8} // the numbers wrap on the way
	path(r, 6, 0)
	for i, want := range []State{Up, Up, Suspect, Suspect, Down, Down} {
		r.tick()
		if r.state != want {
			t.Fatalf("after %d lost echoes the state is %d, want %d", i, r.state, want)
		}
	}
	path(r, 1, 0)
	if r.state != Up {
		t.Errorf("after a reply the state is %d", r.state)
	}
}

func TestSlowPathIsNotTakenForLoss(t *testing.T) {
	r := &record{every: 1}
	if seen, _ := path(r, 100, 3); seen[Down] || seen[Suspect] || r.state != Up {
		t.Errorf("went through %v to %d", seen, r.state)
	}
}

func TestLossSpeedsUpRareProbes(t *testing.T) {
	r := &record{every: 1000}
	if _, sent := path(r, 2000, 0); sent != 2 {
		t.Errorf("sent %d echoes to a target that answers, want 2", sent)
	}
	path(r, 30, -1)
	if r.state != Down {
		t.Errorf("3 s after a lost echo the state is %d", r.state)
	}
}

func TestOldOrUnsentEchoesProveNothing(t *testing.T) {
	r := &record{every: 1}
	path(r, 5, 0)
	path(r, 10, -1)
	for _, n := range []uint32{3, 5, 100} {
		r.reply(n)
		if r.state != Down {
			t.Fatalf("a reply to echo %d of %d gives the state %d", n, r.sent, r.state)
		}
	}
}
