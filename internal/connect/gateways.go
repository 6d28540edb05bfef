package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

const (
	gatewayLabel = api.GatewayLabel + "=true"
	zoneLabel    = "topology.kubernetes.io/zone"
)

func labelledGateways() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{api.GatewayLabel: "true"}}
}

// chooseHolders settles which nodes hold the link. It labels new gateways in the snapshot only.
func (s *side) chooseHolders(o Options) (err error) {
	if _, err := s.Resolver(); err != nil {
		return err
	}
	s.selector, s.toLabel = s.chooseSelector(), nil
	switch holders := s.Holders(s.selector); {
	case len(s.want.Gateways) > 0:
		s.toLabel, err = s.namedGateways(holders)
	case len(holders) > 0:
	case reflect.DeepEqual(s.selector, labelledGateways()):
		s.toLabel, err = s.pickGateways(o)
	default:
		err = fmt.Errorf("no Linux node matches %s: label one, or name the gateways with %sgateway", metav1.FormatLabelSelector(s.selector), s.flag)
	}
	if err != nil {
		return err
	}
	for i, n := range s.Nodes {
		if slices.Contains(s.toLabel, n) {
			labelled := *n // toLabel keeps the labels that the node really has
			labelled.Labels = map[string]string{}
			maps.Copy(labelled.Labels, n.Labels)
			labelled.Labels[api.GatewayLabel] = "true"
			s.Nodes[i] = &labelled
		}
	}
	s.holders = s.Holders(s.selector)
	if silent := slices.DeleteFunc(slices.Clone(s.holders), hasReported); len(silent) > 0 {
		return fmt.Errorf("no agent has reported on %s: see causeway doctor --cluster --context %s", strings.Join(namesOf(silent), ", "), s.Context)
	}
	return s.OwnKeys(s.holders) // an agent without one cannot prove a link of either kind
}

func (s *side) chooseSelector() *metav1.LabelSelector {
	switch {
	case s.want.Selector != nil || s.want.Mesh:
		return s.want.Selector
	case len(s.want.Gateways) > 0:
		return labelledGateways()
	case s.old != nil:
		return s.oldSpec().GatewaySelector
	case slices.ContainsFunc(cluster.Endpoints(s.other.oldSpec()), func(e api.WireGuardEndpoint) bool { return len(e.Subnets) > 0 }):
		return nil // the other half of a mesh is there
	}
	return labelledGateways()
}

// namedGateways returns those of the wanted gateways that lack the label.
func (s *side) namedGateways(labelled []*cluster.Node) (toLabel []*cluster.Node, err error) {
	for _, n := range labelled {
		if !slices.Contains(s.want.Gateways, n.Name) {
			return nil, fmt.Errorf("%s has the label %s too: name it with %sgateway, or run kubectl --context %s label node %[1]s %[5]s-",
				n.Name, gatewayLabel, s.flag, s.Context, api.GatewayLabel)
		}
	}
	linux := s.Holders(nil)
	for _, name := range s.want.Gateways {
		if !slices.Contains(namesOf(linux), name) {
			return nil, fmt.Errorf("%sgateway: there is no Linux node %q: see kubectl --context %s get nodes", s.flag, name, s.Context)
		}
	}
	toLabel = slices.DeleteFunc(linux, func(n *cluster.Node) bool {
		return !slices.Contains(s.want.Gateways, n.Name) || slices.Contains(labelled, n)
	})
	for _, p := range s.otherPeers() {
		if len(toLabel) > 0 && len(labelled) > 0 && reflect.DeepEqual(p.Spec.GatewaySelector, labelledGateways()) {
			return nil, fmt.Errorf("the Peer %s selects %s too, and its far side does not know %s: use other labels with %sgateway-selector, "+
				"or label the node yourself and connect each peer again", p.Name, gatewayLabel, toLabel[0].Name, s.flag)
		}
	}
	return toLabel, nil
}

// pickGateways returns the best two nodes, or one if no other is fit.
func (s *side) pickGateways(o Options) ([]*cluster.Node, error) {
	lost := map[string]int{} // how many nodes cannot reach each
	for _, n := range s.Nodes {
		if n.Report != nil && !n.Down {
			for _, u := range n.Report.Unreachable {
				lost[u.Node]++
			}
		}
	}
	var fit []*cluster.Node
	var unfit []string
	for _, n := range s.Holders(nil) {
		if why := s.unfitness(n, lost[n.Name]); why == "" {
			fit = append(fit, n)
		} else if len(unfit) < 5 {
			unfit = append(unfit, n.Name+" "+why)
		}
	}
	if len(fit) == 0 {
		return nil, errors.Join(fmt.Errorf("no node is fit to be a gateway: %s. Repair one, or name the gateways with %sgateway",
			cmp.Or(strings.Join(unfit, "; "), "there is no Linux node"), s.flag), s.OwnKeys(s.Holders(nil)))
	}
	var picked []*cluster.Node
	drawbacks := func(n *cluster.Node) (weights []int) {
		_, hasGiven := s.want.Addresses[n.Name]
		sameZone := len(picked) > 0 && n.Labels[zoneLabel] == picked[0].Labels[zoneLabel]
		for _, drawback := range []bool{!hasGiven, len(n.ExternalIPs) == 0 && !o.Internal, lost[n.Name] > 0, n.Tainted, sameZone, !n.Ready} {
			weights = append(weights, map[bool]int{true: 1}[drawback])
		}
		return weights
	}
	for len(picked) < 2 && len(fit) > 0 {
		best := slices.MinFunc(fit, func(a, b *cluster.Node) int { return slices.Compare(drawbacks(a), drawbacks(b)) })
		picked = append(picked, best)
		// Two gateways need the same kind of address.
		fit = slices.DeleteFunc(fit, func(n *cluster.Node) bool {
			_, hasGiven := s.want.Addresses[n.Name]
			return n == best || len(best.ExternalIPs) > 0 && len(n.ExternalIPs) == 0 && !o.Internal && !hasGiven
		})
	}
	slices.SortFunc(picked, func(a, b *cluster.Node) int { return strings.Compare(a.Name, b.Name) })
	return picked, nil
}

// unfitness returns "" for a node that may be picked. lostBy is how many others cannot reach it.
func (s *side) unfitness(n *cluster.Node, lostBy int) string {
	agent, hasPod := s.Agents[n.Name]
	switch {
	case n.Down || n.NotReady:
		return "is not ready"
	case n.Cordoned:
		return "is cordoned"
	case !hasReported(n) || hasPod && !agent.Running:
		return "has no agent that reports"
	case n.Report.PublicKey == "":
		return "has an older agent"
	case len(n.InternalIPs)+len(n.ExternalIPs) == 0:
		return "has no address"
	case lostBy > 0 && 2*lostBy >= int(n.Report.ProbedNodes):
		return "is not reached by the other nodes"
	}
	return ""
}

func (s *side) gatewayNames() []string {
	if s.selector == nil {
		return nil
	}
	return namesOf(s.holders)
}

func (s *side) describeHolders() string {
	switch {
	case s.selector == nil:
		return s.Name + ": every node holds the link, so connect again whenever one joins"
	case len(s.holders) == 1:
		return fmt.Sprintf("%s: the gateway is %s. It has no standby: label a second node with %s, and connect again",
			s.Name, s.holders[0].Name, metav1.FormatLabelSelector(s.selector))
	}
	return fmt.Sprintf("%s: the gateways are %s", s.Name, strings.Join(s.gatewayNames(), ", "))
}

func (s *side) describeLabels() (changes []string) {
	for _, n := range s.toLabel {
		changes = append(changes, fmt.Sprintf("label the node %s with %s", n.Name, gatewayLabel))
	}
	return changes
}
