package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
)

// What the chart gives an agent's pod.
const (
	usualNamespace = "causeway-system"
	agentLabel     = "app.kubernetes.io/name=causeway-agent"
	agentContainer = "agent"
	hostRoot       = "/host"
)

// Agent is an agent's pod in which commands can be run.
type Agent struct {
	Node string

	cluster        *Cluster
	namespace, pod string
	version        string
}

// Agent returns the agent of a node.
func (c *Cluster) Agent(ctx context.Context, node string) (*Agent, error) {
	pods, err := c.agentPods(ctx)
	if err != nil {
		return nil, err
	}
	return c.reach(ctx, pods, node)
}

// AnyAgent returns the first agent that answers, of those on the preferred nodes and then
// the others, and tells passedOver why it does not take one. It ignores empty names.
func (c *Cluster) AnyAgent(ctx context.Context, preferred []string, passedOver func(why error)) (*Agent, error) {
	pods, err := c.agentPods(ctx)
	if err != nil {
		return nil, err
	}
	others := slices.SortedFunc(maps.Keys(pods), func(a, b string) int {
		return cmp.Or(cmp.Compare(pods[b].fitness(), pods[a].fitness()), cmp.Compare(a, b))
	})
	const mostPreferred, mostTried = 2, 4 // each silent node costs a timeout
	var nodes []string
	take := func(from []string, most int) {
		for _, node := range from {
			if node != "" && len(nodes) < most && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
	}
	take(preferred, mostPreferred)
	take(others, mostTried)
	for _, node := range nodes[:len(nodes)-1] {
		agent, err := c.reach(ctx, pods, node)
		if err == nil || errors.Is(err, cluster.ErrForbidden) {
			return agent, err
		}
		passedOver(err)
	}
	return c.reach(ctx, pods, nodes[len(nodes)-1])
}

func (c *Cluster) reach(ctx context.Context, pods map[string]podObject, node string) (*Agent, error) {
	pod, ok := pods[node]
	if !ok {
		return nil, c.whyNoAgent(ctx, node)
	}
	agent := &Agent{Node: node, cluster: c, namespace: pod.Metadata.Namespace, pod: pod.Metadata.Name}
	if why := pod.stopped(); why != "" {
		return nil, fmt.Errorf("the agent of the node %s is not running (%s): to see why, run %s",
			node, why, c.kubectl("--namespace %s describe pod %s", agent.namespace, agent.pod))
	}
	if err := agent.greet(ctx); err != nil {
		return nil, err
	}
	return agent, nil
}

func (c *Cluster) whyNoAgent(ctx context.Context, node string) error {
	if err := c.client.Get(ctx, "api/v1/nodes/"+node, nil, nil); errors.Is(err, cluster.ErrNotFound) {
		return fmt.Errorf("cluster %s has no node %s: for the names, run %s", c.Name, node, c.kubectl("get nodes"))
	}
	return fmt.Errorf("the node %s has no agent's pod: agents run on the Linux nodes that the chart's nodeSelector and tolerations admit; to see where, run %s",
		node, c.kubectl("get pods --all-namespaces --selector %s --output wide", agentLabel))
}

// agentPods returns at least one pod, by node. It looks beyond the usual namespace only
// if that has none, so that rights in that namespace suffice.
func (c *Cluster) agentPods(ctx context.Context) (map[string]podObject, error) {
	if c.agents != nil {
		return c.agents, nil
	}
	namespace := cmp.Or(c.source.Namespace, usualNamespace)
	pods, err := c.listAgentPods(ctx, "api/v1/namespaces/"+namespace+"/pods")
	searched := "the namespace " + namespace
	if err == nil && len(pods) == 0 && c.source.Namespace == "" {
		if pods, err = c.listAgentPods(ctx, "api/v1/pods"); errors.Is(err, cluster.ErrForbidden) {
			err = nil
		} else {
			searched = "any namespace"
		}
	}
	switch {
	case errors.Is(err, cluster.ErrForbidden):
		err = fmt.Errorf("%w: if the agents are in another namespace, name it with --namespace", err)
		return nil, c.denied(err, right{"list", "pods", namespace})
	case err != nil:
		return nil, fmt.Errorf("find the agents of cluster %s: %w", c.Name, err)
	case len(pods) == 0:
		return nil, fmt.Errorf("cluster %s has no agent's pod in %s: install the chart, or name its namespace with --namespace; to look for it, run %s",
			c.Name, searched, c.kubectl("get daemonsets --all-namespaces --selector %s", agentLabel))
	}
	c.agents = pods
	return pods, nil
}

func (c *Cluster) listAgentPods(ctx context.Context, path string) (map[string]podObject, error) {
	pods, namespaces := map[string]podObject{}, map[string]bool{}
	err := cluster.Each(ctx, c.client, path, url.Values{"labelSelector": {agentLabel}}, func(p podObject) {
		// Anyone can give a pod the label, but only a privileged one can share the node's namespaces.
		if p.Spec.NodeName == "" || !p.Spec.HostNetwork || !p.Spec.HostPID {
			return
		}
		namespaces[p.Metadata.Namespace] = true
		if other, ok := pods[p.Spec.NodeName]; !ok || p.fitness() > other.fitness() { // a finished pod may linger beside its successor
			pods[p.Spec.NodeName] = p
		}
	})
	if len(namespaces) > 1 {
		return nil, fmt.Errorf("there are agents in the namespaces %s: choose one with --namespace", strings.Join(slices.Sorted(maps.Keys(namespaces)), ", "))
	}
	return pods, err
}

// stopped says why the agent's container does not run, or returns "".
func (p podObject) stopped() string {
	for _, s := range p.Status.ContainerStatuses {
		if s.Name != agentContainer {
			continue
		}
		if s.State.Running != nil {
			return ""
		}
		if state := cmp.Or(s.State.Waiting, s.State.Terminated); state != nil && state.Reason != "" {
			return state.Reason
		}
	}
	return cmp.Or(p.Status.Phase, "Pending")
}

// fitness is higher for a pod that is more likely to answer.
func (p podObject) fitness() int {
	switch {
	case p.stopped() != "":
		return 0
	case !slices.Contains(p.Status.Conditions, struct{ Type, Status string }{"Ready", "True"}):
		return 1
	}
	return 2
}
