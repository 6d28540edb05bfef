package agent

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/conflist/install"
	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/agent/podprobe"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
)

const (
	probeTick       = 250 * time.Millisecond
	leastProbeEvery = 2 * time.Second
	probesPerSecond = 100 // of all the cluster's nodes together, once that is the lower rate
	maxRounds       = 16  // that run at a time
)

// probeLoop keeps the probe pod, and has it probe each peer as a pod would.
type probeLoop struct {
	options      Options
	health       *health
	nodes        *nodeCache
	monitor      *failover.Monitor
	synced       latch
	resyncPeriod func() time.Duration
	installed    *atomic.Pointer[install.Report]
	applied      *atomic.Pointer[appliedState]

	plan     *podprobe.Plan // as last applied; nil before the first pass
	planned  *appliedState  // what it was made from
	syncedAt time.Time
	running  atomic.Int32 // rounds

	mu     sync.Mutex
	pod    *podprobe.Pod // nil until there is a peer
	broken error         // why the pod cannot be used
	peers  map[string]*probedPeer
}

func (l *probeLoop) loop() loop.Loop {
	return loop.Loop{Name: "pod-probe", Pass: l.pass, Resync: loop.Every(probeTick)}
}

func (l *probeLoop) pass(ctx context.Context) error {
	applied := l.applied.Load()
	if applied == nil || l.installed.Load() == nil {
		return nil
	}
	if applied != l.planned || time.Since(l.syncedAt) >= l.resyncPeriod() {
		err := l.syncPod(ctx, applied)
		l.health.note(api.FindingProbe, err)
		l.mu.Lock()
		l.broken = err
		l.mu.Unlock()
	}
	l.schedule(applied)
	return nil
}

// syncPod makes the pod when the first peer comes, and takes it off the node when the last goes.
func (l *probeLoop) syncPod(ctx context.Context, applied *appliedState) error {
	var plan podprobe.Plan
	if len(applied.entries) > 0 {
		network, err := conflist.Load(l.installed.Load().File)
		if err != nil { // the node loop puts the file back, and reports it if it cannot
			return l.broken
		}
		plan = probePlan(applied.engine, network.Plugins[0], l.ownPodCIDRs(), l.options.ClusterCIDRs)
	}
	same := l.plan != nil && reflect.DeepEqual(plan, *l.plan)
	due := time.Since(l.syncedAt) >= l.resyncPeriod()
	l.plan, l.planned = &plan, applied
	if same && !due {
		return l.broken
	}
	l.syncedAt = time.Now()
	if len(plan.Addresses) == 0 {
		if same && l.broken == nil {
			return nil
		}
		return podprobe.Remove()
	}
	if l.pod == nil {
		if err := l.startPod(ctx); err != nil {
			return err
		}
	}
	return l.pod.Sync(plan)
}

// ownPodCIDRs returns none behind another CNI, which may have other uses for their addresses.
func (l *probeLoop) ownPodCIDRs() []netip.Prefix {
	if self := l.nodes.get(l.options.NodeName); self != nil && !l.options.Chain {
		return self.PodCIDRs
	}
	return nil
}

func (l *probeLoop) startPod(ctx context.Context) error {
	pod, err := podprobe.NewPod()
	if err != nil {
		return err
	}
	listener, err := pod.Listen()
	if err != nil {
		return errors.Join(err, pod.Close())
	}
	context.AfterFunc(ctx, func() { listener.Close() }) // the pod stays open, since a pass or a round may still use it
	go podprobe.Serve(listener, l.sideFor)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pod = pod
	return nil
}

// sideFor returns what to tell the peer that has a mapped address.
func (l *probeLoop) sideFor(mapped netip.Addr) *podprobe.Side {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		if _, has := p.view.Peer.ToRemote(mapped); has && p.view.Peer.Kind != peer.Route {
			return p.ours
		}
	}
	return nil
}

// schedule starts a round for each peer that is due, or whose situation has changed.
func (l *probeLoop) schedule(applied *appliedState) {
	views := l.monitor.Views()
	every := max(leastProbeEvery, time.Duration(l.nodes.size()*len(views))*time.Second/probesPerSecond)
	l.mu.Lock()
	defer l.mu.Unlock()
	peers := make(map[string]*probedPeer, len(views))
	for _, link := range applied.engine.Links {
		v, inForce := views[link.Name]
		p := l.peers[link.Name]
		if p == nil || inForce && !reflect.DeepEqual(p.view.Peer, v.Peer) {
			p = p.edited()
		}
		if peers[link.Name] = p; !inForce {
			continue
		}
		changed := p.follow(v, link.MTU)
		if changed || time.Since(p.describedAt) >= leastProbeEvery {
			p.ours, p.describedAt = l.describe(p, applied), time.Now()
		}
		targets := probeTargets(v)
		ready := l.pod != nil && l.broken == nil && len(targets) > 0 && v.State != ping.Unknown && !v.HandingOver
		if ready && !p.running && time.Now().After(p.due) && l.running.Load() < maxRounds {
			p.running = true
			l.running.Add(1)
			go l.run(p, l.newRound(p, link, applied, targets[p.turn%len(targets)]), every)
		}
	}
	l.peers = peers
}

func (l *probeLoop) describe(p *probedPeer, applied *appliedState) *podprobe.Side {
	var nodes *nodeCache
	if l.synced.isSet() {
		nodes = l.nodes
	}
	side := ourSide(p.view, applied.engine, nodes)
	side.Fault = faultToTell(p.result, l.health.outcome(api.FindingCIDRs))
	return side
}

func (l *probeLoop) run(p *probedPeer, r round, every time.Duration) {
	defer l.running.Add(-1)
	result := r.run()
	l.mu.Lock()
	defer l.mu.Unlock()
	p.running = false
	p.record(r, result, every)
}

// result returns what the probes have shown of a peer, or nil if they have not yet.
func (l *probeLoop) result(v failover.View) (*probeResult, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.peers[v.Peer.Name]; p != nil && p.holdsFor(v) {
		return p.result, l.broken
	}
	return nil, l.broken
}

// namespace returns the path of the probe pod's, or "" if it cannot be used.
func (l *probeLoop) namespace() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pod == nil || l.broken != nil || len(l.peers) == 0 {
		return ""
	}
	return l.pod.Path()
}
