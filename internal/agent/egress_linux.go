package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/gossip"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/pools"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// announcements is how often, at intervals, the addresses are announced after a
// change. A former holder may still answer when the first goes out.
const announcements, announceEvery = 4, 400 * time.Millisecond

// egressLoop keeps this node's part in egress, from the cache and the gossip.
type egressLoop struct {
	*agent
	group  *gossip.Group
	joined struct { // how
		addr netip.Addr
		key  []byte
	}
	since, started time.Time // of the group, and of the first plan

	snapshot egressSnapshot
	read     time.Time
	states   map[string]nodeState // of the eligible nodes
	plan     *egress.Plan         // as last applied
	hosted   []netip.Addr

	unannounced int
	announced   time.Time
}

// egressSnapshot is what the cache holds that bears on egress.
type egressSnapshot struct {
	pools      []api.EgressPool
	namespaces []pools.Namespace // that have opted in, oldest first
	plain      []string
	nodes      []pools.Node
	byName     map[string]*nodeInfo
}

type nodeState struct{ running, alive bool }

// egressSnapshot reads the pools from reader, and the rest from the cache.
func (a *agent) egressSnapshot(ctx context.Context, reader client.Reader) (p egressSnapshot, all []corev1.Namespace, err error) {
	var resources api.EgressPoolList
	var namespaces corev1.NamespaceList
	if err := errors.Join(reader.List(ctx, &resources), a.client.List(ctx, &namespaces)); err != nil {
		return p, nil, err
	}
	slices.SortFunc(namespaces.Items, func(a, b corev1.Namespace) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, n := range namespaces.Items {
		if pool, opted := n.Annotations[api.EgressPoolAnnotation]; opted {
			p.namespaces = append(p.namespaces, pools.Namespace{Name: n.Name, Pool: pool, Requested: n.Annotations[api.EgressAddressesAnnotation]})
		} else {
			p.plain = append(p.plain, n.Name)
		}
	}
	a.nodes.mu.Lock()
	p.pools, p.byName = resources.Items, maps.Clone(a.nodes.byName)
	a.nodes.mu.Unlock()
	for name, m := range p.byName {
		if m.labels[corev1.LabelOSStable] != "windows" && len(m.Addrs) > 0 {
			p.nodes = append(p.nodes, pools.Node{Name: name, Labels: m.labels})
		}
	}
	return p, namespaces.Items, nil
}

func (l *egressLoop) run(ctx context.Context) {
	defer func() {
		if l.group != nil {
			l.group.Close()
		}
	}()
	for woken := true; ; {
		l.pass(ctx, woken)
		select {
		case <-ctx.Done():
			return
		case <-l.egressWake:
			woken = true
			time.Sleep(settle / 2)
		case <-time.After(ping.Tick / 2):
			woken = false
		}
	}
}

// pass is cheap unless the cluster, the kernel or a node's state may have changed.
func (l *egressLoop) pass(ctx context.Context, woken bool) {
	due := woken || time.Since(l.read) >= l.resyncPeriod()
	if due {
		l.health.note(api.FindingGossip, l.refresh(ctx))
	}
	states, known := l.liveness()
	if !known || l.applied.Load() == nil { // the node stays as the last run left it
		return
	}
	moved := !maps.Equal(states, l.states)
	if l.states = states; due || moved || l.plan == nil {
		l.egressStates.Store(&states)
		l.apply(moved)
	}
	if l.unannounced > 0 && time.Since(l.announced) >= announceEvery {
		l.unannounced, l.announced = l.unannounced-1, time.Now()
		if err := egress.Announce(l.hosted); err != nil {
			l.log.Error(err, "Could not announce egress addresses")
		}
	}
}

// refresh reads the cache, and keeps the gossip and the pings on the eligible nodes.
func (l *egressLoop) refresh(ctx context.Context) error {
	snapshot, _, err := l.egressSnapshot(ctx, l.client)
	if l.read = time.Now(); err != nil {
		return err
	}
	l.snapshot = snapshot
	self := snapshot.byName[l.NodeName]
	if self == nil || len(self.Addrs) == 0 {
		return l.noNode()
	}
	err = l.join(ctx, self.Addrs[0])
	states, targets := map[string]nodeState{}, map[ping.Target]time.Duration{}
	for _, name := range pools.Eligible(snapshot.pools, snapshot.nodes) {
		if states[name] = l.states[name]; name != l.NodeName {
			addr := snapshot.byName[name].Addrs[0]
			if targets[ping.Target{To: addr}] = l.resyncPeriod() / 5; l.group != nil {
				l.group.Invite(name, addr)
			}
		}
	}
	l.states = states
	l.prober.Watch("egress", targets)
	if len(snapshot.pools) == 0 {
		return nil
	}
	return err
}

func (l *egressLoop) join(ctx context.Context, addr netip.Addr) (err error) {
	var secret corev1.Secret
	_ = l.client.Get(ctx, client.ObjectKey{Namespace: l.Namespace, Name: api.EgressSecret}, &secret) // the cache fails only if it is absent
	key := bytes.TrimSpace(secret.Data[api.EgressKey])
	if len(key) < 16 { // a group that has formed goes on with its key
		return fmt.Errorf("the Secret %s/%s has no entry %q of 16 bytes or more, so no address can fail over: create it with `kubectl create secret generic %[2]s -n %[1]s --from-literal=%[3]s=$(openssl rand -hex 32)`",
			l.Namespace, api.EgressSecret, api.EgressKey)
	}
	if l.group != nil && addr == l.joined.addr && bytes.Equal(key, l.joined.key) {
		return nil
	}
	if l.group != nil {
		l.group.Close()
	}
	l.group, err = gossip.Start(l.NodeName, netip.AddrPortFrom(addr, l.EgressPort), key)
	l.joined.addr, l.joined.key, l.since = addr, key, time.Now()
	return err
}

// liveness is not known until a new group has had the time to form.
func (l *egressLoop) liveness() (states map[string]nodeState, known bool) {
	const forming = 2 * time.Second
	states, known = make(map[string]nodeState, len(l.states)), l.snapshot.byName != nil
	for name := range l.states {
		m := l.snapshot.byName[name]
		if name != l.NodeName && (m == nil || len(m.Addrs) == 0) { // refresh keeps the names while our own Node is missing
			continue
		}
		running := l.group != nil && l.group.Has(name)
		pinged := name == l.NodeName || l.prober.State(ping.Target{To: m.Addrs[0]}) != ping.Down
		states[name], known = nodeState{running, running || pinged}, known && (running || time.Since(l.since) > forming)
	}
	return states, known
}

func (l *egressLoop) apply(moved bool) {
	if l.plan == nil {
		l.started = time.Now()
	}
	plan := l.compose()
	plan.Adopt = time.Since(l.started) < time.Minute // the runtime may be slow to load the new conflist
	same := l.plan != nil && reflect.DeepEqual(plan, *l.plan)
	outcome, err := egress.Apply(plan)
	if same && err == nil && !moved {
		l.repaired("egress", outcome.Changes)
	}
	// After a partition two nodes have answered for an address, and the neighbours may have either.
	if moved || len(outcome.Changes) > 0 {
		l.unannounced, l.announced = announcements, time.Time{}
	}
	l.plan, l.hosted = &plan, outcome.Hosted
	inUse, failure := egress.InUse(l.ClusterCIDRs)
	l.health.note(api.FindingEgress, errors.Join(err, failure))
	l.egressReport.Store(&api.EgressReport{Port: int32(l.EgressPort), Hosted: texts(outcome.Hosted), InUse: texts(inUse)})
}

func (l *egressLoop) compose() egress.Plan {
	p := egress.Plan{Self: l.NodeName, Cluster: l.ClusterCIDRs, Exempt: l.inside(), Plain: l.snapshot.plain, Nodes: map[string][]netip.Prefix{}}
	self := pools.Node{Name: l.NodeName}
	for name, m := range l.snapshot.byName {
		if p.Nodes[name] = m.PodCIDRs; name == l.NodeName {
			self.Labels = m.labels
		}
		for _, addr := range slices.Concat(m.Addrs, m.external) {
			p.Exempt = append(p.Exempt, prefix.Single(addr))
		}
	}
	slices.SortFunc(p.Exempt, netip.Prefix.Compare)
	p.Claims = pools.Claims(l.snapshot.pools, l.snapshot.namespaces, l.snapshot.nodes, self, pools.Liveness{
		Running: func(node string) bool { return l.states[node].running },
		Alive:   func(node string) bool { return l.states[node].alive },
	})
	return p
}

// inside returns the pod, service and mapped CIDRs.
func (a *agent) inside() []netip.Prefix {
	cidrs := a.local()
	if now := a.applied.Load(); now != nil {
		for _, e := range now.entries {
			for _, n := range e.Spec.Networks {
				if cidr, err := prefix.Parse(cmp.Or(n.Mapped, n.Remote)); err == nil {
					cidrs = append(cidrs, cidr)
				}
			}
		}
	}
	return cidrs
}
