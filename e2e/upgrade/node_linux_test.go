package upgrade_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

const (
	confDir, binDir = "/etc/cni/net.d", "/opt/cni/bin"
	peersFile       = "/etc/causeway/peers.json"
	keyFile         = "/etc/causeway/wireguard.key"
)

var runtimeFlags = []string{"--runtime", "containerd@2.1", "--conf-dir", confDir, "--bin-dir", binDir}

// current and released return the directories of the two versions' programs.
func current() string  { return lab.PluginPath()[0] }
func released() string { return filepath.Join(current(), "release") }

// A node runs Causeway as its only plugin, from the directory that install fills.
type node struct {
	*lab.Node
	t       *testing.T
	number  int // of its pod subnets
	peers   []peer.Spec
	version string // the directory of the programs last installed
	network *lab.Network
	pods    []*lab.Pod
	started int

	resident  *lab.Pod // a pod of the release that serves, and stays to the end
	untouched lab.State
}

func (n *node) subnets() []string {
	return []string{fmt.Sprintf("10.127.%d.0/28", n.number), fmt.Sprintf("fd00:127:0:%d::/124", n.number)}
}

func (n *node) writePeers() {
	data, err := json.Marshal(map[string]any{"version": 1, "peers": n.peers})
	if err != nil {
		n.t.Fatal(err)
	}
	n.WriteFile(peersFile, string(data))
}

func (n *node) causeway(args ...string) string {
	n.t.Helper()
	return n.Run(filepath.Join(n.version, "causeway"), slices.Concat(args, runtimeFlags)...)
}

// install runs a version's install, and loads the conflist as a runtime would.
func (n *node) install(version string) {
	n.t.Helper()
	n.version = version
	var report struct{ File string }
	out := n.causeway("install", "--json", "--peers-file", peersFile,
		"--subnet", strings.Join(n.subnets(), ","), "--local-cidr", podCIDR+","+podCIDR6)
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		n.t.Fatalf("install on %s printed %s: %v", n.Name, out, err)
	}
	for _, plugin := range []string{"causeway-veth", "causeway-ipam", "causeway-remap"} {
		n.Run("cmp", filepath.Join(version, plugin), filepath.Join(binDir, plugin))
	}
	n.network = n.Network(n.ReadFile(report.File))
	n.network.CNI.Path = []string{binDir}
}

// startOnRelease gives the node an install, node state, leases and pods of the release.
func (n *node) startOnRelease() {
	n.t.Helper()
	if _, err := os.Stat(released()); err != nil {
		lab.Unavailable(n.t, "the released programs are not built: run `make release-programs`")
	}
	n.untouched = n.State()
	n.writePeers()
	n.install(released())
	n.resident = n.addPod()
	n.resident.Serve(80)
	n.addPod()
	n.addPod()
}

// addPod starts a pod, which must get addresses that no running pod has.
func (n *node) addPod() *lab.Pod {
	n.t.Helper()
	n.started++
	pod := n.network.Pod(fmt.Sprint(n.Name, "-", n.started))
	n.keep(pod)
	return pod
}

func (n *node) keep(pod *lab.Pod) {
	n.t.Helper()
	addrs := pod.Addrs()
	if len(addrs) != 2 {
		n.t.Fatalf("%s has the addresses %v, want one of each family", pod.Name, addrs)
	}
	for _, other := range n.pods {
		if slices.ContainsFunc(other.Addrs(), func(a netip.Addr) bool { return slices.Contains(addrs, a) }) {
			n.t.Fatalf("%s got %v, and %s has %v", pod.Name, addrs, other.Name, other.Addrs())
		}
	}
	n.pods = append(n.pods, pod)
}

// fillPool starts pods until no address is left, and returns how many are running.
func (n *node) fillPool() int {
	n.t.Helper()
	for {
		pod := n.Pod(fmt.Sprint(n.Name, "-filler-", len(n.pods)))
		if _, err := n.network.Add(pod); err != nil {
			n.network.MustDel(pod)
			return len(n.pods)
		}
		n.keep(pod)
	}
}

func (n *node) deletePod(pod *lab.Pod) {
	n.t.Helper()
	n.network.MustDel(pod)
	if links := pod.Links(); len(links) > 0 {
		n.t.Errorf("DEL left %v in %s", links, pod.Name)
	}
	pod.Delete()
	n.pods = slices.DeleteFunc(n.pods, func(p *lab.Pod) bool { return p == pod })
}

// expectHealthy runs CHECK on every pod, and status, which fails on any drift.
func (n *node) expectHealthy() {
	n.t.Helper()
	for _, pod := range n.pods {
		if err := n.network.Check(pod); err != nil {
			n.t.Errorf("CHECK of %s: %v", pod.Name, err)
		}
	}
	n.causeway("status")
}

// uninstall deletes the pods, and expects the node to end as it began. Sysctls, the
// peers file, the log, locks and causeway-veth's caches in /run may stay.
func (n *node) uninstall() {
	n.t.Helper()
	for len(n.pods) > 0 {
		n.deletePod(n.pods[0])
	}
	n.version = current()
	n.causeway("uninstall")
	if diff := n.State().Without("sysctl").Diff(n.untouched.Without("sysctl")); diff != "" {
		n.t.Errorf("uninstall left %s changed:\n%s", n.Name, diff)
	}
	left := n.Sh(`find "$@" ! -type d ! -name plugins.log ! -name '*lock' ! -path '/run/*/veth/*' 2>/dev/null || true
		find /var/lib/cni/networks -name '10.*' -o -name 'fd00*'`, confDir, binDir, "/run/causeway", "/var/lib/causeway", "/run/wireguard")
	if left != "" {
		n.t.Errorf("uninstall left files on %s:\n%s", n.Name, left)
	}
}
