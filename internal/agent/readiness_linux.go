package agent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
)

// reasonProbing is the Ready reason of a peer whose first probes are under way.
const reasonProbing = "Probing"

// readiness returns a peer's Ready condition as one node sees it. It is True only if a probe has come
// back. v is zero while the peer is being applied.
func readiness(node string, e *peering.Entry, v failover.View, fault error) metav1.Condition {
	is := func(status metav1.ConditionStatus, reason, format string, args ...any) metav1.Condition {
		return metav1.Condition{Type: api.Ready, Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	probes, gateway := strings.Join(v.Serving[:min(len(v.Serving), 5)], ", "), cmp.Or(v.Gateway, node)
	_, closed := errors.AsType[closedFault](fault) // a probe tests one network only
	switch {
	case e.Accepted.GatewaySelector != nil && len(e.Gateways) == 0:
		return is(metav1.ConditionFalse, "NoGateway", "no Linux node matches spec.gatewaySelector, so the peer's traffic is refused: label one")
	case v.State == ping.Up && !closed:
		return is(metav1.ConditionTrue, "ProbeAnswered", "%s answers through the translation", probes)
	case fault != nil:
		return is(metav1.ConditionFalse, "NodeRefuses", "on the node %s: %v", node, fault)
	case v.Peer.Name == "", v.State == ping.Unknown && len(v.Serving) > 0:
		return is(metav1.ConditionUnknown, reasonProbing, "the first probes are under way")
	case v.GatewayState == ping.Down:
		return is(metav1.ConditionFalse, "GatewayDown", "the gateway %s does not answer the node %s, and no other works", gateway, node)
	case len(v.Serving) == 0 && v.Pair != ping.Down:
		return is(metav1.ConditionUnknown, "NoProbe", "there is no address to probe: set probe on each endpoint, or on the route")
	case len(v.Serving) == 0:
		return is(metav1.ConditionFalse, "NoLink", "the gateway %s cannot hold the link: see kubectl get nodereport %[1]s -o yaml", gateway)
	case v.Pair == ping.Up && gateway != node && v.Endpoint != "":
		return is(metav1.ConditionFalse, "NodeCannotReach", "%s answers the gateway %s, but not the node %s: run causeway trace there", probes, gateway, node)
	}
	return is(metav1.ConditionFalse, "ProbeLost", "%s does not answer by the link of %s: run causeway doctor --cluster", probes, gateway)
}
