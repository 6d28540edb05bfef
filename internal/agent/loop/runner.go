package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// Runner runs loops, each in a goroutine of its own.
type Runner struct {
	workers []*worker
	running sync.WaitGroup
}

// Start runs loops until ctx ends.
func Start(ctx context.Context, c clock.Clock, loops ...Loop) *Runner {
	r := &Runner{}
	for _, l := range loops {
		w := &worker{Loop: l, clock: c}
		r.workers = append(r.workers, w)
		r.running.Go(func() {
			err := w.run(ctx)
			if ctx.Err() == nil {
				w.fatal.Store(&err)
			}
		})
	}
	return r
}

// Wait returns when every loop has ended.
func (r *Runner) Wait() { r.running.Wait() }

// Check names each loop that is stuck or has died. A loop that waits to start, or
// whose passes fail and are retried, is healthy: a restart would not help it.
func (r *Runner) Check() error {
	var errs []error
	for _, w := range r.workers {
		errs = append(errs, w.check())
	}
	return errors.Join(errs...)
}

// worker is one running loop.
type worker struct {
	Loop
	clock clock.Clock

	busySince atomic.Pointer[time.Time] // nil while the loop waits
	fatal     atomic.Pointer[error]     // why the loop has died

	due       time.Time     // of the next pass, but for notBefore
	notBefore time.Time     // the end of MinInterval or StartDelay
	backoff   time.Duration // the last wait after a failure; zero after a success
}

func (w *worker) check() error {
	if err := w.fatal.Load(); err != nil {
		return fmt.Errorf("the %s loop has died: %w", w.Name, *err)
	}
	since := w.busySince.Load()
	if since != nil && w.clock.Since(*since) > cmp.Or(w.StuckAfter, DefaultStuckAfter) {
		return fmt.Errorf("the %s loop has been in one pass since %s", w.Name, since.Format(time.RFC3339))
	}
	return nil
}

// run returns when ctx ends, or with the fatal error of a pass.
func (w *worker) run(ctx context.Context) error {
	if w.Ready != nil {
		select {
		case <-w.Ready:
		case <-ctx.Done():
		}
	}
	w.notBefore = w.clock.Now().Add(w.StartDelay)
	for ctx.Err() == nil {
		w.handleTriggers(ctx)
		wait := w.untilPass()
		if wait > 0 {
			w.sleep(ctx, wait)
			continue
		}
		var err error
		w.busy(func() { err = w.Pass(ctx) })
		if errors.As(err, new(fatalError)) {
			return err
		}
		w.schedule(err)
	}
	return ctx.Err()
}

func (w *worker) busy(work func()) {
	w.busySince.Store(new(w.clock.Now()))
	work()
	w.busySince.Store(nil)
}

func (w *worker) untilPass() time.Duration {
	now := w.clock.Now()
	return max(w.due.Sub(now), w.notBefore.Sub(now))
}

// handleTriggers brings the next pass forward for each trigger that asks for one.
func (w *worker) handleTriggers(ctx context.Context) {
	for _, t := range w.Triggers {
		if !t.Signal.take() {
			continue
		}
		wantsPass := true
		if t.Handle != nil {
			w.busy(func() { wantsPass = t.Handle(ctx) })
		}
		due := w.clock.Now().Add(t.Delay)
		if wantsPass && due.Before(w.due) {
			w.due = due
		}
	}
}

// schedule sets the time of the pass after one that has returned err.
func (w *worker) schedule(err error) {
	if err == nil {
		w.backoff = 0
	} else {
		w.backoff = w.Backoff.after(w.backoff)
	}
	wait := Never
	switch {
	case w.backoff > 0:
		wait = w.backoff
	case w.Resync != nil:
		wait = w.Resync()
	}
	now := w.clock.Now()
	w.due, w.notBefore = now.Add(wait), now.Add(w.MinInterval)
}

// sleep returns after d, or sooner if ctx ends or a signal is raised. It leaves the
// signal raised, for handleTriggers to take in order.
func (w *worker) sleep(ctx context.Context, d time.Duration) {
	timer := w.clock.NewTimer(d)
	defer timer.Stop()
	var cases []reflect.SelectCase
	for _, t := range w.Triggers {
		cases = append(cases, receive(t.Signal))
	}
	chosen, _, _ := reflect.Select(append(cases, receive(timer.C()), receive(ctx.Done())))
	if chosen < len(w.Triggers) {
		w.Triggers[chosen].Signal.Raise()
	}
}

func receive(channel any) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)}
}
