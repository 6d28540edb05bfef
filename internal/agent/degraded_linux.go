package agent

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

// degradedNodes lists the other nodes that report that they cannot reach a peer, so
// that a Peer's status shows more than the leader's own view.
type degradedNodes struct {
	self         string
	clock        clock.PassiveClock
	apiServer    client.Reader
	nodes        *nodeCache
	resyncPeriod func() time.Duration

	byPeer map[string][]string // a few nodes for each
	readAt time.Time
}

// refresh lists a bounded number of reports. It does not watch them, because during
// an outage every node's report is degraded.
func (d *degradedNodes) refresh(ctx context.Context) {
	if d.clock.Since(d.readAt) < 2*d.resyncPeriod() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var list api.NodeReportList
	err := d.apiServer.List(ctx, &list, client.MatchingLabels{api.DegradedLabel: "true"}, client.Limit(50))
	d.readAt = d.clock.Now()
	if err != nil {
		return
	}
	d.byPeer = map[string][]string{}
	for _, report := range list.Items {
		if report.Name == d.self || d.nodes.get(report.Name) == nil {
			continue
		}
		for _, p := range report.Status.Peers {
			if p.Ready == metav1.ConditionFalse && len(d.byPeer[p.Name]) < 3 {
				d.byPeer[p.Name] = append(d.byPeer[p.Name], report.Name)
			}
		}
	}
}
