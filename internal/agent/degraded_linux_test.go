package agent

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/loop"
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

// pagedReports lists as the API server does: by name, and no more than the limit.
type pagedReports struct {
	client.Reader
	reports  []api.NodeReport
	requests int
}

func (p *pagedReports) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	p.requests++
	list, o := into.(*api.NodeReportList), (&client.ListOptions{}).ApplyOptions(options)
	selector, err := labels.Parse(o.LabelSelector.String())
	if err != nil {
		return err
	}
	for _, report := range p.reports {
		if !selector.Matches(labels.Set(report.Labels)) {
			continue
		}
		if o.Limit > 0 && len(list.Items) == int(o.Limit) {
			list.Continue = "more"
			break
		}
		list.Items = append(list.Items, report)
	}
	return nil
}

func TestOnePeersOutageHidesNoFaultOfAnother(t *testing.T) {
	const nodes, gateway, cutOffFromBoth = 300, 250, 280
	server, cache := &pagedReports{}, newNodeCache(Options{}, loop.NewSignal(), loop.NewSignal())
	for i := range nodes {
		name := fmt.Sprintf("node-%03d", i)
		cache.set(name, testNode(name, "", "192.0.2.1"))
		draft := &reportDraft{isGateway: i == gateway}
		draft.status.Peers = []api.PeerReport{{Name: "dead", Ready: metav1.ConditionFalse}, {Name: "other", Ready: metav1.ConditionTrue}}
		if i == cutOffFromBoth {
			draft.status.Peers[1].Ready = metav1.ConditionFalse
		}
		report := (&reportWriter{nodeName: name}).updated(&api.NodeReport{}, draft)
		if i%2 == 1 { // an agent of the first release
			delete(report.Labels, api.FailingPeersLabel)
		}
		server.reports = append(server.reports, *report)
	}
	d := &degradedNodes{clock: clock.RealClock{}, apiServer: server, nodes: cache, resyncPeriod: func() time.Duration { return 0 }}
	d.refresh(t.Context())
	if other := d.byPeer["other"]; len(other) != 1 || other[0].name != fmt.Sprint("node-", cutOffFromBoth) {
		t.Errorf("the nodes that fail for the other peer are %v", other)
	}
	if dead := d.byPeer["dead"]; len(dead) != maxFailingNodes+2 || dead[0].name != fmt.Sprint("node-", gateway) || server.requests != 3 {
		t.Errorf("%d requests found %d nodes that fail for the dead peer, first %s", server.requests, len(dead), dead[0].name)
	}
}
