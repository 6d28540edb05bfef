//go:build policy

// Package policy_test runs kube-router's policy controller beside the agent, against a
// real API server. There is no kubelet: the test writes the Nodes and the Pods. The
// peer has the same pod CIDR, which is mapped to 10.71.0.0/16, and runs no Kubernetes.
//
//	gateway 192.0.2.11, 10.244.1.0/24 ─┬─ router ── peer 203.0.113.11, 10.244.1.0/24
//	worker  192.0.2.12, 10.244.2.0/24 ─┘
package policy_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// flannel does what its host-gw backend does. The arguments are the node's number and the other's.
const flannel = `
mkdir -p /opt/cni/bin /etc/cni/net.d
for plugin in bridge host-local; do cp "$(command -v $plugin)" /opt/cni/bin; done
echo '{"cniVersion": "0.3.1", "name": "cbr0", "plugins": [{"type": "bridge", "isDefaultGateway": true,
	"ipam": {"type": "host-local", "subnet": "10.244.'$1'.0/24"}}]}' > /etc/cni/net.d/10-flannel.conflist
ip route add 10.244.$2.0/24 via 192.0.2.1$2
iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE --random-fully
iptables -N FLANNEL-FWD
iptables -A FORWARD -j FLANNEL-FWD
iptables -A FLANNEL-FWD -s 10.244.0.0/16 -j ACCEPT
iptables -A FLANNEL-FWD -d 10.244.0.0/16 -j ACCEPT`

const peerNetwork = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
	{"type": "causeway-veth", "ipam": {"type": "causeway-ipam", "subnet": "10.244.1.0/24"}},
	{"type": "causeway-remap", "localCIDRs": ["10.244.0.0/16"], "peers": [{"name": "ours",
		"networks": [{"remote": "10.244.0.0/16", "mapped": "10.71.0.0/16"}], "vxlan": {"vni": 7001, "endpoints": [{"address": "192.0.2.11"}]}}]}]}`

const peer = `{apiVersion: causeway.dev/v1alpha1, kind: Peer, metadata: {name: theirs}, spec: {
	networks: [{remote: 10.244.0.0/16, mapped: 10.71.0.0/16}], gatewaySelector: {matchLabels: {number: "1"}},
	vxlan: {vni: 7001, endpoints: [{address: 203.0.113.11, probe: 10.244.1.1}]}}}`

type world struct {
	*cluster.Cluster
	t            *testing.T
	agents       []*cluster.Agent
	ours, theirs []*lab.Pod // ours has one on each node
}

func TestAPolicyKnowsAPeersPodByItsMappedAddress(t *testing.T) {
	for name, chain := range map[string]bool{"as the only CNI": false, "behind flannel": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, chain)
			first, second := w.theirs[0], w.theirs[1]
			w.expect(first, second)

			w.allow(mapped(first))
			if out := w.doctor(); !strings.Contains(out, "WARNING [policy-unenforced]") {
				t.Errorf("with no engine, doctor says:\n%s", out)
			}
			w.startEngine()
			if out := w.doctor(); strings.Contains(out, "policy-unenforced") {
				t.Errorf("with kube-router, doctor says:\n%s", out)
			}
			w.expect(first)
			w.allow(mapped(second))
			w.expect(second)
			w.allow(second.Addr().String()) // as the peer has it
			w.expect()

			// The agent puts its accepts back, and they must not come before the policy.
			w.allow(mapped(first))
			for _, a := range w.agents {
				a.Machine.Sh(`iptables -w -S FORWARD | grep -i causeway | sed 's/^-A/iptables -w -D/' | sh -e`)
				w.Eventually(func() error {
					if rules := a.Machine.Run("iptables", "-w", "-S", "FORWARD"); !strings.Contains(strings.ToLower(rules), "causeway") {
						return fmt.Errorf("%s has no accept of ours:\n%s", a.Machine.Name, rules)
					}
					return nil
				})
			}
			w.expect(first)
		})
	}
}

func newWorld(t *testing.T, chain bool) *world {
	lab.Need(t, "ipset", "iptables")
	if os.Getenv("CAUSEWAY_KUBE_ROUTER") == "" {
		lab.Unavailable(t, "CAUSEWAY_KUBE_ROUTER does not name kube-router; `make test-policy` builds it and sets the variable")
	}
	f := cluster.NewFabric(lab.New(t))
	w := &world{t: t, Cluster: cluster.New(t, f.Machine("control", "192.0.2.10/24"), cluster.Config{PodCIDRs: []string{"10.244.0.0/16"}})}
	w.PrepareAgents()
	w.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}")
	for i, name := range []string{"gateway", "worker"} {
		machine := f.Machine(name, fmt.Sprintf("192.0.2.1%d/24", i+1))
		w.send(http.MethodPost, "/api/v1/nodes", `{metadata: {name: %s, labels: {number: "%d"}}, spec: {podCIDRs: [10.244.%[2]d.0/24]},
			status: {addresses: [{type: InternalIP, address: %s}]}}`, name, i+1, machine.Addr())
		if chain {
			machine.Sh(flannel, fmt.Sprint(i+1), fmt.Sprint(2-i))
		}
		agent := w.StartAgent(machine, fmt.Sprint("--chain=", chain))
		w.Eventually(agent.Ready)
		pod := agent.Pod("on-" + name)
		pod.Serve(80)
		const pods = "/api/v1/namespaces/default/pods/"
		w.send(http.MethodPost, pods, "{metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: web, image: none}]}}", pod.Name, name)
		w.send(http.MethodPatch, pods+pod.Name+"/status", `{"status": {"phase": "Running", "hostIP": %q, "podIP": %q, "podIPs": [{"ip": %[2]q}]}}`, machine.Addr(), pod.Addr())
		w.agents, w.ours = append(w.agents, agent), append(w.ours, pod)
	}
	network := f.Machine("peer", "203.0.113.11/24").Network(peerNetwork)
	for _, name := range []string{"first", "second"} {
		pod := network.Pod(name)
		pod.Serve(80)
		w.theirs = append(w.theirs, pod)
	}
	w.Apply(peer)
	return w
}

func (w *world) send(method, path, format string, args ...any) {
	w.t.Helper()
	if err := w.Request(method, path, fmt.Sprintf(format, args...), nil); err != nil {
		w.t.Fatal(err)
	}
}

// startEngine applies the manual's recipe, and starts the processes that its DaemonSet
// stands for. With no router, kube-router calls no cloud.
func (w *world) startEngine() {
	manual, err := os.ReadFile("../../docs/network-policy.md")
	if err != nil {
		w.t.Fatal(err)
	}
	_, recipe, _ := strings.Cut(string(manual), "```yaml\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	w.Apply(recipe)
	args := w.Kubectl("get", "daemonset", "kube-router", "--namespace=kube-system", "--output=jsonpath={.spec.template.spec.containers[0].args[*]}")
	if !strings.Contains(args, "--run-router=false") {
		w.t.Fatalf("the recipe's arguments are %q, and must turn the router off", args)
	}
	args += " --kubeconfig=" + w.KubeconfigFor("kube-system", "kube-router")
	for _, a := range w.agents {
		process := a.Machine.Start(os.Getenv("CAUSEWAY_KUBE_ROUTER"), strings.Fields(strings.ReplaceAll(args, "$(NODE_NAME)", a.Machine.Name))...)
		w.t.Cleanup(func() {
			if w.t.Failed() {
				w.t.Logf("kube-router on %s:\n%s", a.Machine.Name, process.Output())
			}
		})
	}
}

func (w *world) doctor() string {
	out, _ := w.Try("", "causeway", "doctor", "--cluster") // it also finds that the agents have no pods
	return out
}

// allow lets our pods talk with one address, and no other.
func (w *world) allow(addr string) {
	w.Apply(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: peer, namespace: default}, spec: {podSelector: {},
		ingress: [{from: [{ipBlock: {cidr: %s/32}}]}], egress: [{to: [{ipBlock: {cidr: %[1]s/32}}]}]}}`, addr))
}

func mapped(pod *lab.Pod) string { return strings.Replace(pod.Addr().String(), "10.244.", "10.71.", 1) }

// expect waits until these of the peer's pods, and no other, talk with each of ours both ways.
func (w *world) expect(admitted ...*lab.Pod) {
	w.t.Helper()
	w.Eventually(func() error {
		for _, theirs := range w.theirs {
			for _, ours := range w.ours {
				want := slices.Contains(admitted, theirs)
				if err := errors.Join(connects(theirs, ours, want), connects(ours, theirs, want)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func connects(from, to *lab.Pod, want bool) error {
	reply, err := from.Dial("tcp", mapped(to)+":80", lab.Timeout(time.Second))
	switch {
	case !want && err == nil:
		return fmt.Errorf("%s reached %s", from.Name, reply.Name)
	case !want:
		return nil
	case err != nil:
		return fmt.Errorf("%s to %s: %w", from.Name, to.Name, err)
	case reply.Name != to.Name || reply.Source.Addr().String() != mapped(from):
		return fmt.Errorf("%s reached %s from %s, want %s from %s", from.Name, reply.Name, reply.Source.Addr(), to.Name, mapped(from))
	}
	return nil
}
