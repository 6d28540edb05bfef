//go:build kube

package kube_test

import (
	"fmt"
	"strings"

	"github.com/causeway-cni/causeway/e2e/cluster"
)

const primaryFile = "/etc/cni/net.d/10-flannel.conflist"

// masqueradeScript has flanneld's rules. Its arguments are the iptables of a
// family, the cluster's CIDR and the node's.
const masqueradeScript = `
$1 -w -t nat -N FLANNEL-POSTRTG
$1 -w -t nat -A POSTROUTING -j FLANNEL-POSTRTG
$1 -w -t nat -A FLANNEL-POSTRTG -m mark --mark 0x4000/0x4000 -j RETURN
$1 -w -t nat -A FLANNEL-POSTRTG -s $3 -d $2 -j RETURN
$1 -w -t nat -A FLANNEL-POSTRTG -s $2 -d $3 -j RETURN
$1 -w -t nat -A FLANNEL-POSTRTG ! -s $2 -d $3 -j RETURN
$1 -w -t nat -A FLANNEL-POSTRTG -s $2 -j MASQUERADE --random-fully
$1 -w -t nat -A FLANNEL-POSTRTG ! -s $2 -d $2 -j MASQUERADE --random-fully`

// installPrimary does what flannel's host-gw backend does.
func (s *testCluster) installPrimary() {
	for _, n := range s.Nodes {
		n.Sysctl("net.ipv6.conf.default.accept_dad", "0")
		n.Sh(`mkdir -p /opt/cni/bin; for p; do cp "$(command -v "$p")" /opt/cni/bin; done`, "loopback", "bridge", "host-local", "portmap")
		for family, subnet := range n.PodCIDRs {
			n.Sh(masqueradeScript, []string{"iptables", "ip6tables"}[family], podCIDRs[family], subnet.String())
			for _, other := range s.Nodes {
				if other != n {
					other.Route(subnet.String(), n.IPs[family].String())
				}
			}
		}
		writePrimary(n, 1500)
	}
}

// writePrimary has what flannel's plugin hands to bridge.
func writePrimary(n *cluster.Node, mtu int) (conflist string) {
	subnets := n.PodCIDRs
	conflist = fmt.Sprintf(`{"cniVersion": "0.3.1", "name": "cbr0", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "mtu": %d,
   "ipam": {"type": "host-local", "ranges": [[{"subnet": "%s"}], [{"subnet": "%s"}]]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}`, mtu, subnets[0], subnets[1])
	n.WriteFile(primaryFile+".new", conflist)
	n.Run("mv", primaryFile+".new", primaryFile)
	return conflist
}

func chainFollowsThePrimary(w *world) {
	n := w.west.worker
	written := writePrimary(n, 1400)
	w.Cleanup(func() { writePrimary(n, 1500) })
	w.timed("following the primary", func() {
		w.eventually(func() error {
			if first := n.ReadFile(n.Glob("/etc/cni/net.d/*.conflist")[0]); !strings.Contains(first, "1400") || !strings.Contains(first, "causeway-remap") {
				return fmt.Errorf("the first conflist lacks the new MTU or the remap plugin:\n%s", first)
			}
			return nil
		})
	})

	p := w.west.runPod(n, "after-rewrite")
	if link := p.Run("ip", "link", "show", "eth0"); !strings.Contains(link, "mtu 1400") {
		w.Errorf("the new pod lacks the primary's new MTU: %s", link)
	}
	if results := n.Sh(`grep -l K8S_POD_NAME.,.after-rewrite /var/lib/cni/results/*-eth0 | xargs sed 's/.*"config":"\([^"]*\)".*/\1/' | base64 -d`); !strings.Contains(results, "causeway-remap") {
		w.Errorf("the runtime started the pod without the remap plugin: %s", results)
	}
	w.west.expectRemote(p, w.east.pods[w.east.worker])
	if n.ReadFile(primaryFile) != written {
		w.Errorf("the primary's file was edited:\n%s", n.ReadFile(primaryFile))
	}
}
