package agent

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

const (
	// successorWait is longer than a candidate's pause between two looks at the Lease. With
	// the writes, it must fit in the pod's grace period of 10 s.
	successorWait = 6 * time.Second
	resignTimeout = 9 * time.Second
)

// resignation keeps the last agent that stops from leaving the Peers Ready for good.
type resignation struct {
	node         string
	client       client.Client
	apiServer    client.Reader
	hasSuccessor func(context.Context) bool
	clusterSize  func() int
	failures     errorLog
}

// run is called when the agent stops while it holds the Lease, which it has given up.
func (r *resignation) run() {
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	var peers api.PeerList
	if err := r.apiServer.List(ctx, &peers); err != nil || len(peers.Items) == 0 {
		return
	}
	for deadline := time.Now().Add(successorWait); r.clusterSize() > 1 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if r.hasSuccessor(ctx) {
			return
		}
	}
	stopped := api.ReadyCondition(health.Unknown.Because(health.ReasonNoAgent, "the last agent, on the node %s, has stopped, so nothing probes the peer or keeps this status", r.node).
		WithFix("kubectl get daemonset --all-namespaces --selector app.kubernetes.io/name=causeway-agent"))
	var err error
	for _, p := range peers.Items { // a successor that comes late wins by the resource version
		stopped.ObservedGeneration = p.Status.ObservedGeneration
		if p.Status.Accepted != nil && meta.SetStatusCondition(&p.Status.Conditions, stopped) {
			err = errors.Join(err, r.client.Status().Update(ctx, &p))
		}
	}
	r.failures.record(err)
}
