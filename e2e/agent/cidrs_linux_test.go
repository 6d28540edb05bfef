//go:build kube

package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// loneNode is a cluster of one node, whose agent has the manifest's rights.
type loneNode struct {
	*node
	agent *cluster.Agent
}

func (n *loneNode) restart(flags ...string) {
	if n.agent != nil {
		n.cluster.must(n.agent.Close())
	}
	n.agent = n.cluster.StartAgent(n.Node, flags...)
}

func (n *loneNode) reports(texts ...string) {
	n.cluster.t.Helper()
	await(n.cluster.t, func() error { return n.cluster.shows(reports+n.Name, texts...) })
}

func (n *loneNode) reportsNo(code string) error {
	if n.cluster.shows(reports+n.Name, `"code":"`+code+`"`) == nil {
		return fmt.Errorf("%s has a finding %s: %s", n.Name, code, n.cluster.Kubectl("get", "nodereports", "--output=yaml"))
	}
	return nil
}

func (n *loneNode) succeeds(script string) error {
	if out, status := n.Try("sh", "-c", script); status != 0 {
		return fmt.Errorf("%s: status %d: %s", script, status, out)
	}
	return nil
}

func TestAgentOnALoneNode(t *testing.T) {
	t.Parallel()
	f := cluster.NewFabric(lab.New(t))
	s := &testCluster{t: t, Cluster: cluster.New(t, f.Machine("control", "192.0.2.10/24"), cluster.Config{})}
	s.PrepareAgents()
	n := &loneNode{node: &node{Node: f.Machine("worker", "192.0.2.11/24", "2001:db8:1::11/64"), cluster: s}}
	s.register(n.Name, 1, "worker", "192.0.2.11/24", "2001:db8:1::11/64")
	findsChecksAndRemembersCIDRs(t, n)
	reportsDisksThatFailADD(t, n)
}

func findsChecksAndRemembersCIDRs(t *testing.T, n *loneNode) {
	s := n.cluster
	n.restart("--helm-release=net")
	n.reports("cannot find the cluster's pod CIDRs", "--cluster-cidr", "helm upgrade net ", "--set 'clusterCIDRs={CIDR}'")
	if err := n.agent.Ready(); err == nil || !strings.Contains(err.Error(), "clusterCIDRs") || len(n.Glob("/etc/cni/net.d/*")) > 0 {
		t.Fatalf("the agent that lacks the pod CIDRs has written a conflist, or does not ask for them: %v", err)
	}

	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system}, data: {config.conf: "clusterCIDR: 10.244.0.0/16,fd00:244::/56"}}`)
	n.reports(`"clusterCIDRs":["10.244.0.0/16","fd00:244::/56"]`, `"serviceCIDRs":["10.96.0.0/16"]`)
	s.Apply(`{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: more}, spec: {cidrs: [10.97.0.0/24]}}`)
	n.reports(`"serviceCIDRs":["10.96.0.0/16","10.97.0.0/24"]`)
	await(t, func() error {
		_, err := n.get("127.0.0.1:9650", "/metrics")
		unsaved := n.succeeds("grep 10.97.0.0/24 /var/lib/causeway/agent/cidrs.json")
		return errors.Join(err, unsaved, n.agent.Ready(), n.reportsNo("CIDRs"))
	})

	s.must(s.create("b", `{networks: [{remote: 10.50.0.0/16, mapped: 10.71.0.0/16}], vxlan: {vni: 7, endpoints: [{address: 203.0.113.11}]}}`))
	routed := func() error {
		return n.succeeds("grep -q 10.71.0.0 /var/lib/causeway/agent/state.json && ip route get 10.71.0.1 | grep cwp")
	}
	await(t, routed)
	s.StopAPIServer()
	s.must(n.agent.Close())
	n.Sh("ip route flush table all proto 202")
	n.agent = s.StartAgent(n.Node)
	await(t, routed)
	s.StartAPIServer()

	n.restart("--helm-release=net", "--service-cidr=10.43.0.0/16")
	n.reports("helm upgrade net deploy/helm/causeway --namespace causeway-system --reuse-values --set 'serviceCIDRs={10.96.0.0/16,10.97.0.0/24}'")
	await(t, n.agent.Ready)

	n.restart("--service-cidr=10.96.0.0/12", "--cluster-cidr=10.244.0.0/20,fd00:244::/56")
	n.reports("10.244.0.0/20")
	await(t, func() error { return n.reportsNo("CIDRs") })
	s.register("late", 16, "worker", "192.0.2.12/24")
	n.reports("the Node late has 10.244.16.0/24", "set env daemonset/causeway-agent CAUSEWAY_CLUSTER_CIDR=10.244.0.0/16,fd00:244::/56")
	s.remove(nodes + "late")
}
