package agent

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
)

// probingGrace is how long a status stands while the probes have no result.
const probingGrace = 30 * time.Second

// peerStatusLoop writes the Peers' status while this node holds the Lease.
type peerStatusLoop struct {
	options     Options
	log         logr.Logger
	health      *jobHealth
	ready       func() error
	client      client.Client
	events      record.EventRecorder
	nodes       *nodeCache
	monitor     *failover.Monitor
	applied     *atomic.Pointer[appliedState]
	currentTerm func() context.Context
	degraded    degradedNodes
	judge       *judge
	clock       clock.PassiveClock

	term       context.Context // the one that the fields below belong to
	results    []peering.Result
	resolvedAt *appliedState           // when results were made
	stale      bool                    // results must be made anew
	superseded map[types.UID]string    // the resource versions that this term has written over
	judgedAt   map[types.UID]time.Time // when each Peer last had a verdict other than Probing, or was first seen
}

func (l *peerStatusLoop) loop(wake loop.Signal) loop.Loop {
	markStale := func(context.Context) bool {
		l.stale = true
		return true
	}
	return loop.Loop{
		Name: "peer-status", Pass: l.pass, Triggers: []loop.Trigger{{Signal: wake, Handle: markStale}},
		Resync: whileLeading(l.currentTerm, loop.Every(time.Second/4)), MinInterval: 20 * time.Millisecond,
		Backoff: loop.Backoff{First: time.Second, Max: 8 * time.Second},
	}
}

func (l *peerStatusLoop) pass(context.Context) error {
	term := l.currentTerm()
	if term != l.term {
		l.term, l.results, l.stale, l.superseded = term, nil, true, map[types.UID]string{}
		l.judgedAt = map[types.UID]time.Time{}
	}
	if term == nil {
		return nil
	}
	// However slow the API server and however many the peers, a pass must not look stuck.
	ctx, cancel := context.WithTimeout(term, loop.DefaultStuckAfter/2)
	defer cancel()
	applied := l.applied.Load()
	if l.stale || applied == nil || l.resolvedAt == nil || !sameSlice(applied.entries, l.resolvedAt.entries) {
		l.results, l.resolvedAt = l.resolve(ctx), applied
	}
	if len(l.results) > 0 {
		l.degraded.refresh(ctx)
	}
	changed, err := l.write(ctx)
	l.stale = changed || len(l.superseded) > 0
	return err
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// resolve returns nothing while the cache lacks one of our own writes, since a
// CIDR that was chosen there would seem free.
func (l *peerStatusLoop) resolve(ctx context.Context) []peering.Result {
	peers, err := listPeers(ctx, l.client)
	if err != nil || slices.ContainsFunc(peers, func(p api.Peer) bool { return l.superseded[p.UID] == p.ResourceVersion }) {
		return nil
	}
	clear(l.superseded)
	cluster := l.nodes.resolver()
	cluster.Choose = true
	if slices.ContainsFunc(peers, func(p api.Peer) bool {
		return !meta.IsStatusConditionTrue(p.Status.Conditions, api.Accepted) || p.Status.ObservedGeneration != p.Generation
	}) {
		cluster.Avoid = routedHere()
	}
	return cluster.Resolve(peers)
}

// routedHere returns the networks that this node has routes to, such as its
// subnets and a VPN's. Causeway's own routes do not count, or a Peer that is deleted and
// created again at once would find its former CIDR taken.
func routedHere() []netip.Prefix {
	conn, err := rtnl.Open()
	if err != nil {
		return nil
	}
	defer conn.Close()
	ownBefore, _ := conn.Routes(kernel.RouteProtocol)
	routes, _ := conn.Routes(0)
	ownAfter, _ := conn.Routes(kernel.RouteProtocol) // the peers loop may be changing them
	own := map[rtnl.Route]bool{}
	for _, r := range slices.Concat(ownBefore, ownAfter) {
		own[r] = true
	}
	var routed []netip.Prefix
	for _, r := range routes {
		if !r.Default() && !own[r] {
			routed = append(routed, r.Dst)
		}
	}
	return routed
}

// write writes each status that has changed, and reports whether there was any.
func (l *peerStatusLoop) write(ctx context.Context) (changed bool, err error) {
	views, applied, judge := l.monitor.Views(), l.applied.Load(), l.judge.begin()
	for _, r := range l.results {
		status := l.statusOf(r, applied, views[r.Peer.Name], judge)
		if reflect.DeepEqual(status, r.Peer.Status) && !l.heartbeatIsDue(status) {
			continue
		}
		changed, status.LastProbeTime = true, metav1.NewTime(l.clock.Now())
		updated := r.Peer.DeepCopy()
		status.DeepCopyInto(&updated.Status)
		call, cancel := context.WithTimeout(ctx, requestTimeout)
		err := l.client.Status().Update(call, updated)
		cancel()
		switch {
		case err == nil && updated.ResourceVersion != r.Peer.ResourceVersion:
			l.superseded[r.Peer.UID] = r.Peer.ResourceVersion
			l.announce(updated, r.Peer.Status)
		case err == nil, apierrors.IsConflict(err), apierrors.IsNotFound(err), ctx.Err() != nil:
		default:
			l.log.Error(err, "Could not write a status", "peer", r.Peer.Name)
			if !apierrors.IsInvalid(err) {
				return true, err
			}
		}
	}
	return changed, nil
}

// heartbeatIsDue reports whether a status that has not changed must be written all the same,
// to show that it is kept. Every agent is sent each write, so a large cluster gets fewer.
func (l *peerStatusLoop) heartbeatIsDue(s api.PeerStatus) bool {
	const least, updatesPerSecond = 5 * time.Minute, 100
	every := max(least, time.Duration(l.nodes.size()*len(l.results))*time.Second/updatesPerSecond)
	// A CRD of an earlier release drops the field, which must not cause a write in every pass.
	return l.clock.Since(s.LastProbeTime.Time) >= every && !s.LastProbeTime.IsZero()
}

func (l *peerStatusLoop) statusOf(r peering.Result, applied *appliedState, v failover.View, judge judging) api.PeerStatus {
	old := r.Peer.Status
	s := api.PeerStatus{ObservedGeneration: r.Peer.Generation, Conditions: slices.Clone(old.Conditions), LastProbeTime: old.LastProbeTime}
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
	set(accepted)
	if r.Entry == nil {
		s.Remote, _ = summarize(r.Peer.Spec.Networks)
		set(metav1.Condition{Type: api.Ready, Status: metav1.ConditionFalse, Reason: accepted.Reason, Message: accepted.Message})
		return s
	}
	s.Accepted, s.Networks = &r.Entry.Accepted, r.Entry.Accepted.Networks
	s.Remote, s.Mapped = summarize(s.Networks)
	var fault error
	if applied != nil && slices.ContainsFunc(applied.entries, func(e *peering.Entry) bool {
		return e.Spec.Name == r.Peer.Name && reflect.DeepEqual(e.Accepted, r.Entry.Accepted)
	}) {
		fault = applied.faults[r.Peer.Name]
	} else {
		v, fault = failover.View{}, l.applyError()
	}
	own, _ := judge(r.Entry, v, fault)
	if own.Reason != health.ReasonProbing || l.judgedAt[r.Peer.UID].IsZero() {
		l.judgedAt[r.Peer.UID] = l.clock.Now()
	}
	ready := api.ReadyCondition(clusterVerdict(l.options.NodeName, own, v.Gateway, l.degraded.byPeer[r.Peer.Name], l.nodes.size()))
	if was := meta.FindStatusCondition(old.Conditions, api.Ready); own.Reason == health.ReasonProbing && was != nil && l.clock.Since(l.judgedAt[r.Peer.UID]) < probingGrace && old.ObservedGeneration == s.ObservedGeneration && reflect.DeepEqual(old.Accepted, s.Accepted) {
		ready, v.Gateway, v.Endpoint = *was, old.ActiveGateway, old.ActiveEndpoint // the old status stands until the probes return
	}
	s.ActiveGateway, s.ActiveEndpoint = v.Gateway, v.Endpoint
	if r.Err != nil && ready.Reason == health.ReasonProbeAnswered {
		ready.Reason = "EditRefused" // shows in kubectl get that an earlier spec is the one that works
	}
	set(ready)
	return s
}

// applyError returns why this node cannot apply peers at all, if that is so.
func (l *peerStatusLoop) applyError() error {
	findings := slices.DeleteFunc(l.health.findings(), func(f api.Finding) bool { return f.Code == api.FindingInstallWarning })
	if len(findings) > 0 && l.ready() != nil {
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
func (l *peerStatusLoop) announce(p *api.Peer, old api.PeerStatus) {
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
		case c.Reason == api.ReasonDegraded, c.Status == metav1.ConditionFalse && (c.Type == api.Accepted || p.Status.Accepted != nil):
			l.events.Event(p, corev1.EventTypeWarning, c.Reason, c.Message)
		case c.Status == metav1.ConditionTrue && c.Type == api.Ready:
			l.events.Event(p, corev1.EventTypeNormal, c.Reason, c.Message)
		}
	}
}
