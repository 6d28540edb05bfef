package agent

import (
	"fmt"
	"testing"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

func TestTheStatusDoesNotDependOnWhichNodeLeads(t *testing.T) {
	well, firewall := health.Healthy.Because("ProbeAnswered", "it answers"), health.Broken.Because("FirewallDrops", "a rule: drop").WithFix("delete it")
	cutOff, lost := health.Broken.Because("NodeCannotReach", "silence"), health.Broken.Because("ProbeLost", "silence")
	for _, c := range []struct {
		name  string
		nodes map[string]health.Verdict
		want  string
	}{
		{"all are well", map[string]health.Verdict{"active": well, "standby": well, "worker": well}, "healthy ProbeAnswered"},
		{"a worker's firewall", map[string]health.Verdict{"active": well, "standby": well, "worker": firewall}, "degraded FirewallDrops delete it"},
		{"the active gateway's firewall", map[string]health.Verdict{"active": firewall, "standby": cutOff, "worker": cutOff}, "broken FirewallDrops delete it"},
		{"a dead link", map[string]health.Verdict{"active": lost, "standby": lost, "worker": lost}, "broken ProbeLost"},
	} {
		for leader, own := range c.nodes {
			var failing []failingNode
			for name, v := range c.nodes {
				if name != leader && v.State == health.Broken {
					failing = append(failing, failingNode{name, v})
				}
			}
			v := api.VerdictOf(api.ReadyCondition(clusterVerdict(leader, own, "active", failing, len(c.nodes))))
			if got := fmt.Sprint(v.State, " ", v.Reason, " ", v.Fix); got != c.want && got != c.want+" " {
				t.Errorf("%s, as %s writes it: got %s, want %s", c.name, leader, got, c.want)
			}
		}
	}
}
