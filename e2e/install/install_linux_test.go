package install

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	confDir   = "/etc/cni/net.d"
	peersFile = "/etc/causeway/peers.json"
	peers     = `{"version": 1, "peers": [{"name": "other", "networks": [{"remote": "10.50.0.0/16", "mapped": "10.71.0.0/16"}],
		"vxlan": {"vni": 7001, "endpoints": [{"address": %q}]}}]}`
	farList = `{"cniVersion": "1.0.0", "name": "causeway", "plugins": [
		{"type": "causeway-veth", "ipam": {"type": "causeway-ipam", "subnet": "10.50.2.0/24"}},
		{"type": "causeway-remap", "localCIDRs": ["10.50.0.0/16"], "peersFile": "` + peersFile + `"}]}`
	multusFile = `{"cniVersion": "1.1.0", "name": "multus-cni-network", "type": "multus"}`
)

// node has a peer with the same pod CIDR.
//
//	pods 10.50.1.0/24 -- node 192.0.2.1 -- 192.0.2.2 far -- server 10.50.2.2, dialled as 10.71.2.2
type node struct {
	*lab.Node
	t *testing.T
}

func newNode(t *testing.T) node {
	l := lab.New(t)
	n, far := node{l.Node("node"), t}, l.Node("far")
	l.Link(n.Port("eth0", "192.0.2.1/24"), far.Port("eth0", "192.0.2.2/24"))
	n.WriteFile(peersFile, fmt.Sprintf(peers, "192.0.2.2"))
	far.WriteFile(peersFile, fmt.Sprintf(peers, "192.0.2.1"))
	far.Network(farList).Pod("server").Serve(80)
	return n
}

// primary writes a bridge network's file, and returns the network.
func (n node) primary(ipam string) *lab.Network {
	list := `{"cniVersion": "1.0.0", "name": "cbr0", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipam": ` + ipam + `}]}`
	n.WriteFile(confDir+"/10-main.conflist", list)
	return n.Network(list)
}

// install returns the network that it has installed.
func (n node) install(flags string) *lab.Network {
	n.t.Helper()
	out := n.Run("causeway", strings.Fields("install --json --runtime containerd --conf-dir "+confDir+" --bin-dir /opt/cni/bin --local-cidr 10.50.0.0/16 --peers-file "+peersFile+" "+flags)...)
	var report struct{ File string }
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		n.t.Fatalf("%v: %s", err, out)
	}
	return n.Network(n.ReadFile(report.File))
}

func reachesThePeer(p *lab.Pod, mappedSource string) {
	p.Expect("tcp", "10.71.2.2:80", "server", mappedSource)
}

func TestGCBehindMultusKeepsRunningPods(t *testing.T) {
	n := newNode(t)
	n.WriteFile(confDir+"/00-multus.conf", multusFile)
	network := n.install("--subnet 10.50.1.0/24")
	pod := network.Pod("web")
	if err := network.GC(); err != nil { // libcni would DEL each pod in its cache
		t.Fatal(err)
	}
	reachesThePeer(pod, "10.71.1.2")
}

func TestGCKeepsMultussPodsOnAListWrittenBeforeMultusCame(t *testing.T) {
	n := newNode(t)
	network := n.install("--subnet 10.50.1.0/24")
	pod, leaked := network.Pod("web"), network.Pod("leaked")
	// The runtime's cache has the pod under the network that the runtime called.
	cached := n.ReadFile("/var/lib/cni/results/causeway-" + pod.ID + "-eth0")
	network.Forget()
	n.WriteFile("/var/lib/cni/results/multus-cni-network-"+pod.ID+"-eth0", strings.Replace(cached, `"networkName":"causeway"`, `"networkName":"multus-cni-network"`, 1))
	if err := network.GC(); err != nil {
		t.Fatal(err)
	}
	reachesThePeer(pod, "10.71.1.2")
	if leases := n.Glob("/var/lib/cni/networks/causeway/10.*"); len(leases) != 1 || len(leaked.Links()) != 0 {
		t.Errorf("the leases are %q, and the pod that nothing knows has %q", leases, leaked.Links())
	}
}

func TestTakeoverGivesOutNoRunningPodsAddress(t *testing.T) {
	const elsewhere = `{"type": "host-local", "subnet": "10.50.1.0/24", "dataDir": "/run/leases"}`
	for name, c := range map[string]struct{ ipam, flags, leases string }{
		"leases in another directory": {elsewhere, "", "/run/leases/cbr0"},
		"another name":                {elsewhere, "--name pods", "/var/lib/cni/networks/pods"},
		"no lease files":              {`{"type": "static", "addresses": [{"address": "10.50.1.2/24", "gateway": "10.50.1.1"}]}`, "", "/var/lib/cni/networks/causeway"},
	} {
		for _, cached := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", cached ", cached), func(t *testing.T) {
				n := newNode(t)
				former := n.primary(c.ipam)
				old := former.Pod("old")
				if !cached {
					former.Forget()
				}
				n.install("--subnet 10.50.1.0/24 " + c.flags)
				network := n.install("--subnet 10.50.1.0/24 " + c.flags)
				reachesThePeer(network.Pod("new"), "10.71.1.3")

				if cached {
					network.MustDel(old) // as containerd does
					if left := n.Glob(c.leases + "/10.*"); len(left) != 1 || !strings.HasSuffix(left[0], ".3") {
						t.Errorf("with the old pod deleted, the leases are %q", left)
					}
				}
			})
		}
	}
}

func TestChangeOfModeOrNameRemovesTheOldState(t *testing.T) {
	n := newNode(t)
	n.primary(`{"type": "host-local", "subnet": "10.50.3.0/24"}`)
	n.WriteFile("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.50.0.0/16\nFLANNEL_SUBNET=10.50.1.1/24\nFLANNEL_MTU=1450\n")
	for i, step := range []struct{ flags, source, gone string }{
		{"--chain", "10.71.3.2", "-causeway"},
		{"--flannel", "10.71.1.2", "cbr0"},
		{"--flannel --name pods", "10.71.1.2", "-causeway"},
		{"--chain", "10.71.3.3", "pods"},
	} {
		network := n.install(step.flags)
		pod := network.Pod(fmt.Sprint("web", i))
		reachesThePeer(pod, step.source)
		if tables := n.Run("nft", "list", "tables"); strings.Contains(tables, step.gone) {
			t.Errorf("after install %s the tables are:\n%s", step.flags, tables)
		}
		network.MustDel(pod)
	}
}

func TestPrimaryThatTakesOverFromUsGivesOutNoRunningPodsAddress(t *testing.T) {
	n := newNode(t)
	n.install("--subnet 10.50.1.0/24").Pod("old")
	n.primary(`{"type": "host-local", "subnet": "10.50.1.0/24"}`)
	reachesThePeer(n.install("--chain").Pod("new"), "10.71.1.3")
}

func TestCommandRemovesTheCopyOfAPrimaryThatHasGone(t *testing.T) {
	n := newNode(t)
	n.primary(`{"type": "host-local", "subnet": "10.50.1.0/24"}`)
	n.install("--chain")
	n.Run("rm", confDir+"/10-main.conflist")
	out, status := n.Try("causeway", "install", "--chain", "--local-cidr", "10.50.0.0/16", "--conf-dir", confDir, "--bin-dir", "/opt/cni/bin")
	if left := n.Glob(confDir + "/*.conflist"); status != 1 || len(left) > 0 || !strings.Contains(out, "removed") {
		t.Errorf("status %d, and %q is left: %s", status, left, out)
	}
}

func TestInstallWarnsOfPodsThatItCutsOff(t *testing.T) {
	const warning = "may not reach new ones"
	for name, cached := range map[string]bool{"in the runtime's cache": true, "known only to the kernel": false} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			former := n.primary(`{"type": "host-local", "subnet": "10.50.1.0/24"}`)
			former.Pod("old")
			if !cached {
				former.Forget()
			}
			out, status := n.Try("causeway", "install", "--subnet", "10.50.1.0/24", "--conf-dir", confDir, "--bin-dir", "/opt/cni/bin")
			if status != 0 || strings.Count(out, warning) != 1 {
				t.Errorf("status %d, want %q once:\n%s", status, warning, out)
			}
		})
	}
}

func TestInstallWarnsOfABridgeThatIsNoGateway(t *testing.T) {
	n := newNode(t)
	n.primary(`{"type": "host-local", "subnet": "10.50.1.0/24"}`)
	for _, warns := range []bool{false, true} {
		out, status := n.Try("causeway", "install", "--chain", "--local-cidr", "10.50.0.0/16", "--conf-dir", confDir, "--bin-dir", "/opt/cni/bin")
		if status != 0 || strings.Contains(out, "bypass the node") != warns {
			t.Errorf("status %d, want a warning: %t:\n%s", status, warns, out)
		}
		n.Run("sed", "-i", "s/true/false/", confDir+"/10-main.conflist")
	}
}
