//go:build neighbours

package neighbours_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
)

func TestCalicoWithVXLAN(t *testing.T) {
	n := calico("Always")
	n.more = calicoDropsTheDefaultPort
	runOutcome(t, n)
}

func TestCalicoWithNoEncapsulation(t *testing.T) {
	n := calico("Never")
	n.more = calicoReservesOneAddress
	runOutcome(t, n)
}

// Felix runs alone, so the test does what calico-node does as it starts. Without encapsulation
// Felix also makes the routes between nodes, in place of BIRD.
var felixSettings = []string{
	"FELIX_USAGEREPORTINGENABLED=false", "FELIX_DATASTORETYPE=kubernetes", "FELIX_XDPENABLED=false", "FELIX_METADATAADDR=none",
	"FELIX_LOGFILEPATH=none", "FELIX_LOGSEVERITYSYS=none", "FELIX_DEFAULTENDPOINTTOHOSTACTION=ACCEPT", "FELIX_PROGRAMCLUSTERROUTES=Enabled",
	"FELIX_DebugSkipCTLBCleanup=true", // which would mount the machine's cgroups
}

func calico(vxlanMode string) neighbour {
	return neighbour{directory: "calico", families: 2, kubeProxy: true, namesPodCIDRs: true, blocks: calicoBlocks, start: func(s *site) {
		s.Kubectl("create", "--filename", s.path("crds"))
		s.Kubectl("wait", "--for=condition=Established", "crd", "--all")
		create := func(kind, name, spec string) {
			s.Apply(fmt.Sprintf("{apiVersion: crd.projectcalico.org/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec))
		}
		create("ClusterInformation", "default", "datastoreReady: true")
		create("Tier", "default", "order: 1000000")
		for family, blockSize := range []int{26, 122} {
			create("IPPool", fmt.Sprint("pool-", family), fmt.Sprintf("cidr: %q, blockSize: %d, vxlanMode: %s, ipipMode: Never, natOutgoing: true, nodeSelector: all()", podCIDRs[family], blockSize, vxlanMode))
		}
		for _, n := range s.Nodes {
			s.startCalico(n, vxlanMode == "Always")
		}
	}}
}

func (s *site) startCalico(n *cluster.Node, vxlan bool) {
	n.Sh(`ln -s "$1" $2/calico; ln -s "$1" $2/calico-ipam`, s.path("calico"), binDir)
	n.WriteFile("/var/lib/calico/nodename", n.Name)
	config := fmt.Sprintf(`"type": "calico", "datastore_type": "kubernetes", "nodename": %q, "policy": {"type": "k8s"}, "kubernetes": {"kubeconfig": %q},
  "ipam": {"type": "calico-ipam", "assign_ipv6": "true"}`, n.Name, s.Kubeconfig)
	annotations := []string{fmt.Sprintf("projectcalico.org/IPv4Address=%s/24", n.IPs[0]), fmt.Sprintf("projectcalico.org/IPv6Address=%s/64", n.IPs[1])}
	if vxlan {
		var result struct {
			IPs []struct{ Address netip.Prefix }
		}
		s.must(json.Unmarshal([]byte(n.Sh(`echo "$1" | CNI_COMMAND=ADD CNI_CONTAINERID=$2 CNI_NETNS=/dev/null CNI_IFNAME=vxlan CNI_PATH=$3 $3/calico-ipam 2>/dev/null`,
			`{"cniVersion": "1.0.0", "name": "tunnels", `+config+"}", n.Name, binDir)), &result))
		for family, ip := range result.IPs {
			annotations = append(annotations, fmt.Sprintf("projectcalico.org/%sVXLANTunnelAddr=%s", familyNames[family], ip.Address.Addr()))
		}
	}
	s.Kubectl(append([]string{"annotate", "node", n.Name}, annotations...)...)
	n.StartDaemon(append([]string{"KUBECONFIG=" + s.Kubeconfig, "FELIX_FELIXHOSTNAME=" + n.Name}, felixSettings...), s.path("calico-felix"))
	s.Eventually(func() error {
		if out, status := n.Try("iptables", "-S", "cali-INPUT"); status != 0 {
			return fmt.Errorf("the Felix of %s is not up: %s", n.Name, out)
		}
		return nil
	})
	n.WriteFile(confDir+"/10-calico.conflist", `{"cniVersion": "1.0.0", "name": "k8s-pod-network", "plugins": [{`+config+`},
  {"type": "portmap", "snat": true, "capabilities": {"portMappings": true}}]}`)
}

func calicoBlocks(s *site, n *cluster.Node) (blocks []netip.Prefix) {
	var affinities struct {
		Items []struct {
			Spec struct {
				Node string
				CIDR netip.Prefix
			}
		}
	}
	s.must(s.Get("/apis/crd.projectcalico.org/v1/blockaffinities", &affinities))
	for _, a := range affinities.Items {
		if a.Spec.Node == n.Name {
			blocks = append(blocks, a.Spec.CIDR)
		}
	}
	return blocks
}

func calicoDropsTheDefaultPort(w *world) {
	dropped := w.vxlanPeer()
	dropped.VXLAN.Port = 0
	w.writePeers(w.worker.Node, dropped)
	w.worker.Try("causeway", "apply")
	w.check("doctor names the rule", func() error {
		if out, status := w.worker.Try("causeway", "doctor"); status == 0 || !strings.Contains(out, "cali-INPUT") {
			return fmt.Errorf("exit status %d:\n%s", status, out)
		}
		return nil
	})

	w.writePeers(w.worker.Node)
	w.worker.Run("causeway", "apply")
	w.worker.Run("causeway", "peer", "add", "vxlan", "--vni=7001", "--endpoint="+w.vxlan.Addr().String(), "--remote="+podCIDRs[0]+"="+w.vxlan.mapped[0], "--remote="+podCIDRs[1]+"="+w.vxlan.mapped[1])
	w.worker.Run("causeway", "apply")
	w.checkLink("the port of peer add", w.vxlan, w.worker)
}

func calicoReservesOneAddress(w *world) {
	expect := func(step string, want int) {
		if have := strings.Count(w.Kubectl("get", "ipamhandles.crd.projectcalico.org", "--output=name"), ".causeway-"); have != want {
			w.t.Errorf("after %s Calico has %d reservations, want %d", step, have, want)
		}
	}
	expect("install and apply", len(w.Nodes))
	w.gw2.Run("causeway", "apply", "--remove")
	expect("apply --remove", len(w.Nodes)-1)
	w.gw2.Run("causeway", "apply")
	expect("another apply", len(w.Nodes))
}
