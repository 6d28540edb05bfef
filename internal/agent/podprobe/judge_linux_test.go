package podprobe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
)

func TestVerdictOfACase(t *testing.T) {
	firewall := func(string) (health.Verdict, bool) { return health.Broken.Because("FirewallDrops", "it drops"), true }
	noTCP := func(c *Case, outcome probe.Outcome) { c.TCP, c.NodeTCP, c.Greeted = outcome, outcome, false }
	for _, row := range []struct {
		name   string
		change func(*Case)
		want   string
	}{
		{"all passes", func(*Case) {}, "healthy ProbeAnswered"},
		{"a stopped agent resets", func(c *Case) { noTCP(c, probe.Refused) }, "healthy ProbeAnswered in part"},
		{"a route peer", func(c *Case) { noTCP(c, probe.Silence); c.PingOnly = true }, "healthy ProbeAnswered in part"},
		{"large pings are filtered", func(c *Case) { c.Largest = 128 }, "healthy ProbeAnswered in part"},
		{"TCP has always been rejected", func(c *Case) { noTCP(c, probe.Rejected); c.Responded = false }, "degraded TCPLost"},
		{"a connection carries nothing", func(c *Case) { c.Greeted, c.Mute = false, true }, "degraded TCPLost"},
		{"only the node's pings are prohibited", func(c *Case) { c.Ping.Outcome, c.Prohibited, c.LocalCause = probe.Silence, true, firewall }, "broken FirewallDrops"},
		{"TCP has never passed", func(c *Case) { noTCP(c, probe.Silence); c.Responded = false }, "degraded TCPLost"},
		{"the far node has begun to reject", func(c *Case) { noTCP(c, probe.Unreachable) }, "broken TCPLost"},
		{"large TCP stalls", func(c *Case) { c.Stalled = true }, "broken TCPLost"},
		{"a black hole", func(c *Case) { c.Stalled, c.Largest = true, 1300 }, "broken MTUBlackHole"},
		{"a black hole that TCP avoids", func(c *Case) { c.Largest = 1300 }, "degraded MTUBlackHole"},
		{"pings are prohibited", func(c *Case) { c.Ping.Outcome, c.Prohibited = probe.Silence, true }, "degraded ProbeRefused"},
		{"nothing comes back", func(c *Case) { c.Ping.Outcome = probe.Silence }, "broken ProbeLost"},
		{"only the node gets through", func(c *Case) { c.Ping.Outcome, c.NodePing = probe.Silence, probe.Answered }, "broken PodPathBlocked"},
		{"its firewall is why", func(c *Case) { c.Ping.Outcome, c.NodePing, c.LocalCause = probe.Silence, probe.Answered, firewall }, "broken FirewallDrops"},
		{"a probe pod that has never worked", func(c *Case) {
			c.Ping.Outcome, c.NodePing, c.LocalCause, c.PodProven = probe.Silence, probe.Answered, firewall, false
		}, "unknown PodPathBlocked"},
	} {
		c := Case{
			Target: Target{MTU: 1450}, Observation: Observation{Ping: probe.Result{Outcome: probe.Answered}, TCP: probe.Answered, Greeted: true},
			Responded: true, PodProven: true, LocalCause: func(string) (health.Verdict, bool) { return health.Verdict{}, false },
		}
		row.change(&c)
		v := c.Verdict()
		got := fmt.Sprint(v.State, " ", v.Reason)
		if v.Untested != "" {
			got += " in part"
		}
		if got != row.want || strings.Contains(v.String(), "%!") {
			t.Errorf("%s: got %s, want %s: %s", row.name, got, row.want, v)
		}
	}
}
