//go:build kube

package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// testGatewayWithNoAgent gives a new peer a preferred gateway, gw0, that answers ping at
// its address among the pods, as a node on which another CNI has left its bridge does.
func (w *world) testGatewayWithNoAgent(t *testing.T) {
	gw0 := w.fabric.Machine("gw0."+w.east.Name, "192.0.2.9/24")
	gw0.Sh("ip address add 10.244.8.1/32 dev lo; ip route add 10.244.1.0/24 via 192.0.2.11; ip route add 10.244.2.0/24 via 192.0.2.12")
	w.east.register(gw0.Name, 8, "idle", "192.0.2.9/24")
	defer w.east.remove(nodes + gw0.Name)
	await(t, func() error { return w.gw2.Command("ping", "-c1", "-W1", "-I", "10.244.2.1", "10.244.8.1").Run() })

	const spec = `{networks: [{remote: 10.244.0.0/16, mapped: 10.%d.0.0/16}], gatewaySelector: {matchExpressions: [{key: role, operator: In, values: [gateway, idle]}]},
		vxlan: {vni: 7002, endpoints: [{address: %s.11, probe: 10.244.1.1}]}}`
	w.east.must(w.east.create("spare", fmt.Sprintf(spec, 77, "203.0.113")))
	defer w.east.remove(peers + "spare")
	w.west.must(w.west.create("spare", fmt.Sprintf(spec, 78, "192.0.2")))
	defer w.west.remove(peers + "spare")
	await(t, func() error {
		return errors.Join(w.gw2.sends("10.77.1.2", "192.0.2.11"), w.gw2.reaches("10.77.1.2:80", w.w1, "10.78.2.2"), w.worker.reaches("10.77.1.2:80", w.w1, "10.78.3.2"))
	})
}

// testRestartsDuringGatewayUpgrade restarts the other agents while the active gateway's is
// stopped. They then hear no more of that gateway than of one that has never run an agent.
func (w *world) testRestartsDuringGatewayUpgrade(t *testing.T) {
	w.gw1.stop()
	defer w.gw1.start()
	restarted := []*node{w.worker, w.gw2}
	for _, n := range restarted {
		n.stop()
		n.start()
	}
	if out := w.worker.pod.Run("ping", "-c", "500", "-i", "0.02", "-q", "10.71.2.2"); !strings.Contains(out, " 500 received") {
		t.Errorf("the restarts lost packets: %s", out)
	}
	for _, n := range restarted {
		if log := n.agent.Output(); strings.Contains(log, "Moved traffic") {
			t.Errorf("the agent of %s moved traffic:\n%s", n.Name, log)
		}
	}
}

func (w *world) testWindowsNode(t *testing.T) {
	w.east.register("windows", 7, "office", "192.0.2.7/24")
	defer w.east.remove(nodes + "windows")
	w.east.must(w.east.Request("PATCH", nodes+"windows", `{"metadata": {"labels": {"kubernetes.io/os": "windows"}}}`, nil))
	w.east.must(w.east.create("office", `{networks: [{remote: 10.244.0.0/16, mapped: 10.79.0.0/16}], gatewaySelector: {matchLabels: {role: office}},
		vxlan: {vni: 7003, endpoints: [{address: 203.0.113.50}]}}`))
	defer w.east.remove(peers + "office")
	await(t, func() error { return w.east.shows(peers+"office", "NoGateway", "no Linux node matches") })
}
