package trace

import (
	"cmp"
	"fmt"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel/probe"
)

// gauge is a ping that draws an answer from the far side, and so can measure the path.
type gauge struct {
	from sender
	echo probe.Echo
	// byError says that the answer is an ICMP error. That is small, so it tests the way
	// out only, and the far side sends about one a second.
	byError bool
}

// findGauge prefers the attempt's own way. A Service, a port-only expose or a network policy
// lets no ping through, and then another sender or the endpoint's probe address stands in.
func (t *tracer) findGauge(a attempt) (gauge, bool) {
	if a.ping.Outcome == probe.Answered {
		return gauge{from: a.from}, true
	}
	if addr, found := t.answeringProbeAddress(t.prober); found {
		return gauge{from: t.prober(addr), echo: probe.Echo{To: addr}}, true
	}
	if ttl, found := t.firstFarHop(); found {
		return gauge{from: t.prober(t.to), echo: probe.Echo{TTL: ttl}, byError: true}, true
	}
	return gauge{}, false
}

// measure finds the largest packet that passes, and gives the verdict on an address that answers.
func (t *tracer) measure(a attempt) {
	success := fmt.Sprintf("%s took a connection", t.target())
	g, found := t.findGauge(a)
	if !found {
		t.step("mtu", "not measured, since nothing at the far side answers a ping")
		t.conclude(Healthy, "%s. Large packets are not tested and may still be lost, since nothing at the far side answers a ping: "+
			"give the peer's endpoint a probe address that does", success)
		return
	}
	limit := min(t.before.MTU, cmp.Or(g.from.mtu, t.before.MTU))
	fits, reported := t.largest(g, limit)
	passed := fmt.Sprintf("a probe of %d bytes came back through the translation", fits)
	if g.byError {
		passed = fmt.Sprintf("a probe of %d bytes reached the far side; large packets are not tested on the way back", fits)
		t.step("mtu", "packets of up to %d bytes reach the far side; the plan has %d", fits, t.before.MTU)
	} else {
		t.step("mtu", "packets of up to %d bytes come back from %s; the plan has %d", fits, cmp.Or(g.echo.To, t.to), t.before.MTU)
	}
	if t.Port != 0 {
		passed = success + ", and " + passed
	}
	switch {
	case fits >= limit:
		t.conclude(Healthy, "%s", passed)
	case fits == reported:
		t.conclude(Healthy, "%s. The path carries no more, and says so, which path MTU discovery handles", passed)
	default:
		t.conclude(SmallMTU, "the path carries only %d bytes: set the peer's mtu to that on both sides, or raise the underlay's MTU", fits)
	}
}

// largest bisects for the largest size up to limit that passes. It also returns the last MTU
// that a router reported, or 0.
func (t *tracer) largest(g gauge, limit int) (fits, reported int) {
	fits, fails := 64, limit+1
	g.echo.Wait = t.Wait
	for size := limit; fails-fits > 1; {
		g.echo.Size = size
		switch r := t.ping(g.from, g.echo); {
		case r.Outcome == probe.TooBig && r.MTU > fits && r.MTU < size:
			reported, fails, size = r.MTU, r.MTU+1, r.MTU
			continue
		case r.Outcome == probe.Answered, g.byError && r.Outcome != probe.TooBig && t.isFar(r.From):
			fits = size
		default:
			fails = size
		}
		size = (fits + fails) / 2
		if !g.byError { // the path has answered, so a shorter wait is enough
			g.echo.Wait = max(g.echo.Wait/2, min(g.echo.Wait, 250*time.Millisecond))
		}
	}
	return fits, reported
}
