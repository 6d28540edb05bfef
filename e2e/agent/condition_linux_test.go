//go:build kube

package agent_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// The agents have the rights of the manifest.
func TestNetworkUnavailableIsClearedOnlyByTheOnlyCNIAndOnlyOnceItWorks(t *testing.T) {
	t.Parallel()
	const unavailable = `{"conditions": [{"type": "NetworkUnavailable", "status": "True", "reason": "NoRouteCreated"}, {"type": "Ready", "status": "True"}]}`
	f := cluster.NewFabric(lab.New(t))
	s := &testCluster{t: t, Cluster: cluster.New(t, f.Machine("control", "192.0.2.10/24"), cluster.Config{PodCIDRs: []string{"10.244.0.0/16"}})}
	s.PrepareAgents()
	join := func(name string, n int, spec string) *lab.Node {
		machine := f.Machine(name, fmt.Sprintf("192.0.2.1%d/24", n))
		s.must(s.Request(http.MethodPost, nodes, fmt.Sprintf("{metadata: {name: %s}, spec: {%s}, status: {addresses: [{type: InternalIP, address: %s}]}}", name, spec, machine.Addr()), nil))
		s.must(s.Request(http.MethodPatch, nodes+name+"/status", `{"status": `+unavailable+`}`, nil))
		return machine
	}
	is := func(name, status string) func() error {
		return func() error { return s.Condition(nodes+name, "NetworkUnavailable", status) }
	}

	chained := join("chained", 1, "podCIDRs: [10.244.1.0/24]")
	chained.Sh(`mkdir -p /opt/cni/bin; for plugin in ptp host-local; do cp "$(command -v $plugin)" /opt/cni/bin; done`)
	chained.WriteFile("/etc/cni/net.d/10-primary.conflist", `{"cniVersion": "1.0.0", "name": "primary", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.1.0/24"}}]}`)
	await(t, s.StartAgent(chained, "--chain").Ready)
	s.StartAgent(join("waiting", 2, ""))
	await(t, func() error { return s.shows(reports+"waiting", "no spec.podCIDRs") })

	s.StartAgent(join("working", 3, "podCIDRs: [10.244.3.0/24]"))
	await(t, is("working", "False"))
	s.must(s.Condition(nodes+"working", "Ready", "True"))
	s.must(s.Request(http.MethodPatch, nodes+"working/status", `{"status": `+unavailable+`}`, nil)) // as a Calico that stops does
	await(t, is("working", "False"))
	s.must(is("chained", "True")())
	s.must(is("waiting", "True")())

	s.must(s.Request(http.MethodPatch, nodes+"waiting", `{"spec": {"podCIDR": "10.244.2.0/24", "podCIDRs": ["10.244.2.0/24"]}}`, nil))
	await(t, is("waiting", "False"))
}
