package agent

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

// degradedNodes lists the other nodes that report that they cannot reach a peer, so
// that a Peer's status shows more than the leader's own view.
type degradedNodes struct {
	nodes map[string][]string // a few for each peer
	read  time.Time
}

// refresh lists a bounded number of reports. It does not watch them, because during
// an outage every node's report is degraded.
func (d *degradedNodes) refresh(ctx context.Context, a *agent, peers int) {
	if peers == 0 || time.Since(d.read) < 2*a.resyncPeriod() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var list api.NodeReportList
	err := a.reader.List(ctx, &list, client.MatchingLabels{api.DegradedLabel: "true"}, client.Limit(50))
	if d.read = time.Now(); err != nil {
		return
	}
	d.nodes = map[string][]string{}
	for _, report := range list.Items {
		for _, p := range report.Status.Peers {
			if p.Ready == metav1.ConditionFalse && report.Name != a.NodeName && len(d.nodes[p.Name]) < 3 && a.nodes.get(report.Name) != nil {
				d.nodes[p.Name] = append(d.nodes[p.Name], report.Name)
			}
		}
	}
}
