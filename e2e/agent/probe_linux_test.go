//go:build kube

package agent_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// TestProbeResponder has one node in each cluster, and a partner's server behind the router.
func TestProbeResponder(t *testing.T) {
	f := cluster.NewFabric(lab.New(t))
	east, west := newCluster(t, f, "east", "192.0.2.10/24"), newCluster(t, f, "west", "203.0.113.10/24")
	near, far := east.join(f, "gw", "gateway", "192.0.2.11/24", "2001:db8:1::11/64"), west.join(f, "gw", "gateway", "203.0.113.11/24", "2001:db8:3::11/64")
	near.runPod()
	far.runPod()
	const spec = `{networks: [{remote: 10.244.0.0/16, mapped: 10.%d.0.0/16}], gatewaySelector: {matchLabels: {role: gateway}}, vxlan: {vni: 7001, endpoints: [{address: %s.11, probe: 10.244.1.1}]}}`
	east.must(east.create("west", fmt.Sprintf(spec, 71, "203.0.113")))
	west.must(west.create("east", fmt.Sprintf(spec, 72, "192.0.2")))
	const inPart = "the far side runs an earlier release or no agent"
	says := func(texts ...string) func() error {
		return func() error {
			return errors.Join(near.reaches("10.71.1.2:80", far, "10.72.1.2"), east.shows(peers+"west", texts...))
		}
	}
	fullyProbed := says(`"message":"10.71.1.1 answers through the translation, as it would a pod"`)
	await(t, fullyProbed)

	t.Run("it tells a peer of the link and nothing else, and our own pods nothing", func(t *testing.T) {
		side, err := askResponder(near.pod, "10.71.1.1:9655")
		if keys := strings.Join(slices.Sorted(maps.Keys(side)), " "); err != nil || keys != "cidrs endpoints expose holders networks sources" {
			t.Errorf("the peer is told of %q: %v", keys, err)
		}
		if side, err := askResponder(far.pod, "10.244.1.1:9655"); err == nil {
			t.Errorf("a pod of its own cluster is told %s", side)
		}
	})
	t.Run("the veth has no address, by which Cilium would take it over", func(t *testing.T) {
		if out := near.Run("ip", "-oneline", "address", "show", "dev", "cwvprobe"); strings.Contains(out, "inet") {
			t.Error(out)
		}
	})
	t.Run("the probe pod is repaired", func(t *testing.T) {
		for _, damage := range []string{"ip link delete cwvprobe", "nft delete table inet causeway-probe", "ip route flush dev cwvprobe"} {
			far.Sh(damage)
			await(t, func() error { _, err := askResponder(near.pod, "10.71.1.1:9655"); return err })
		}
	})
	t.Run("a route peer is judged by its pings, and says so", func(t *testing.T) {
		f.Machine("partner", "172.16.0.2/24")
		east.must(east.create("partner", `{networks: [{remote: 172.16.0.2/32, mapped: 10.80.0.2/32}], route: {via: 192.0.2.1, probe: 172.16.0.2}}`))
		defer east.remove(peers + "partner")
		await(t, func() error { return east.shows(peers+"partner", "ProbeAnswered", "TCP was not tested") })
	})
	t.Run("a far side whose agent has stopped is not called broken", func(t *testing.T) {
		await(t, fullyProbed)
		far.stop()
		await(t, says("ProbeAnswered", inPart))
		await(t, func() error { return west.shows(peers+"east", `"reason":"NoAgent","status":"Unknown"`) })
		if out, status := far.Try("causeway", "status", "--conf-dir=/etc/cni/net.d"); status != 1 || !strings.Contains(out, "has stopped") {
			t.Errorf("status ends with %d on the node with no agent:\n%s", status, out)
		}
	})
	t.Run("the first release is judged by what can be probed", func(t *testing.T) {
		release := filepath.Join(lab.PluginPath()[0], "release")
		old := west.machineWithRelease(f, release)
		east.must(east.create("old", `{networks: [{remote: 10.244.0.0/16, mapped: 10.73.0.0/16}], vxlan: {vni: 7002, endpoints: [{address: 203.0.113.12, probe: 10.244.2.1}]}}`))
		west.must(west.create("old", `{networks: [{remote: 10.244.0.0/16, mapped: 10.74.0.0/16}], gatewaySelector: {matchLabels: {role: old}},
			vxlan: {vni: 7002, endpoints: [{address: 192.0.2.11, probe: 10.244.1.1}]}}`))
		judged := func(texts ...string) func() error {
			return func() error {
				return errors.Join(near.reaches("10.73.2.2:80", old, "10.74.1.2"), east.shows(peers+"old", texts...))
			}
		}
		await(t, judged("ProbeAnswered", inPart))
		west.must(west.Request("PATCH", peers+"old", `{"spec": {"expose": ["10.244.2.2/32"]}}`, nil))
		await(t, judged(`"reason":"Degraded"`, "ProbeRefused: 10.73.2.1 refuses the probes"))
	})
}

// machineWithRelease adds the cluster's second node, which runs the programs in a directory.
func (s *testCluster) machineWithRelease(f *cluster.Fabric, dir string) *node {
	n := &node{Node: f.Machine("old."+s.Name, "203.0.113.12/24", "2001:db8:3::12/64"), cluster: s}
	s.register(n.Name, 2, "old", "203.0.113.12/24", "2001:db8:3::12/64")
	n.agent = n.Start(filepath.Join(dir, "causeway-agent"), "--kubeconfig", s.Kubeconfig, "--node-name", n.Name, "--namespace", "default",
		"--cluster-cidr", "10.244.0.0/16,fd00:244::/56", "--service-cidr", "10.96.0.0/16", "--plugin-dir", dir, "--conf-dir", "/etc/cni/net.d", "--bin-dir", "/opt/cni/bin")
	n.runPod()
	return n
}

func askResponder(from *lab.Pod, address string) (side map[string]json.RawMessage, err error) {
	conn, err := from.Conn("tcp", address, lab.Timeout(time.Second))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second)) // the connection is open
	reader := bufio.NewReader(conn)
	if _, err := reader.ReadString('\n'); err != nil {
		return nil, err
	}
	fmt.Fprintln(conn, "{}")
	var answer struct{ Side map[string]json.RawMessage }
	err = json.NewDecoder(reader).Decode(&answer)
	return answer.Side, err
}
