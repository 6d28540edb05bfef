package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

const secret = "keys.k8s.local"

var gatewayLabel = &metav1.LabelSelector{MatchLabels: map[string]string{"gateway": "zcluster.k8s.local"}}

func addrs(texts ...string) (out []netip.Addr) {
	for _, text := range texts {
		out = append(out, netip.MustParseAddr(text))
	}
	return out
}

// healthyCluster returns a healthy cluster of the nodes a.ec2.internal to c.ec2.internal,
// the first two being gateways. Their ExternalIPs are 203.0.NET.1 and so on.
func healthyCluster(name string, net int) *Cluster {
	c := &Cluster{Name: name, Installed: true, Namespace: "causeway-system", Agents: map[string]Agent{}, Keys: map[string]map[string]string{secret: {}}}
	for i := 1; i <= 3; i++ {
		n := &Node{
			Name: fmt.Sprintf("%c.ec2.internal", 'a'+i-1), ProviderID: fmt.Sprint("aws:///i-", i),
			InternalIPs: addrs(fmt.Sprintf("172.20.%d.%d", net, i)), ExternalIPs: addrs(fmt.Sprintf("203.0.%d.%d", net, i)),
			PodCIDRs: []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i))},
			Report: &api.NodeStatus{
				Mode: api.Primary, ClusterCIDRs: []string{"10.244.0.0/16"}, ServiceCIDRs: []string{"10.96.0.0/16"},
				SourceAddresses: []string{fmt.Sprintf("10.244.%d.1", i)}, OverlayPort: 8472,
			},
		}
		if i < 3 {
			n.Labels = gatewayLabel.MatchLabels
		}
		c.Nodes, c.Agents[n.Name] = append(c.Nodes, n), Agent{Running: true, Ready: true}
		c.Keys[secret][n.Name] = fmt.Sprintf("public-%d-%d", net, i)
	}
	return c
}

// peered returns two healthy clusters that have applied each other's exports.
func peered(t *testing.T, secret string) (z, y *Cluster) {
	t.Helper()
	z, y = healthyCluster("zcluster.k8s.local", 113), healthyCluster("ycluster.k8s.local", 114)
	for from, to := range map[*Cluster]*Cluster{z: y, y: z} {
		p, _, err := Export(from, Offer{Name: from.Name, VNI: 7001, Secret: secret, Gateways: gatewayLabel, TheirGateways: gatewayLabel})
		if err != nil {
			t.Fatal(err)
		}
		p.Status.Conditions = []metav1.Condition{{Type: api.Accepted, Status: metav1.ConditionTrue}}
		to.Peers = []api.Peer{p}
		for _, n := range to.Nodes {
			n.Report.Peers = []api.PeerReport{{Name: p.Name, Ready: metav1.ConditionTrue}}
		}
	}
	return z, y
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
