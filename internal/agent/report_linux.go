package agent

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/mesh"
	"github.com/causeway-cni/causeway/internal/buildinfo"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
)

// settleTimeout is how long a report waits for first probes, and for its content to
// stop changing. Without it each restart would be a write, or several.
const settleTimeout = 4 * time.Second

// reportLoop keeps this node's NodeReport.
type reportLoop struct {
	*agent
	events    record.EventRecorder
	diagnoses *diagnoses
	doctor    doctorLoop

	written *api.NodeReport // as the API server has it; nil if that is not known
	readAt  time.Time
}

func newReportLoop(a *agent, events record.EventRecorder) *reportLoop {
	return &reportLoop{agent: a, events: events, diagnoses: newDiagnoses()}
}

func (l *reportLoop) run(ctx context.Context) {
	go l.doctor.run(ctx, l.agent)
	_ = l.read(ctx) // write tries again, and complains
	var previous api.NodeStatus
	for inStep, lastLogged := time.Now(), ""; pause(ctx, time.Second/2); {
		self := l.nodes.get(l.NodeName)
		if self == nil {
			l.health.note(api.FindingNode, l.noNode())
			continue
		}
		if l.Chain {
			l.health.note(api.FindingNode, nil)
		}
		if l.ready() != nil && len(l.health.findings()) == 0 { // the first passes are under way
			inStep = time.Now()
			continue
		}
		status, settled := l.compose()
		l.metrics.report.Store(&status)
		settled, previous = settled && reflect.DeepEqual(status, previous), status
		if !settled && time.Since(inStep) < settleTimeout {
			continue
		}
		err := l.write(ctx, self, status)
		if inStep = time.Now(); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
			if err.Error() != lastLogged {
				l.log.Error(err, "Could not write the NodeReport")
			}
			lastLogged = err.Error()
			pause(ctx, l.resyncPeriod())
		}
	}
}

// compose returns false while something is yet to be found out.
func (l *reportLoop) compose() (s api.NodeStatus, settled bool) {
	s = api.NodeStatus{Version: buildinfo.Version, Mode: api.Primary, ClusterCIDRs: texts(l.ClusterCIDRs), ServiceCIDRs: texts(l.ServiceCIDRs)}
	if l.Chain {
		s.Mode = api.Chained
	} else if l.Overlay != mesh.Never {
		s.OverlayPort = int32(l.OverlayPort)
	}
	if installed := l.installed.Load(); installed != nil {
		s.Conflist = installed.File
	}
	s.Egress = l.egressReport.Load()
	s.Findings = append(l.health.findings(), l.doctor.latest(l.written)...)
	for _, gateway := range l.monitor.SilentGateways() {
		s.Findings = append(s.Findings, api.Finding{Code: api.FindingGateway, Message: fmt.Sprintf(
			"the gateway %s answers, but its agent does not, so this node would not learn that its links have failed: check that the agent runs there, and that its firewall admits UDP port %d from %v",
			gateway, l.GatewayPort, l.ClusterCIDRs)})
	}
	now := l.applied.Load()
	if now == nil {
		return s, false
	}
	var pending bool
	s.ProbedNodes, s.Unreachable, pending = l.probeNodes(now)
	s.SourceAddresses, settled = texts(now.Sources), !pending
	views := l.monitor.Views()
	for _, e := range now.entries {
		name := e.Spec.Name
		ready := l.readiness(e, views[name], now.Faults[name])
		p := api.PeerReport{Name: name, Ready: ready.Status, ActiveGateway: views[name].Gateway, PublicKey: now.keys[name]}
		if fault := now.Faults[name]; fault != nil && ready.Reason != "NoGateway" {
			s.Findings = append(s.Findings, api.Finding{Code: api.FindingPeers, Message: fmt.Sprintf("the Peer %s: %v", name, advise(fault))})
		}
		if ready.Status != metav1.ConditionTrue {
			p.Message = ready.Message
		}
		p.Endpoints = l.diagnoses.endpoints(views[name], now.Devices[name])
		s.Peers, settled = append(s.Peers, p), settled && ready.Reason != reasonProbing
	}
	l.diagnoses.sweep()
	return s, settled
}

func (l *reportLoop) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	report := &api.NodeReport{}
	if err := l.reader.Get(ctx, client.ObjectKey{Name: l.NodeName}, report); client.IgnoreNotFound(err) != nil {
		return err
	}
	l.written, l.readAt = report, time.Now()
	return nil
}

// write calls the API server only if the report has changed, and now and then to
// see that it is still there.
func (l *reportLoop) write(ctx context.Context, self *nodeInfo, status api.NodeStatus) (err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if l.written == nil || time.Since(l.readAt) > 30*l.resyncPeriod() {
		if err := l.read(ctx); err != nil {
			return err
		}
	}
	old, want := l.written, l.written.DeepCopy()
	status.DeepCopyInto(&want.Status)
	want.Name, want.OwnerReferences = l.NodeName, []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: l.NodeName, UID: self.uid}}
	if delete(want.Labels, api.GatewayLabel); l.isGateway() {
		metav1.SetMetaDataLabel(&want.ObjectMeta, api.GatewayLabel, "true")
	}
	if delete(want.Labels, api.DegradedLabel); slices.ContainsFunc(status.Peers, func(p api.PeerReport) bool { return p.Ready == metav1.ConditionFalse }) {
		metav1.SetMetaDataLabel(&want.ObjectMeta, api.DegradedLabel, "true")
	}
	switch {
	case old.UID == "":
		err = l.client.Create(ctx, want)
	case !reflect.DeepEqual(old.Status, want.Status) || !reflect.DeepEqual(old.OwnerReferences, want.OwnerReferences) || !maps.Equal(old.Labels, want.Labels):
		err = l.client.Update(ctx, want)
	}
	if l.written = want; err != nil {
		l.written = nil
		return err
	}
	for _, f := range status.Findings {
		if !slices.Contains(old.Status.Findings, f) {
			l.events.Event(&corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: l.NodeName, UID: self.uid}, corev1.EventTypeWarning, "CausewayFinding", f.Code+": "+f.Message)
		}
	}
	return nil
}

func (a *agent) isGateway() bool {
	now := a.applied.Load()
	return now != nil && slices.ContainsFunc(now.entries, func(e *peering.Entry) bool { return len(e.Gateways) > 0 && a.holds(e) })
}

func texts[T fmt.Stringer](values []T) []string {
	var out []string
	for _, v := range values {
		out = append(out, v.String())
	}
	return out
}
