package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/conntrack"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
)

// twice repeats a probe that nothing answers, since a first packet may be lost to a
// handshake or to ARP. It keeps an error for Run to return.
func (t *tracer) twice(send func() (probe.Result, error)) probe.Result {
	r, err := send()
	if err == nil && r.Outcome == probe.Silence {
		r, err = send()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = cmp.Or(t.err, err)
	return r
}

// ping fills in the traced address and the request's wait, if e lacks them.
func (t *tracer) ping(from sender, e probe.Echo) probe.Result {
	e.NetNS, e.To, e.Wait = from.netNS, cmp.Or(e.To, t.to), cmp.Or(e.Wait, t.Wait)
	return t.twice(e.Send)
}

func (t *tracer) dial(from sender, to netip.AddrPort) probe.Result {
	return t.twice(probe.Dial{NetNS: from.netNS, To: to, Wait: t.Wait}.Try)
}

// inParallel returns f's result for each of items, so that their waits overlap.
func inParallel[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = f(item) })
	}
	wg.Wait()
	return results
}

// attempt is what became of one sender's ping and TCP connection.
type attempt struct {
	from      sender
	ping, tcp probe.Result
}

// target is where TCP goes. Without a port it is one that no pod uses, so that a reset comes back.
func (t *tracer) target() netip.AddrPort {
	return netip.AddrPortFrom(t.To, cmp.Or(t.Port, kernel.ProbePort))
}

func (t *tracer) try(from sender) attempt {
	a := attempt{from: from}
	var wg sync.WaitGroup
	wg.Go(func() { a.ping = t.ping(from, probe.Echo{}) })
	a.tcp = t.dial(from, t.target())
	wg.Wait()
	return a
}

// connection returns conntrack's entry for a dial of the target. The kernel keeps one
// only once the first packet has passed every hook, so a packet without one never left.
// A reset removes the entry.
func (t *tracer) connection(from sender, dialed probe.Result) (conntrack.Entry, bool) {
	entries, _ := conntrack.List(func(e conntrack.Entry) bool { // unreadable, it shows nothing
		source := e.Original.Src
		return e.Original.Dst == t.target() && source.Port() == dialed.Port && (!from.addr.IsValid() || source.Addr() == from.addr)
	})
	if len(entries) == 0 {
		return conntrack.Entry{}, false
	}
	return entries[0], true
}

// describe words a probe's result for a step.
func (t *tracer) describe(r probe.Result) string {
	by := r.From.String()
	if !t.isFar(r.From) {
		by += " on our side"
	}
	switch r.Outcome {
	case probe.Answered:
		return fmt.Sprintf("%s answered in %s", r.From, r.Took.Round(time.Microsecond))
	case probe.Refused:
		return "reset, so nothing listens"
	case probe.Prohibited:
		return "refused as prohibited, by " + by
	case probe.Rejected:
		return "port unreachable, says " + by
	case probe.Unreachable, probe.Expired:
		if r.From.IsValid() {
			return "unreachable, says " + by
		}
		return "unreachable"
	case probe.Unsent:
		return "could not be sent"
	}
	return "no answer"
}
