//go:build kube

package agent_test

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func (w *world) testPausedAgent(t *testing.T) {
	moves := func() (n int) {
		for _, node := range append(w.east.nodes[:3:3], w.west.nodes...) {
			n += strings.Count(node.agent.Output(), "Moved traffic")
		}
		return n
	}
	before := moves()
	w.east.must(w.gw1.agent.Signal(syscall.SIGSTOP))
	out := w.worker.pod.Run("ping", "-c", "250", "-i", "0.02", "-q", "10.71.2.2")
	w.east.must(w.gw1.agent.Signal(syscall.SIGCONT))
	out += w.worker.pod.Run("ping", "-c", "50", "-i", "0.02", "-q", "10.71.2.2")
	if moves() != before || strings.Count(out, " 0% packet loss") != 2 {
		t.Errorf("traffic moved %d times: %s", moves()-before, out)
	}
}

func (w *world) testStatus(t *testing.T) {
	const path = peers + "west.k8s.local"
	await(t, func() error { return w.east.shows(path, "ProbeAnswered", `"activeGateway":"gw1.east.k8s.local"`) })
	unblock := w.block("udp dport 4789")
	defer unblock()
	await(t, func() error { return w.east.shows(path, `"reason":"ProbeLost","status":"False"`) })
	await(t, func() error {
		return w.east.shows(reports+w.gw2.Name, `"port":4789,"protocol":"udp","reason":"NoAnswer","state":"Down"`)
	})
	unblock()
	defer w.block("ip saddr 192.0.2.11 udp dport 4789")()
	await(t, func() error {
		return w.east.shows(path, `"reason":"Degraded"`, "StandbyLost: the gateway gw1", `"activeGateway":"gw2.east.k8s.local"`)
	})
	row := strings.Join(strings.Fields(w.east.Kubectl("get", "peer", "west.k8s.local", "--no-headers")), " ")
	if want := "10.244.0.0/16,fd00:244::/56 10.71.0.0/16,fd00:71::/56 gw2.east.k8s.local True"; !strings.Contains(row, want) {
		t.Errorf("kubectl get shows %q, want %q", row, want)
	}
	if events := w.east.Kubectl("get", "events"); !strings.Contains(events, "ProbeLost") {
		t.Errorf("no Event tells of the outage:\n%s", events)
	}
}

func newKey(t *testing.T) (private, public string) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(key.Bytes()), base64.StdEncoding.EncodeToString(key.PublicKey().Bytes())
}

func (w *world) testWireGuard(t *testing.T) {
	lab.Need(t, "wireguard-go")
	private, public := map[*node]string{}, map[*node]string{}
	for _, n := range []*node{w.gw1, w.gw2, w.w1, w.w2} {
		private[n], public[n] = newKey(t)
	}
	const spec = `{networks: [{remote: 10.244.0.0/16, mapped: 10.%d.0.0/16}], gatewaySelector: {matchLabels: {role: gateway}}, wireguard: {privateKeySecret: keys, listenPort: 51820,
		endpoints: [{address: %s.11, probe: 10.244.1.1, publicKey: "%s"}, {address: %[2]s.12, probe: 10.244.2.1, publicKey: "%[4]s"}]}}`
	w.east.must(w.east.create("secure", fmt.Sprintf(spec, 75, "203.0.113", public[w.w1], public[w.w2])))
	w.west.must(w.west.create("secure", fmt.Sprintf(spec, 76, "192.0.2", public[w.gw1], public[w.gw2])))
	await(t, func() error { return w.east.shows(reports+w.gw1.Name, "create it in the namespace default") })

	const byteOrderMark = "\uFEFF" // as Notepad saves a key
	const secrets = "/api/v1/namespaces/default/secrets"
	wrong, _ := newKey(t)
	const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {%q: %q, "privateKey": %q}}`
	w.east.must(w.east.Request("POST", secrets, fmt.Sprintf(secret, w.gw1.Name, byteOrderMark+private[w.gw1], wrong), nil))
	w.west.must(w.west.Request("POST", secrets, fmt.Sprintf(secret, w.w1.Name, private[w.w1], private[w.w2]), nil))
	await(t, func() error { return w.worker.reaches("10.75.2.2:80", w.w2, "10.76.3.2") })
	await(t, func() error { return w.east.shows(reports+w.gw2.Name, "KeyMismatch") })
	if keys := w.worker.Glob("/var/lib/causeway/agent/keys/*.key"); len(keys) > 0 {
		t.Errorf("a node that is no gateway has %q", keys)
	}
	w.east.must(w.east.Request("PATCH", secrets+"/keys", fmt.Sprintf(`{"stringData": {"privateKey": %q}}`, private[w.gw2]), nil))
	await(t, func() error {
		if w.east.shows(reports+w.gw2.Name, `"state":"Down"`) == nil {
			return w.east.shows(reports+w.gw2.Name, "no endpoint that is down")
		}
		return w.east.shows(reports+w.gw2.Name, public[w.gw2])
	})

	flow := w.worker.stream(t, "10.75.2.2:80")
	w.fabric.Cut(w.gw1.Node)
	defer w.fabric.Heal(w.gw1.Node)
	await(t, func() error { return w.worker.sends("10.75.2.2", "10.244.2.0") })
	flow.end(t)
	w.east.must(w.east.Request("DELETE", peers+"secure", "", nil))
	w.west.must(w.west.Request("DELETE", peers+"secure", "", nil))
	await(t, func() error { return w.gw2.Command("test", "!", "-e", "/var/lib/causeway/agent/keys/keys.key").Run() })
}

func (w *world) testFailover(t *testing.T) {
	w.east.StopAPIServer()
	w.west.StopAPIServer()
	cut := func(n *node) func() func() {
		return func() func() {
			w.fabric.Cut(n.Node)
			return func() { w.fabric.Heal(n.Node) }
		}
	}
	viaGW2 := func() error {
		return errors.Join(w.worker.sends("10.71.2.2", "10.244.2.0"), w.gw2.sends("10.71.2.2", "203.0.113.11"), w.w1.sends("10.72.3.2", "192.0.2.12"))
	}
	viaW2 := func() error {
		return errors.Join(w.worker.sends("10.71.2.2", "10.244.1.0"), w.gw1.sends("10.71.2.2", "203.0.113.12"), w.w2.sends("10.72.3.2", "192.0.2.11"))
	}
	for _, c := range []struct {
		name    string
		fail    func() (heal func())
		settled func() error
	}{
		{"our gateway dies", cut(w.gw1), viaGW2},
		{"their gateway dies", cut(w.w1), viaW2},
		{"our gateway loses only its way to the peer", func() func() { return w.block("ip saddr 192.0.2.11 ip daddr 203.0.113.0/24") }, viaGW2},
		{"one pair fails, in one direction", func() func() { return w.block("ip saddr 203.0.113.11 ip daddr 192.0.2.11") }, viaW2},
	} {
		t.Run(c.name, func(t *testing.T) {
			await(t, w.healthy)
			out, in := w.worker.stream(t, "10.71.2.2:80"), w.w2.stream(t, "[fd00:72:0:3::2]:80")
			heal := sync.OnceFunc(c.fail())
			defer heal()
			await(t, c.settled)
			await(t, func() error { return w.worker.reaches("10.71.2.2:80", w.w2, "10.72.3.2") })
			heal()
			await(t, w.healthy)
			out.end(t)
			in.end(t)
		})
	}
	t.Run("restarted agents keep their choice and go on choosing", func(t *testing.T) {
		heal := sync.OnceFunc(cut(w.gw1)())
		defer heal()
		await(t, viaGW2)
		for _, n := range []*node{w.worker, w.gw2, w.w1} {
			n.stop()
			n.start()
		}
		if out := w.worker.pod.Run("ping", "-c", "150", "-i", "0.02", "-q", "10.71.2.2"); !strings.Contains(out, " 150 received") {
			t.Errorf("a restart lost packets: %s", out)
		}
		heal()
		await(t, w.healthy)
	})
	t.Run("agents are alive whether or not they have read the cluster", func(t *testing.T) {
		for _, n := range w.east.nodes {
			if _, err := n.get("127.0.0.1:9651", "/healthz"); err != nil {
				t.Error(err)
			}
		}
	})
}
