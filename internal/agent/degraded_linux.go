package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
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

	byPeer map[string][]failingNode
	readAt time.Time
}

const (
	maxFailingNodes = 50 // in one request
	maxFailingPages = 10
)

// failingNode is a node whose verdict on a peer is Broken.
type failingNode struct {
	name string
	health.Verdict
}

// refresh lists a bounded number of reports. It does not watch them, because during
// an outage every node's report is degraded.
func (d *degradedNodes) refresh(ctx context.Context) {
	if d.clock.Since(d.readAt) < 2*d.resyncPeriod() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reports, err := d.list(ctx)
	d.readAt = d.clock.Now()
	if err != nil {
		return
	}
	d.byPeer = map[string][]failingNode{}
	for _, report := range reports {
		if report.Name == d.self || d.nodes.get(report.Name) == nil {
			continue
		}
		for _, p := range report.Status.Peers {
			if p.Ready == metav1.ConditionFalse {
				d.byPeer[p.Name] = append(d.byPeer[p.Name], failingNode{report.Name, p.Verdict()})
			}
		}
	}
}

// list returns all degraded reports if they are few. Otherwise it returns the gateways', which know
// the cause best, and some for each set of failing peers, so that one peer's outage hides no other's.
func (d *degradedNodes) list(ctx context.Context) ([]api.NodeReport, error) {
	var page, gateways api.NodeReportList
	err := d.apiServer.List(ctx, &page, client.MatchingLabels{api.DegradedLabel: "true"}, client.Limit(maxFailingNodes))
	if err != nil || page.Continue == "" {
		return page.Items, err
	}
	reports := page.Items
	for pages := 1; page.Continue != "" && pages < maxFailingPages; pages++ {
		unseen, err := otherFailingPeers(reports)
		if err != nil {
			return nil, err
		}
		page = api.NodeReportList{}
		if err := d.apiServer.List(ctx, &page, client.MatchingLabelsSelector{Selector: unseen}, client.Limit(maxFailingNodes)); err != nil {
			return nil, err
		}
		reports = append(reports, page.Items...)
	}
	err = d.apiServer.List(ctx, &gateways, client.MatchingLabels{api.DegradedLabel: "true", api.GatewayLabel: "true"})
	return slices.Concat(gateways.Items, slices.DeleteFunc(reports, func(r api.NodeReport) bool { return r.Labels[api.GatewayLabel] == "true" })), err
}

// otherFailingPeers selects the reports whose set of failing peers none of these has.
func otherFailingPeers(reports []api.NodeReport) (labels.Selector, error) {
	seen := sets.New[string]()
	for _, report := range reports {
		seen.Insert(report.Labels[api.FailingPeersLabel])
	}
	return metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: api.FailingPeersLabel, Operator: metav1.LabelSelectorOpExists}, // agents of the first release do not set it
		{Key: api.FailingPeersLabel, Operator: metav1.LabelSelectorOpNotIn, Values: sets.List(seen)},
	}})
}

// ofWholeLink are the reasons that hold for every node if they hold for one.
var ofWholeLink = []string{
	health.ReasonNoGateway, health.ReasonGatewayDown, health.ReasonNoLink, health.ReasonProbeLost,
	health.ReasonKeyMismatch, health.ReasonPortClosed, health.ReasonWrongRemote, health.ReasonExposeOutside,
}

// clusterVerdict joins the verdict of the node that holds the Lease with those of the other
// nodes that fail. A fault of one node is Degraded, whether or not that node holds the Lease.
func clusterVerdict(self string, own health.Verdict, activeGateway string, failing []failingNode, nodes int) health.Verdict {
	if own.State == health.Broken {
		if i := slices.IndexFunc(failing, func(n failingNode) bool { return n.name == activeGateway }); i >= 0 && failing[i].Reason != "" {
			return failing[i].Verdict // it knows the cause best
		}
		everywhere := len(failing) >= min(nodes-1, maxFailingNodes-1)
		if everywhere || self == activeGateway || slices.Contains(ofWholeLink, own.Reason) {
			return own
		}
		failing = append([]failingNode{{self, own}}, failing...)
	} else if len(failing) == 0 || own.State == health.Unknown {
		return own
	}
	var names []string
	for _, n := range failing[:min(len(failing), 3)] {
		names = append(names, n.name)
	}
	first := failing[0].Verdict
	first.State, first.Reason = health.Degraded, cmp.Or(first.Reason, health.ReasonNodeCannotReach)
	first.Message = fmt.Sprintf("the peer is reached, but not on every node: not on %s; %s", strings.Join(names, ", "), first.Message)
	if own.State == health.Degraded && own.Reason != health.ReasonStandbyLost && own.Reason != health.ReasonFarSideFault {
		return own // such as a missing endpoint, which is why those nodes fail
	}
	return first
}

// statusVerdict returns a function that reads a Peer's verdict from the cache, once that is filled.
func statusVerdict(cache client.Reader, synced latch) func(peer string) health.Verdict {
	return func(peer string) health.Verdict {
		var p api.Peer
		if !synced.isSet() || cache.Get(context.Background(), client.ObjectKey{Name: peer}, &p) != nil {
			return health.Verdict{}
		}
		if ready := meta.FindStatusCondition(p.Status.Conditions, api.Ready); ready != nil && p.Status.ObservedGeneration == p.Generation {
			return api.VerdictOf(*ready)
		}
		return health.Verdict{}
	}
}
