package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/causeway-cni/causeway/internal/agent/loop"
)

const (
	leaseDuration    = 10 * time.Second
	campaignDuration = 2 * leaseDuration // long enough to see that a lease has expired
	maxCandidates    = 20                // about how many nodes campaign at a time
)

// election campaigns for the Lease, whose holder writes the cluster-wide statuses.
// Losing the Lease stops nothing else.
type election struct {
	lock        resourcelock.Interface
	clusterSize func() int
	elected     []loop.Signal // raised when a term begins
	resign      func()        // called if the agent stops during a term

	mu   sync.Mutex
	term context.Context // the latest, which may have ended
}

func newLeaseLock(config *rest.Config, o Options) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	config.Timeout = leaseDuration / 3
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: component}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: o.NodeName},
	}, nil
}

// loop has the nodes of a large cluster take turns to campaign, so that their polling
// of the Lease does not grow with their number. A pass lasts as long as this node
// campaigns or leads, so no length makes it stuck: another node takes a Lease that expires.
func (e *election) loop() loop.Loop {
	pause := func() time.Duration {
		return rand.N(time.Second + time.Duration(e.clusterSize()/maxCandidates)*2*campaignDuration)
	}
	return loop.Loop{Name: "election", Pass: e.campaign, Resync: pause, StuckAfter: loop.Never}
}

func (e *election) campaign(agent context.Context) error {
	ctx, cancel := context.WithCancel(agent)
	defer cancel()
	var led atomic.Bool
	giveUp := time.AfterFunc(campaignDuration, cancel)
	if e.clusterSize() < maxCandidates {
		giveUp.Stop()
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: leaseDuration * 7 / 10, RetryPeriod: leaseDuration / 5, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				giveUp.Stop()
				led.Store(true)
				e.begin(term)
			},
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return loop.Fatal(err)
	}
	elector.Run(ctx)
	if led.Load() && agent.Err() != nil && !errors.Is(context.Cause(agent), errCIDRsChanged) {
		e.resign()
	}
	return nil
}

// hasSuccessor reports whether another node holds the Lease.
func (e *election) hasSuccessor(ctx context.Context) bool {
	record, _, err := e.lock.Get(ctx)
	return err == nil && record.HolderIdentity != "" && record.HolderIdentity != e.lock.Identity()
}

func (e *election) begin(term context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if term.Err() != nil { // a later term may have begun already
		return
	}
	e.term = term
	for _, s := range e.elected {
		s.Raise()
	}
}

// currentTerm returns a context that ends when this node loses the Lease, or nil
// if it does not hold the Lease.
func (e *election) currentTerm() context.Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.term == nil || e.term.Err() != nil {
		return nil
	}
	return e.term
}

// whileLeading returns a Resync that has period on the leader, and never comes on
// other nodes. The loop must have a trigger among election.elected.
func whileLeading(currentTerm func() context.Context, period func() time.Duration) func() time.Duration {
	return func() time.Duration {
		if currentTerm() == nil {
			return loop.Never
		}
		return period()
	}
}
