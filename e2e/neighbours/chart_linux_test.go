//go:build neighbours

package neighbours_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// withTheChart takes the command's install away from under the running pods, and starts anew.
func (w *world) withTheChart() {
	for _, n := range w.Nodes {
		if out, status := n.Try("causeway", "uninstall"); status > 1 { // 1 says that pods remain
			w.t.Fatal(out)
		}
		if links := strings.Join(n.Links(), " "); strings.Contains(links, "cw") {
			w.t.Errorf("uninstall has left a device on %s: %s", n.Name, links)
		}
	}
	w.Kubectl("create", "namespace", cluster.AgentNamespace)
	w.Kubectl("create", "secret", "generic", api.EgressSecret, "--namespace", cluster.AgentNamespace, "--from-literal="+api.EgressKey+"="+rand.Text())
	w.installChart("egress.enabled=true")
	w.checkReports("chart/the CIDRs", func(status api.NodeStatus) bool {
		return slices.Equal(status.ClusterCIDRs, w.PodCIDRs) && slices.Equal(status.ServiceCIDRs, w.ServiceCIDRs)
	})

	if w.skipsNetfilter {
		w.awaitDetour()
	}
	w.useMesh()
	w.applyPeer("")
	w.checkVerdicts("chart/mesh", "vxlan", false)
	w.checkLink("chart/mesh", w.vxlan, w.worker)
	w.checkLink("chart/mesh", w.vxlan, w.gw2)
	w.checkServices("chart/mesh")

	w.useGateways(w.gw1, w.gw2)
	w.applyPeer("gatewaySelector: {matchLabels: {role: gw}},")
	w.checkVerdicts("chart/gateways", "vxlan", false)
	w.checkLink("chart/gateways", w.vxlan, w.worker)
	w.checkServices("chart/gateways")
	w.checkTrace("chart/gateways", w.vxlan)
	w.checkHealth("chart/gateways")
}

func (w *world) applyPeer(fields string) {
	var mappings []string
	for i, cidr := range w.PodCIDRs {
		mappings = append(mappings, fmt.Sprintf("{remote: %q, mapped: %q}", cidr, w.vxlan.mapped[i]))
	}
	w.Apply(fmt.Sprintf(`{apiVersion: causeway.dev/v1alpha1, kind: Peer, metadata: {name: vxlan}, spec: {networks: [%s], %s
  vxlan: {vni: 7001, port: %d, endpoints: [{address: "%s", probe: 10.127.72.1}]}}}`, strings.Join(mappings, ","), fields, vxlanPort, w.vxlan.Addr()))
}

// withEgress has the first gateway hold the address.
func (w *world) withEgress() {
	address, outside := netip.MustParseAddr("192.0.2.241"), at(w.client.Addr(), 80)
	w.Kubectl("label", "node", w.gw1.Name, "site=main")
	w.Apply(`{apiVersion: causeway.dev/v1alpha1, kind: EgressPool, metadata: {name: pool}, spec: {topologyLabel: site, cidrAssignments: [{cidr: 192.0.2.240/30, labelValue: main}]}}`)
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: outbound, annotations: {%s: pool}}}", api.EgressPoolAnnotation))
	if w.skipsNetfilter {
		w.expectNoPodIn("outbound")
		return
	}
	for _, n := range []*cluster.Node{w.gw1, w.worker} {
		pod := w.runPod(n, "outbound", "from-"+n.Name)
		w.check("egress/from "+n.Name, func() error {
			reply, err := pod.Dial("tcp", outside, lab.Size(1<<20), lab.Timeout(3*time.Second))
			switch {
			case err == nil && reply.Source.Addr() != address:
				w.t.Errorf("a pod of %s has left from %s", n.Name, reply.Source.Addr())
			case w.encrypts && n != w.gw1:
				return errors.Join(w.clusterDoctorSays("would not encrypt"), failed(err))
			}
			return err
		})
	}
	w.check("egress/other pods keep the node's address", func() error {
		return reaches(w.pods[w.worker].Host, "tcp", outside, w.client.Name, w.worker.IPs[0])
	})
}

func failed(err error) error {
	if err == nil {
		return errors.New("the connection was made")
	}
	return nil
}

func (w *world) clusterDoctorSays(text string) error {
	if out, _ := w.Try("", "causeway", "doctor", "--cluster"); !strings.Contains(out, text) {
		return fmt.Errorf("doctor does not say %q:\n%s", text, out)
	}
	return nil
}

func (w *world) expectNoPodIn(namespace string) {
	w.Eventually(func() error {
		_, err := w.Try("", "kubectl", "run", "refused", "--namespace", namespace, "--image", cluster.WorkloadImage, "--overrides", `{"spec": {"nodeName": "worker"}}`)
		return err
	})
	w.check("egress/refused", func() error {
		if events := w.Kubectl("events", "--namespace", namespace); !strings.Contains(events, "bpf.hostLegacyRouting=true") {
			return fmt.Errorf("no event names the Helm value:\n%s", events)
		}
		return nil
	})
}

// withAFailover moves the VXLAN peer to the second gateway itself, since that one has no agent.
func (w *world) withAFailover() {
	w.fabric.Cut(w.gw1.Node)
	w.useGateways(w.gw2, w.gw1)
	w.checkLink("failover", w.vxlan, w.worker)
	w.checkLink("failover", w.vxlan, w.gw2)
	w.checkLink("failover", w.connected, w.worker)
}
