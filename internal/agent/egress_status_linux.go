package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/pools"
)

// egressStatusLoop allocates addresses, and writes the pools' and namespaces' status,
// while this node holds the Lease.
type egressStatusLoop struct {
	options      Options
	failures     errorLog
	client       client.Client
	apiServer    client.Reader
	events       record.EventRecorder
	nodes        *nodeCache
	resyncPeriod func() time.Duration
	applied      *atomic.Pointer[appliedState]
	egressStates *atomic.Pointer[map[string]nodeState]
	currentTerm  func() context.Context
	wake         loop.Signal
}

func (l *egressStatusLoop) loop() loop.Loop {
	return loop.Loop{
		Name: "egress-status", Pass: l.pass, Triggers: []loop.Trigger{{Signal: l.wake, Delay: settleDelay}},
		Resync: whileLeading(l.currentTerm, l.resyncPeriod), MinInterval: settleDelay,
		Backoff: loop.Backoff{First: time.Second / 2, Max: 2 * time.Second},
	}
}

func (l *egressStatusLoop) pass(context.Context) error {
	term := l.currentTerm()
	if term == nil {
		return nil
	}
	err := l.allocate(term)
	if term.Err() == nil {
		l.failures.record(err)
	}
	return err
}

// allocate reads the pools from the API server, not the cache, and writes each by its resourceVersion,
// so no address is given twice even if two nodes think that they lead.
func (l *egressStatusLoop) allocate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	states := l.egressStates.Load()
	snapshot, namespaces, err := readEgressSnapshot(ctx, l.client, l.client, l.nodes)
	if err == nil && len(snapshot.pools) > 0 {
		snapshot, namespaces, err = readEgressSnapshot(ctx, l.apiServer, l.client, l.nodes)
	}
	if err != nil || states == nil {
		return err
	}
	cluster := pools.Cluster{
		Pools: snapshot.pools, Namespaces: snapshot.namespaces, Nodes: snapshot.nodes, Inside: insideCIDRs(l.options, l.applied.Load()), InUse: l.nodes.addresses(),
		Running: func(node string) bool { return (*states)[node].running },
	}
	holders, err := l.readHolders(ctx, &cluster, *states)
	if err != nil {
		return err
	}
	conditions := map[string]corev1.NamespaceCondition{}
	for _, n := range snapshot.namespaces {
		conditions[n.Name] = namespaceCondition(api.EgressNamespace{Problem: pools.Unserved(snapshot.pools, n)}, holders)
	}
	for _, a := range cluster.Allocate() {
		status := poolStatus(a, holders)
		failure := l.writePool(ctx, a.Pool, status)
		for _, n := range status.Namespaces {
			conditions[n.Name] = namespaceCondition(n, holders)
			if failure != nil {
				conditions[n.Name] = corev1.NamespaceCondition{} // the namespace keeps its condition until the pool's status is written
			}
		}
		err = errors.Join(err, failure)
	}
	return errors.Join(err, l.writeNamespaces(ctx, namespaces, conditions))
}

// holderReports is what the live nodes that may hold addresses report.
type holderReports struct {
	hosts    map[string][]string // the nodes that hold each address
	problems map[string]string   // each node's finding on egress
}

// readHolders also adds to the
// cluster what the eligible nodes say is in use.
func (l *egressStatusLoop) readHolders(ctx context.Context, c *pools.Cluster, states map[string]nodeState) (holderReports, error) {
	h := holderReports{map[string][]string{}, map[string]string{}}
	for _, node := range pools.Eligible(c.Pools, c.Nodes) {
		var report api.NodeReport
		if err := l.apiServer.Get(ctx, client.ObjectKey{Name: node}, &report); client.IgnoreNotFound(err) != nil {
			return h, err
		}
		state, watched := states[node]
		if !watched || state.running && report.Status.Egress == nil {
			return h, fmt.Errorf("waiting to hear from the node %s, which may know of a router in a pool", node)
		}
		if report.Status.Egress == nil {
			continue
		}
		for _, text := range report.Status.Egress.InUse {
			if addr, err := netip.ParseAddr(text); err == nil {
				c.InUse[addr] = cmp.Or(c.InUse[addr], node)
			}
		}
		for _, addr := range report.Status.Egress.Hosted {
			if state.alive {
				h.hosts[addr] = append(h.hosts[addr], node)
			}
		}
		for _, f := range report.Status.Findings {
			if state.alive && f.Code == api.FindingEgress {
				h.problems[node] = f.Message
			}
		}
	}
	return h, nil
}

func poolStatus(a pools.Allocation, h holderReports) api.EgressPoolStatus {
	s := api.EgressPoolStatus{Accepted: a.Accepted, Namespaces: a.Namespaces, Conditions: slices.Clone(a.Pool.Status.Conditions)}
	if len(s.Namespaces) == 0 {
		s.Namespaces = nil // as it is read back
	}
	var refused, unallocated, unhosted string
	if a.Refused != nil {
		refused = a.Refused.Error()
		if a.Accepted != nil {
			refused += ". The last valid spec stays in force"
		}
	}
	for _, n := range s.Namespaces {
		if n.Problem != "" {
			unallocated = cmp.Or(unallocated, "the namespace "+n.Name+": "+n.Problem)
		}
		for i := range n.Addresses {
			address := &n.Addresses[i]
			s.Allocated, address.HostedBy = s.Allocated+1, strings.Join(h.hosts[address.Address], ",")
			if len(h.hosts[address.Address]) == 1 {
				s.Hosted++
			} else {
				unhosted = cmp.Or(unhosted, h.notHosted(*address))
			}
		}
	}
	for _, c := range [][3]string{{api.Accepted, "Refused", refused}, {api.Allocated, "NotAllocated", unallocated}, {api.Hosted, "NotHosted", unhosted}} {
		condition := metav1.Condition{Type: c[0], Status: metav1.ConditionTrue, Reason: c[0], ObservedGeneration: a.Pool.Generation}
		if c[2] != "" {
			condition.Status, condition.Reason, condition.Message, s.Problem = metav1.ConditionFalse, c[1], c[2], cmp.Or(s.Problem, c[2])
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	return s
}

// lacksNode reports whether some address is unhosted because its site has no node for it.
func lacksNode(status api.EgressPoolStatus) bool {
	return slices.ContainsFunc(status.Namespaces, func(n api.EgressNamespace) bool {
		return slices.ContainsFunc(n.Addresses, func(a api.EgressAddress) bool { return a.Home == "" && a.HostedBy == "" })
	})
}

// problemWith returns the finding of the node that names the address, as one that stands in for
// its home does, or else its home's.
func (h holderReports) problemWith(a api.EgressAddress) string {
	for _, node := range slices.Sorted(maps.Keys(h.problems)) {
		for word := range strings.FieldsSeq(h.problems[node]) {
			if word == a.Address+"," || word == a.Address+":" || word == a.Address {
				return h.problems[node]
			}
		}
	}
	return h.problems[a.Home]
}

func (h holderReports) notHosted(a api.EgressAddress) string {
	switch {
	case a.HostedBy != "":
		return fmt.Sprintf("%s is held by more than one node (%s): check that their agents run and reach each other", a.Address, a.HostedBy)
	case h.problemWith(a) != "":
		return fmt.Sprintf("%s is not hosted: %s", a.Address, h.problemWith(a))
	case a.Home == "":
		return fmt.Sprintf("%s is not hosted: no node that matches nodeSelector and has the topologyLabel value %q is in the agents' gossip", a.Address, a.Site)
	}
	return fmt.Sprintf("%s is not hosted: neither %s nor another live node of the site %q holds it", a.Address, a.Home, a.Site)
}

func (l *egressStatusLoop) writePool(ctx context.Context, pool api.EgressPool, status api.EgressPoolStatus) error {
	if reflect.DeepEqual(status, pool.Status) {
		return nil
	}
	updated := pool.DeepCopy()
	status.DeepCopyInto(&updated.Status)
	if err := l.client.Status().Update(ctx, updated); err != nil {
		return err
	}
	for _, c := range status.Conditions {
		// A new address is unhosted for a moment, which deserves no Event.
		passing := c.Type == api.Hosted && status.Hosted >= pool.Status.Hosted && !lacksNode(status)
		if was := meta.FindStatusCondition(pool.Status.Conditions, c.Type); c.Status == metav1.ConditionFalse && !passing && (was == nil || was.Message != c.Message) {
			l.events.Event(updated, corev1.EventTypeWarning, c.Reason, c.Message)
		}
	}
	return nil
}

func namespaceCondition(n api.EgressNamespace, h holderReports) corev1.NamespaceCondition {
	c := corev1.NamespaceCondition{Type: api.EgressCondition, Status: corev1.ConditionFalse, Reason: "NotAllocated", Message: n.Problem}
	if n.Problem != "" {
		return c
	}
	var addresses []string
	for _, a := range n.Addresses {
		addresses = append(addresses, a.Address+" ("+a.Site+")")
		if a.HostedBy == "" {
			c.Reason, c.Message = "NotHosted", h.notHosted(a)
			return c
		}
	}
	c.Status, c.Reason, c.Message = corev1.ConditionTrue, "Hosted", strings.Join(addresses, ", ")
	return c
}

// writeNamespaces takes the condition off a namespace that wanted lacks, and leaves
// alone one for which it has the zero condition. It writes only so many at a time,
// so that the pools' status never waits long.
func (l *egressStatusLoop) writeNamespaces(ctx context.Context, all []corev1.Namespace, wanted map[string]corev1.NamespaceCondition) (err error) {
	const most = 100
	written := 0
	for _, n := range all {
		want, opted := wanted[n.Name]
		var have corev1.NamespaceCondition
		if i := slices.IndexFunc(n.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == api.EgressCondition }); i >= 0 {
			have = n.Status.Conditions[i]
		}
		want.LastTransitionTime = have.LastTransitionTime
		if want == have || opted && want.Type == "" {
			continue
		}
		written++
		if written > most {
			l.wake.Raise()
			break
		}
		if want.Status != have.Status {
			want.LastTransitionTime = metav1.Now()
		}
		condition, _ := json.Marshal(want) // plain data
		if !opted {
			condition = fmt.Appendf(nil, `{"type": %q, "$patch": "delete"}`, api.EgressCondition)
		}
		patch := client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, `{"status": {"conditions": [%s]}}`, condition))
		failure := l.client.Status().Patch(ctx, &n, patch)
		err = cmp.Or(err, client.IgnoreNotFound(failure))
		if failure == nil && want.Reason == "NotAllocated" {
			l.events.Event(&n, corev1.EventTypeWarning, "EgressNotAllocated", want.Message)
		}
	}
	return err
}
