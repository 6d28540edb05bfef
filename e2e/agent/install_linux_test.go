//go:build kube

package agent_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestAgentReplacesAnotherCNIOnlyWhenTold(t *testing.T) {
	t.Parallel()
	const primary = `{"cniVersion": "1.0.0", "name": "cbr0", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.1.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`
	f := cluster.NewFabric(lab.New(t))
	s := newCluster(t, f, "east", "192.0.2.10/24")
	n := &node{Node: f.Machine("worker.east", "192.0.2.11/24", "2001:db8:1::11/64"), cluster: s}
	s.register(n.Name, 1, "worker", "192.0.2.11/24", "2001:db8:1::11/64")
	s.register("far.east", 2, "worker", "198.51.100.12/24", "2001:db8:2::12/64")
	n.WriteFile("/etc/cni/net.d/10-main.conflist", primary)
	n.Network(primary).Pod("old").Serve(80)
	restart := func(flags ...string) {
		if n.agent != nil {
			n.stop()
		}
		n.start(flags...)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.pastLog + n.agent.Output())
		}
	})
	ready := func() error { _, err := n.get("127.0.0.1:9651", "/readyz"); return err }
	hasOverlay := func() bool { return slices.Contains(n.Links(), "cwnodes") }

	restart()
	await(t, func() error { return s.shows(reports+n.Name, "10-main.conflist", "chain=true", "takeover=true") })
	if files := n.Glob("/etc/cni/net.d/*"); len(files) != 1 || hasOverlay() || ready() == nil {
		t.Fatalf("the agent that refuses is ready, or has left the files %q and the devices %q", files, n.Links())
	}

	restart("--takeover")
	n.runPod()
	n.pod.Expect("tcp", "10.244.1.2:80", "old", "10.244.1.3")

	restart() // as after an upgrade
	await(t, ready)
	if !hasOverlay() {
		t.Fatal("the node has no overlay as the primary")
	}

	restart("--chain")
	await(t, func() error {
		if hasOverlay() {
			return errors.New("the overlay is left behind another CNI")
		}
		return errors.Join(ready(), s.shows(reports+n.Name, "chained", "InstallWarning", "there is no plugin ptp"))
	})
}
