//go:build kube

package kube_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// The control plane's machine is the laptop here: it is no node, and has only a kubeconfig.

// An outcome is how a command ended.
type outcome struct {
	w              *world
	line           string
	stdout, stderr string
	status         int
}

func (w *world) outcomeOf(cmd *lab.Cmd) outcome {
	w.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		w.must(err)
	}
	return outcome{w, strings.Join(cmd.Args, " "), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// check compares the status, and looks for each of want in the output with its spaces folded.
func (o outcome) check(status int, want ...string) error {
	text := strings.Join(strings.Fields(o.stdout+" "+o.stderr), " ")
	if o.status != status || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(text, part) }) {
		return fmt.Errorf("%s: want status %d and %q, got status %d:\n%s%s", o.line, status, want, o.status, o.stdout, o.stderr)
	}
	return nil
}

func (o outcome) expect(status int, want ...string) outcome {
	o.w.Helper()
	if err := o.check(status, want...); err != nil {
		o.w.Error(err)
	}
	return o
}

func (o outcome) object() (fields map[string]any) {
	o.w.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &fields); err != nil {
		o.w.Fatalf("%s: %v:\n%s%s", o.line, err, o.stdout, o.stderr)
	}
	return fields
}

func wordsOf(format string, args ...any) []string {
	return strings.Fields(fmt.Sprintf(format, args...))
}

// fromLaptop runs causeway with the cluster's context.
func (s *testCluster) fromLaptop(format string, args ...any) outcome {
	s.w.Helper()
	return s.w.outcomeOf(s.Command("causeway", append(wordsOf(format, args...), "--context", s.Name)...))
}

// inAgent runs causeway with kubectl exec.
func (s *testCluster) inAgent(n *cluster.Node, format string, args ...any) outcome {
	s.w.Helper()
	agents := s.agents()
	pod := agents[slices.IndexFunc(agents, func(p agentPod) bool { return p.Spec.NodeName == n.Name })].Metadata.Name
	return s.w.outcomeOf(s.Command("kubectl", append(wordsOf("--namespace %s exec %s -- causeway", namespace, pod), wordsOf(format, args...)...)...))
}

func (w *world) onNode(n *cluster.Node, format string, args ...any) outcome {
	w.Helper()
	return w.outcomeOf(n.Command("causeway", wordsOf(format, args...)...))
}

func commandsWorkFromALaptop(w *world) {
	for _, s := range w.clusters() {
		from, to := s.pods[s.worker], s.other.pods[s.other.worker]
		mapped := s.sees(to.IPs[0])
		w.eventually(func() error {
			return s.fromLaptop("status").check(0, s.other.Name+" True healthy", "Node "+s.peer().ActiveGateway, "SENT RECEIVED")
		})
		s.fromLaptop("trace %s", mapped).expect(0, "healthy:", "on the node "+s.peer().ActiveGateway+", the active gateway")
		s.fromLaptop("trace %s --node %s", mapped, s.worker.Name).expect(0, "healthy:", "on the node "+s.worker.Name)
		for family, addr := range to.IPs {
			s.fromLaptop("trace %s --from default/%s", port80(s.sees(addr)), from.Name).
				expect(0, "healthy:", "on the node "+s.worker.Name, from.IPs[family].String())
		}
		s.fromLaptop("translate %s", to.IPs[0]).expect(0, fmt.Sprint(s.other.Name, " ", mapped, " ", to.IPs[0]))
	}

	s := w.east
	mapped := s.sees(s.other.pods[s.other.worker].IPs[0])
	for _, line := range []string{"translate " + mapped.String(), "translate 192.0.2.99", "trace 192.0.2.99"} {
		here, there := s.fromLaptop("%s --json", line), w.onNode(s.gateways[0], "%s --json", line)
		chosen := s.fromLaptop("%s --json --node %s", line, s.gateways[0].Name)
		for _, got := range []outcome{here, chosen} {
			if got.stdout != there.stdout || got.status != there.status || !strings.HasSuffix(got.stderr, there.stderr) {
				w.Errorf("%s gives %+v, but on the node it gives %+v", got.line, got, there)
			}
		}
	}
	here := s.fromLaptop("status --json --node %s", s.worker.Name).expect(0, `"node": "`+s.worker.Name, `"ready": "True"`).object()
	there := w.onNode(s.worker, "status --json").object()
	if len(here) != len(there)+1 || !reflect.DeepEqual(here["ipam"], there["ipam"]) || here["file"] != there["file"] {
		w.Errorf("the status is %v, but on the node it is %v", here, there)
	}

	// The node is well, so only the Peer can make this fail.
	s.create(peerManifest("overlapping", `networks: [{remote: 10.244.0.0/16}], route: {via: 192.0.2.1}`))
	w.eventually(func() error { return s.fromLaptop("status").check(1, "The spec of the Peer overlapping is refused") })
	w.onNode(s.gateways[0], "status").expect(0)
}

func commandsWorkInTheAgentsPod(w *world) {
	for _, s := range w.clusters() {
		mapped := s.sees(s.other.pods[s.other.worker].IPs[0])
		for _, line := range []string{"doctor", "ports", "leases reclaim --dry-run", "translate " + mapped.String(), "apply --dry-run"} {
			w.eventually(func() error {
				inside, outside := s.inAgent(s.worker, "%s", line), w.onNode(s.worker, "%s", line)
				return errors.Join(outside.check(0), inside.check(0, strings.Join(strings.Fields(outside.stdout), " ")))
			})
		}
		pod := s.pods[s.worker]
		s.inAgent(s.worker, "status").expect(0, s.other.Name)
		s.inAgent(s.worker, "leases").expect(0, pod.IPs[0].String())
		s.inAgent(s.worker, "trace %s --from default/%s", port80(mapped), pod.Name).expect(0, "healthy:", pod.IPs[0].String())
		s.inAgent(s.worker, "translate %s --cluster", mapped).expect(0, s.other.Name) // with the service account
	}
	n := w.east.worker
	w.east.inAgent(n, "leases").expect(0, "alive") // it sees the pods' namespaces

	// The chart passes its paths in these variables. A node's own root stands for /host.
	n.Sh("mkdir /run/elsewhere && cp /etc/cni/net.d/* /run/elsewhere && echo 'version = 2' >/run/elsewhere.toml")
	w.Cleanup(func() { n.Sh("rm -r /run/elsewhere /run/elsewhere.toml") })
	doctor := n.Command("causeway", "doctor")
	doctor.Env = append(os.Environ(), "CAUSEWAY_HOST_ROOT=/", "CAUSEWAY_CONF_DIR=/run/elsewhere",
		"CAUSEWAY_BIN_DIR=/run/a,/run/b", "CAUSEWAY_CONTAINERD_CONFIG=/run/elsewhere.toml")
	w.outcomeOf(doctor).expect(1, "Config: /run/elsewhere.toml", "Programs: /run/a, /run/b", "/run/elsewhere (max_conf_num")
}

func kubectlRunsThePlugin(w *world) {
	s := w.east
	kubectl := func(format string, args ...any) outcome {
		return w.outcomeOf(s.Command("kubectl", wordsOf(format, args...)...))
	}
	mapped := s.sees(s.other.pods[s.other.worker].IPs[0])
	w.eventually(func() error { return kubectl("causeway doctor").check(0, "Cluster: "+s.Name) })
	kubectl("causeway status").expect(0, "Cluster "+s.Name, "SENT RECEIVED")
	kubectl("causeway trace %s", mapped).expect(0, "healthy:")
	kubectl("causeway translate %s", mapped).expect(0, s.other.Name)
	kubectl("causeway ports").expect(0, "the overlay between nodes")
	kubectl("causeway trace --help").expect(0, "Usage: kubectl causeway trace", "Examples: kubectl causeway trace")
	kubectl("causeway install").expect(2, "only on a node")
	// What a shell asks kubectl.
	kubectl("__complete causeway tra").expect(0, "trace", "translate")
	kubectl("__complete causeway status --context %s", s.Name[:2]).expect(0, s.Name)
}

// laptopErrorsNameTheFix is refused by the API server on purpose, so it must follow leastPrivilege.
func laptopErrorsNameTheFix(w *world) {
	s := w.east
	mapped, pod := s.sees(s.other.pods[s.other.worker].IPs[0]), s.pods[s.worker]
	s.fromLaptop("status --node nowhere").expect(1, "has no node nowhere", "get nodes", s.other.Name+" True")
	s.fromLaptop("trace %s --from default/nobody", mapped).expect(1, "has no pod default/nobody", "get pods")
	s.fromLaptop("trace %s --from default/%s --node %s", mapped, pod.Name, s.gateways[0].Name).expect(2, "leave out --node")
	s.fromLaptop("trace %s --namespace default", mapped).expect(1, "no agent's pod in the namespace default")

	// Each refusal names one right, and its commands grant it.
	s.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}")
	kubeconfig := s.KubeconfigFor("default", "operator")
	for _, step := range []struct{ line, lacks string }{
		{"translate", "--verb list --resource peers"},
		{"trace", "--verb list --resource pods"},
		{"trace", "--verb get,create --resource pods/exec"},
		{"trace --from default/" + pod.Name, "--verb get --resource pods"},
	} {
		var refused outcome
		w.eventually(func() error {
			refused = s.fromLaptop("%s %s --kubeconfig %s", step.line, mapped, kubeconfig)
			return refused.check(1, "is forbidden", step.lacks)
		})
		for line := range strings.Lines(refused.stderr) {
			if fix, ok := strings.CutPrefix(line, "  kubectl "); ok {
				_, err := s.Try("", "sh", "-c", filepath.Join(os.Getenv("CAUSEWAY_KUBERNETES"), "kubectl ")+fix)
				w.must(err)
			}
		}
	}
	w.eventually(func() error {
		return s.fromLaptop("trace %s --from default/%s --kubeconfig %s", mapped, pod.Name, kubeconfig).check(0, "healthy:")
	})

	// These pass for agents: one has the released command, and the other's container cannot start.
	active, standby := s.gateways[0], s.gateways[1]
	if s.peer().ActiveGateway == standby.Name {
		active, standby = standby, active
	}
	released, err := filepath.Abs(filepath.Join(lab.PluginPath()[0], "release", "causeway"))
	w.must(err)
	lab.Need(w, released)
	for node, image := range map[*cluster.Node]string{standby: cluster.WorkloadImage, active: "absent"} {
		s.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: agent.%s, labels: {app.kubernetes.io/name: causeway-agent}}, spec: {
  nodeName: %[1]s, hostNetwork: true, hostPID: true, terminationGracePeriodSeconds: 0,
  containers: [{name: agent, image: %q, imagePullPolicy: Never, volumeMounts: [{name: command, mountPath: /usr/bin/causeway}]}],
  volumes: [{name: command, hostPath: {path: %q, type: File}}]}}`, node.Name, image, released))
	}
	stopped := "the agent of the node " + active.Name + " is not running (ErrImageNeverPull)"
	w.eventually(func() error {
		return s.fromLaptop("trace %s --namespace default", mapped).check(1, "note: "+stopped, "tracing on the node "+standby.Name, "too old", "helm upgrade")
	})
	s.fromLaptop("status --namespace default --node %s", active.Name).expect(1, stopped, "describe pod agent."+active.Name)
	s.fromLaptop("trace %s --namespace default --from default/%s", mapped, pod.Name).expect(1, "the node "+s.worker.Name+" has no agent's pod")
}
