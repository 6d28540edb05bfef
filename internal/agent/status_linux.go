package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
)

const (
	component = "causeway-agent" // of the Lease, and as the source of Events

	leaseLife    = 10 * time.Second
	campaign     = 2 * leaseLife // long enough to see that a lease has lapsed
	candidates   = 20            // about how many nodes campaign at a time
	writeTimeout = 10 * time.Second
)

// statusLoop writes the Peers' status while this node holds the lease. Losing
// the lease stops nothing else.
type statusLoop struct {
	*agent
	lock   resourcelock.Interface
	events record.EventRecorder

	term     sync.Mutex
	degraded degradedNodes
}

func newStatusLoop(ctx context.Context, a *agent, config *rest.Config) (*statusLoop, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	leaseConfig := rest.CopyConfig(config)
	leaseConfig.Timeout = leaseLife / 3
	leases, err := coordinationclient.NewForConfig(leaseConfig)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	return &statusLoop{
		agent: a, events: broadcaster.NewRecorder(a.client.Scheme(), corev1.EventSource{Component: component, Host: a.NodeName}),
		lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: component}, Client: leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: a.NodeName},
		},
	}, nil
}

// run has the nodes of a large cluster take turns to campaign, so that their
// polling of the Lease does not grow with their number.
func (l *statusLoop) run(ctx context.Context) {
	for {
		l.campaign(ctx)
		if !pause(ctx, rand.N(time.Second+time.Duration(l.nodes.size()/candidates)*2*campaign)) {
			return
		}
	}
}

func (l *statusLoop) campaign(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(campaign, cancel)
	if l.nodes.size() < candidates {
		giveUp.Stop()
	}
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{ // it dies only of a wrong config
		Lock: l.lock, LeaseDuration: leaseLife, RenewDeadline: leaseLife * 7 / 10, RetryPeriod: leaseLife / 5, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { giveUp.Stop(); l.lead(ctx) },
			OnStoppedLeading: func() {},
		},
	})
}

func (l *statusLoop) lead(ctx context.Context) {
	if l.Egress {
		go l.leadEgress(ctx)
	}
	l.term.Lock() // the last term may still be ending
	defer l.term.Unlock()
	var (
		results    []peering.Result
		resolvedAt *appliedState
		superseded = map[types.UID]string{} // the versions that this term has written over
	)
	for stale := true; ; {
		if now := l.applied.Load(); stale || now == nil || resolvedAt == nil || !sameSlice(now.entries, resolvedAt.entries) {
			results, resolvedAt = l.resolve(ctx, superseded), now
		}
		l.degraded.refresh(ctx, l.agent, len(results))
		stale = !l.write(ctx, results, superseded) || len(superseded) > 0
		select {
		case <-ctx.Done():
			return
		case <-l.statusWake:
			stale = true
		case <-time.After(time.Second / 4):
		}
	}
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// resolve returns nothing while the cache lacks one of our own writes, since a
// CIDR that was chosen there would seem free.
func (l *statusLoop) resolve(ctx context.Context, superseded map[types.UID]string) []peering.Result {
	peers, err := l.listPeers(ctx)
	if err != nil || slices.ContainsFunc(peers, func(p api.Peer) bool { return superseded[p.UID] == p.ResourceVersion }) {
		return nil
	}
	clear(superseded)
	cluster := l.cluster()
	cluster.Choose = true
	if slices.ContainsFunc(peers, func(p api.Peer) bool {
		return !meta.IsStatusConditionTrue(p.Status.Conditions, api.Accepted) || p.Status.ObservedGeneration != p.Generation
	}) {
		cluster.Avoid = routedHere()
	}
	return cluster.Resolve(peers)
}

// routedHere returns the networks that this node has routes to, such as its
// subnets and a VPN's.
func routedHere() []netip.Prefix {
	conn, err := rtnl.Open()
	if err != nil {
		return nil
	}
	defer conn.Close()
	routes, _ := conn.Routes(0)
	var routed []netip.Prefix
	for _, r := range routes {
		if !r.Default() {
			routed = append(routed, r.Dst)
		}
	}
	return routed
}

// write reports whether results still hold: it has had nothing to write.
func (l *statusLoop) write(ctx context.Context, results []peering.Result, superseded map[types.UID]string) (idle bool) {
	idle = true
	views, now := l.monitor.Views(), l.applied.Load()
	for _, r := range results {
		status := l.statusOf(r, now, views[r.Peer.Name])
		if reflect.DeepEqual(status, r.Peer.Status) {
			continue
		}
		idle = false
		updated := r.Peer.DeepCopy()
		status.DeepCopyInto(&updated.Status)
		call, cancel := context.WithTimeout(ctx, writeTimeout)
		err := l.client.Status().Update(call, updated)
		cancel()
		switch {
		case err == nil && updated.ResourceVersion != r.Peer.ResourceVersion:
			superseded[r.Peer.UID] = r.Peer.ResourceVersion
			l.announce(updated, r.Peer.Status)
		case err == nil, apierrors.IsConflict(err), apierrors.IsNotFound(err), ctx.Err() != nil:
		default:
			l.log.Error(err, "Could not write a status", "peer", r.Peer.Name)
			if !apierrors.IsInvalid(err) {
				pause(ctx, time.Second)
				return false
			}
		}
	}
	return idle
}

func (l *statusLoop) statusOf(r peering.Result, now *appliedState, v failover.View) api.PeerStatus {
	old := r.Peer.Status
	s := api.PeerStatus{ObservedGeneration: r.Peer.Generation, Conditions: slices.Clone(old.Conditions)}
	set := func(c metav1.Condition) {
		c.ObservedGeneration = r.Peer.Generation
		meta.SetStatusCondition(&s.Conditions, c)
	}
	accepted := metav1.Condition{Type: api.Accepted, Status: metav1.ConditionTrue, Reason: "Valid", Message: "the spec is in force"}
	if r.Err != nil {
		accepted.Status, accepted.Reason, accepted.Message = metav1.ConditionFalse, "Refused", r.Err.Error()
	}
	if r.Err != nil && r.Entry != nil {
		accepted.Message += ". The last valid spec stays in force"
	}
	if set(accepted); r.Entry == nil {
		s.Remote, _ = summarize(r.Peer.Spec.Networks)
		set(metav1.Condition{Type: api.Ready, Status: metav1.ConditionFalse, Reason: accepted.Reason, Message: accepted.Message})
		return s
	}
	s.Accepted, s.Networks = &r.Entry.Accepted, r.Entry.Accepted.Networks
	s.Remote, s.Mapped = summarize(s.Networks)
	var fault error
	if now != nil && slices.ContainsFunc(now.entries, func(e *peering.Entry) bool {
		return e.Spec.Name == r.Peer.Name && reflect.DeepEqual(e.Accepted, r.Entry.Accepted)
	}) {
		fault = now.Faults[r.Peer.Name]
	} else {
		v, fault = failover.View{}, l.applyError()
	}
	ready := l.readiness(r.Entry, v, fault)
	if was := meta.FindStatusCondition(old.Conditions, api.Ready); ready.Reason == reasonProbing && was != nil && old.ObservedGeneration == s.ObservedGeneration && reflect.DeepEqual(old.Accepted, s.Accepted) {
		ready, v.Gateway, v.Endpoint = *was, old.ActiveGateway, old.ActiveEndpoint // a new leader keeps the old status until its probes return
	}
	if nodes := l.degraded.nodes[r.Peer.Name]; v.State == ping.Up && len(nodes) > 0 {
		ready.Reason, ready.Message = "Degraded", ready.Message+", but not on every node: see kubectl get nodereport "+strings.Join(nodes, " ")+" -o yaml"
	}
	if s.ActiveGateway, s.ActiveEndpoint = v.Gateway, v.Endpoint; r.Err != nil && ready.Status == metav1.ConditionTrue {
		ready.Reason = "EditRefused" // shows in kubectl get that an earlier spec is the one that works
	}
	set(ready)
	return s
}

// applyError returns why this node cannot apply peers at all, if that is so.
func (a *agent) applyError() error {
	if findings := a.health.findings(); len(findings) > 0 && a.ready() != nil {
		return errors.New(findings[0].Message)
	}
	return nil
}

func summarize(networks []api.Network) (remote, mapped string) {
	var remotes, mappeds []string
	for _, n := range networks {
		remotes, mappeds = append(remotes, string(n.Remote)), append(mappeds, n.Mapped)
	}
	return strings.Join(remotes, ","), strings.Join(mappeds, ",")
}

// announce makes an Event of each change that an operator would want to know of.
func (l *statusLoop) announce(p *api.Peer, old api.PeerStatus) {
	if p.Status.Mapped != old.Mapped && p.Status.Mapped != "" {
		l.events.Eventf(p, corev1.EventTypeNormal, "Mapped", "%s is seen as %s", p.Status.Remote, p.Status.Mapped)
	}
	for _, move := range [][2]string{{old.ActiveGateway, p.Status.ActiveGateway}, {old.ActiveEndpoint, p.Status.ActiveEndpoint}} {
		if move[0] != move[1] && move[0] != "" && move[1] != "" {
			l.events.Eventf(p, corev1.EventTypeWarning, "Failover", "traffic has moved from %s to %s", move[0], move[1])
		}
	}
	for _, c := range p.Status.Conditions {
		switch was := meta.FindStatusCondition(old.Conditions, c.Type); {
		case was != nil && was.Status == c.Status && was.Reason == c.Reason && (c.Type == api.Ready || was.Message == c.Message):
		case c.Reason == "Degraded", c.Status == metav1.ConditionFalse && (c.Type == api.Accepted || p.Status.Accepted != nil):
			l.events.Event(p, corev1.EventTypeWarning, c.Reason, c.Message)
		case c.Status == metav1.ConditionTrue && c.Type == api.Ready:
			l.events.Event(p, corev1.EventTypeNormal, c.Reason, c.Message)
		}
	}
}
