package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

// fixture runs one loop on a fake clock, and records in which second each call came.
type fixture struct {
	*Runner
	t      *testing.T
	clock  *clocktesting.FakeClock
	start  time.Time
	calls  []string
	result error // of each pass
}

// withFixture runs test in a bubble, where synctest.Wait returns once the loop is idle.
func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		test(&fixture{t: t, clock: clocktesting.NewFakeClock(start), start: start})
	})
}

func (f *fixture) record(what string) {
	f.calls = append(f.calls, fmt.Sprintf("%s@%d", what, f.clock.Since(f.start)/time.Second))
}

func (f *fixture) run(l Loop) {
	if l.Pass == nil {
		l.Pass = func(context.Context) error {
			f.record("pass")
			return f.result
		}
	}
	l.Name = "test"
	f.Runner = Start(f.t.Context(), f.clock, l)
	f.t.Cleanup(f.Wait)
	synctest.Wait()
}

func (f *fixture) handler(name string, wantsPass bool) func(context.Context) bool {
	return func(context.Context) bool {
		f.record(name)
		return wantsPass
	}
}

func (f *fixture) advance(seconds int) {
	for range seconds {
		f.clock.Step(time.Second)
		synctest.Wait()
	}
}

func raise(s Signal) {
	s.Raise()
	synctest.Wait()
}

func (f *fixture) expect(want string) {
	f.t.Helper()
	if got := strings.Join(f.calls, " "); got != want {
		f.t.Errorf("the calls were %q, want %q", got, want)
	}
}

// expectCheck wants Check to pass if text is empty, and otherwise to fail with it.
func (f *fixture) expectCheck(text string) {
	f.t.Helper()
	err := f.Check()
	if (err == nil) != (text == "") || !strings.Contains(fmt.Sprint(err), text) {
		f.t.Errorf("Check returned %v, want %q", err, text)
	}
}

func TestResyncCountsFromTheLastPass(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake := NewSignal()
		f.run(Loop{Resync: Every(10 * time.Second), Triggers: []Trigger{{Signal: wake}}})
		f.advance(13)
		raise(wake)
		f.advance(12)
		f.expect("pass@0 pass@10 pass@13 pass@23")
	})
}

func TestMinIntervalMergesWakeUps(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake := NewSignal()
		f.run(Loop{MinInterval: 5 * time.Second, Triggers: []Trigger{{Signal: wake}}})
		for range 3 {
			raise(wake)
			f.advance(1)
		}
		f.advance(60)
		f.expect("pass@0 pass@5")
	})
}

func TestSteadySignalsDoNotPutOffADelayedPass(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake := NewSignal()
		f.run(Loop{Triggers: []Trigger{{Signal: wake, Delay: 3 * time.Second}}})
		for range 7 {
			raise(wake)
			f.advance(1)
		}
		f.expect("pass@0 pass@3 pass@6")
	})
}

func TestSignalDuringAPassIsNotLost(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake, finish := NewSignal(), make(chan struct{})
		f.run(Loop{Triggers: []Trigger{{Signal: wake}}, Pass: func(context.Context) error {
			f.record("pass")
			<-finish
			return nil
		}})
		raise(wake)
		f.advance(2)
		close(finish)
		synctest.Wait()
		f.expect("pass@0 pass@2")
	})
}

func TestBackoffDoublesAndStartsAnewAfterASuccess(t *testing.T) {
	withFixture(t, func(f *fixture) {
		failure := errors.New("refused")
		f.result = failure
		f.run(Loop{Resync: Every(3 * time.Second), Backoff: Backoff{time.Second, 5 * time.Second}})
		f.advance(13)
		f.expectCheck("")
		f.result = nil
		f.advance(5)
		f.result = failure
		f.advance(4)
		f.expect("pass@0 pass@1 pass@3 pass@7 pass@12 pass@17 pass@20 pass@21")
	})
}

func TestFailureWithNoBackoffIsRetriedAtTheResync(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.result = errors.New("refused")
		f.run(Loop{Resync: Every(2 * time.Second)})
		f.advance(5)
		f.expect("pass@0 pass@2 pass@4")
	})
}

func TestHandlerWaitsForNeitherMinIntervalNorBackoff(t *testing.T) {
	withFixture(t, func(f *fixture) {
		moved := NewSignal()
		f.result = errors.New("refused")
		f.run(Loop{
			MinInterval: 10 * time.Second, Backoff: Backoff{time.Hour, time.Hour},
			Triggers: []Trigger{{Signal: moved, Handle: f.handler("move", true)}},
		})
		raise(moved)
		f.advance(1)
		raise(moved)
		f.advance(60)
		f.expect("pass@0 move@0 move@1 pass@10")
	})
}

func TestHandlerThatWantsNoPassLeavesTheResyncAlone(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake := NewSignal()
		f.run(Loop{Resync: Every(5 * time.Second), Triggers: []Trigger{{Signal: wake, Handle: f.handler("read", false)}}})
		f.advance(4)
		raise(wake)
		f.advance(2)
		f.expect("pass@0 read@4 pass@5")
	})
}

func TestLoopWaitsUntilReadyAndThenHandlesTriggersInOrder(t *testing.T) {
	withFixture(t, func(f *fixture) {
		ready, first, second := make(chan struct{}), NewSignal(), NewSignal()
		f.run(Loop{Ready: ready, StartDelay: 2 * time.Second, Triggers: []Trigger{
			{Signal: first, Handle: f.handler("first", true)}, {Signal: second, Handle: f.handler("second", true)},
		}})
		raise(second)
		raise(first)
		f.advance(1000)
		f.expectCheck("")
		close(ready)
		synctest.Wait()
		f.advance(1000)
		f.expectCheck("")
		f.expect("first@1000 second@1000 pass@1002")
	})
}

func TestCheckFailsWhileAPassOrAHandlerIsStuck(t *testing.T) {
	withFixture(t, func(f *fixture) {
		wake, finish := NewSignal(), make(chan struct{})
		f.run(Loop{
			StuckAfter: 10 * time.Second,
			Pass:       func(context.Context) error { <-finish; return nil },
			Triggers:   []Trigger{{Signal: wake, Handle: func(context.Context) bool { <-finish; return false }}},
		})
		for range 2 { // first the pass, then the handler
			f.advance(10)
			f.expectCheck("")
			f.advance(1)
			f.expectCheck("the test loop has been in one pass since")
			finish <- struct{}{}
			synctest.Wait()
			f.expectCheck("")
			raise(wake)
		}
		close(finish)
	})
}

func TestFatalErrorEndsTheLoopAndFailsCheck(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.result = fmt.Errorf("read: %w", Fatal(errors.New("the socket is closed")))
		f.run(Loop{Resync: Every(time.Second)})
		f.advance(5)
		f.expect("pass@0")
		f.expectCheck("the test loop has died: read: the socket is closed")
	})
}
