//go:build kube

package egress_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// The agents are plain processes. The Nodes have no spec.podCIDRs, and each has a /26 of the primary's.
// The holder gets no pod, so the primary never turns its forwarding on.
func TestAgentsServeEgressBehindAPrimaryWithItsOwnIPAM(t *testing.T) {
	f := cluster.NewFabric(lab.New(t))
	f.Machine("server", "203.0.113.9/24").Serve(80)
	c := cluster.New(t, f.Machine("control", "192.0.2.10/24"), cluster.Config{PodCIDRs: []string{"10.244.0.0/16"}})
	c.PrepareAgents()
	c.PrepareEgress()
	var agents []*cluster.Agent
	for i, name := range []string{"holder", "worker"} {
		machine := f.Machine(name, fmt.Sprintf("192.0.2.1%d/24", i+1))
		machine.Sysctl("net.ipv4.conf.all.rp_filter", "1")
		machine.Sh(`mkdir -p /opt/cni/bin; for plugin in ptp host-local; do cp "$(command -v $plugin)" /opt/cni/bin; done`)
		machine.WriteFile("/etc/cni/net.d/10-primary.conflist", fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "primary", "plugins": [
			{"type": "ptp", "ipMasq": true, "ipam": {"type": "host-local", "subnet": "10.244.%d.64/26", "routes": [{"dst": "0.0.0.0/0"}]}}]}`, i+1))
		machine.Route(fmt.Sprintf("10.244.%d.64/26", 2-i), fmt.Sprint("192.0.2.1", 2-i))
		node := fmt.Sprintf("{metadata: {name: %s, labels: {site: %[1]s}}, status: {addresses: [{type: InternalIP, address: %s}]}}", name, machine.Addr())
		if err := c.Request(http.MethodPost, "/api/v1/nodes", node, nil); err != nil {
			t.Fatal(err)
		}
		agents = append(agents, c.StartAgent(machine, "--chain", "--egress", "--egress-mark-mask=0x1c"))
	}
	c.Apply(`{apiVersion: causeway.dev/v1alpha1, kind: EgressPool, metadata: {name: pool},
		spec: {topologyLabel: site, cidrAssignments: [{cidr: 192.0.2.240/30, labelValue: holder}]}}`)
	c.Kubectl("annotate", "namespace", "default", api.EgressPoolAnnotation+"=pool")
	worker := agents[1]
	c.Eventually(worker.Ready)
	pod := worker.Pod("pod", in("default"))
	c.Eventually(func() error {
		reply, err := pod.Dial("tcp", farServer, lab.Timeout(time.Second))
		if err == nil && reply.Source.Addr().String() != "192.0.2.241" {
			t.Fatalf("the pod left from %s", reply.Source)
		}
		return err
	})
	if rules := worker.Machine.Run("ip", "rule"); !strings.Contains(rules, "/0x1c ") {
		t.Errorf("no routing rule has the flag's mask:\n%s", rules)
	}

	addressThatItsSegmentCannotCarry(t, f, c, agents[0], worker)

	worker.Machine.ImitateCilium("ENABLE_HOST_ROUTING")
	c.Eventually(func() error {
		out, _ := c.Try("", "causeway", "doctor", "--cluster")
		if text := strings.Join(strings.Fields(out), " "); !strings.Contains(text, pod.Addr().String()+" (default)") || !strings.Contains(text, "bpf.hostLegacyRouting=true") {
			return fmt.Errorf("doctor does not name the pod and the Helm value:\n%s", out)
		}
		return nil
	})
}
