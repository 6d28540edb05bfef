// Package doctor runs causeway doctor on nodes with real kernel state.
package doctor

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

func TestMain(m *testing.M) { lab.Main(m) }

const file = "/etc/cni/net.d/10-causeway.conflist"

const conflist = `{"cniVersion": "1.0.0", "name": "causeway", "plugins": [
	{"type": "causeway-veth", "ipMasq": true, "ipam": {"type": "causeway-ipam", "subnet": "10.127.66.0/24"}},
	{"type": "causeway-remap", "localCIDRs": ["10.127.64.0/18"], "peers": [{"name": "t",
		"networks": [{"remote": "10.127.64.0/18", "mapped": "10.71.0.0/18"}],
		"vxlan": {"vni": 7001, "endpoints": [{"address": "192.0.2.2"}]}}]}]}`

// node 192.0.2.1 -- 192.0.2.2 far
func newNode(t *testing.T, config string) *lab.Node {
	lab.Need(t, "ip", "nft")
	l := lab.New(t)
	node := l.Node("node")
	l.Link(node.Port("eth0", "192.0.2.1/24"), l.Node("far").Port("eth0", "192.0.2.2/24"))
	node.WriteFile(file, config)
	return node
}

func state(node *lab.Node) string {
	return node.Sh(`ip -br link | cut -d' ' -f1; ip -4 rule; ip -4 route show table all; nft --stateless list ruleset
		cat /proc/sys/net/ipv4/ip_forward; find /run /var/lib /etc/cni -type f ! -name '*.lock' | sort`)
}

// expect runs doctor, and compares the IDs of its findings, less the notes about
// this machine. It also sees that doctor leaves the node as it was, lock files apart.
func expect(t *testing.T, node *lab.Node, status int, want string, args ...string) {
	t.Helper()
	args = append([]string{"doctor", "--json", "--runtime=containerd@2.4"}, args...)
	for _, dir := range lab.PluginPath() {
		args = append(args, "--bin-dir", dir)
	}
	before := state(node)
	out, got := node.Try("causeway", args...)
	if after := state(node); after != before {
		t.Errorf("doctor changed the node from\n%s\nto\n%s", before, after)
	}
	var report doctor.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var ids []string
	for _, f := range report.Findings {
		if f.ID != "runtime-unknown" && f.ID != "kernel-unknown" {
			ids = append(ids, f.ID)
		}
	}
	if slices.Sort(ids); got != status || strings.Join(ids, " ") != want {
		t.Errorf("status %d with %q, want %d with %q:\n%s", got, ids, status, want, out)
	}
}

func TestDamageToTheNodeIsFoundAndItsFixCuresIt(t *testing.T) {
	t.Parallel()
	node := newNode(t, conflist)
	expect(t, node, 0, "state-absent")
	expect(t, node, 1, "state-drift", "--config", file)
	node.Network(conflist).Pod("web")
	expect(t, node, 0, "")
	for _, damage := range []string{"nft flush ruleset", "ip link delete $(ip -br link show type vxlan | cut -d' ' -f1)", "echo 0 >/proc/sys/net/ipv4/ip_forward"} {
		node.Sh(damage)
		expect(t, node, 1, "state-drift")
		node.Run("causeway", "apply")
		expect(t, node, 0, "")
	}
}

func TestCollisionsWithTheNodesOwnNetworkAreFound(t *testing.T) {
	t.Parallel()
	const bridge = `{"cniVersion": "1.0.0", "name": "b", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}]}`
	expect(t, newNode(t, bridge), 1, "gateway-is-host")

	node := newNode(t, conflist)
	node.Run("ip", "address", "add", "10.71.0.1/24", "dev", "eth0")
	expect(t, node, 1, "peers-refused state-absent")
}

func TestAPeerWithNoRouteIsFound(t *testing.T) {
	t.Parallel()
	node := newNode(t, strings.Replace(conflist, "192.0.2.2", "198.51.100.2", 1))
	expect(t, node, 1, "peer-unreachable state-absent")
}

func TestWithoutRootDoctorSaysThatItCouldNotLook(t *testing.T) {
	t.Parallel()
	lab.Need(t, "setpriv")
	node := newNode(t, conflist)
	node.Must(func() error { return os.Chmod(file, 0o600) })
	// The program is opened first, since its directory may be closed to others.
	out, status := node.Try("sh", "-c", `exec 3<"$(command -v causeway)"; setpriv --reuid=65534 /proc/self/fd/3 doctor --conf-dir /etc/cni/net.d`)
	if status != 1 || !strings.Contains(out, "[probe-failed]") || strings.Contains(out, "[file-broken]") || strings.Contains(out, "[no-network]") {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestADualStackNodeWithAPodIsHealthy(t *testing.T) {
	t.Parallel()
	const dual = `{"cniVersion": "1.0.0", "name": "causeway", "plugins": [{"type": "causeway-veth",
		"ipam": {"type": "causeway-ipam", "ranges": [[{"subnet": "10.127.66.0/24"}], [{"subnet": "fd00:66::/64"}]]}}]}`
	node := newNode(t, dual)
	node.Network(dual).Pod("web")
	expect(t, node, 0, "")
}
