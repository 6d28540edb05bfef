package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

func chain(c *Cluster) {
	for _, n := range c.Nodes {
		n.Report.Mode = api.Chained
	}
}

func TestExportPicksAPortThatCalicoLetsThroughAndBothSidesAgreeOn(t *testing.T) {
	link := func(vni int32, port api.Port, ready metav1.ConditionStatus) []api.Peer {
		return []api.Peer{{
			Spec:   api.PeerSpec{GatewaySelector: gatewayLabel, VXLAN: &api.VXLAN{VNI: vni, Port: port}},
			Status: api.PeerStatus{Conditions: []metav1.Condition{{Type: api.Ready, Status: ready}}},
		}}
	}
	for _, tc := range []struct {
		name             string
		calico           bool
		calicoPort, flag api.Port
		peers            []api.Peer
		want             api.Port
		note             string
	}{
		{name: "no Calico"},
		{name: "Calico", calico: true, want: 14789, note: "--port 14789"},
		{name: "Calico on another port", calico: true, calicoPort: 14789},
		{name: "the user insists", calico: true, flag: 4789, want: 4789, note: "externalNodesList"},
		{name: "the other side has Calico", peers: link(7001, 14789, "False"), want: 14789, note: "same VNI"},
		{name: "another link", peers: link(7002, 14789, "True")},
		{name: "the other side exported first", calico: true, peers: link(7001, 4789, "False"), want: 14789, note: "export there after"},
		{name: "a link that works on Calico's port", calico: true, peers: link(7001, 4789, "True")},
	} {
		c := healthyCluster("z", 113)
		chain(c)
		c.Nodes[0].CalicoVXLAN, c.Primary.CalicoPort, c.Peers = tc.calico, tc.calicoPort, tc.peers
		p, notes, err := Export(c, Offer{Name: "z", VNI: 7001, Port: int32(tc.flag), Gateways: gatewayLabel})
		if err != nil || p.Spec.VXLAN.Port != tc.want || !strings.Contains(fmt.Sprint(notes), tc.note) || tc.note == "" && len(notes) > 0 {
			t.Errorf("%s: got %+v, %q, %v, want port %d and %q", tc.name, p.Spec.VXLAN, notes, err, tc.want, tc.note)
		}
	}
}

func TestMeshExportTrustsPodCIDRsOnlyWhereThePrimaryDoes(t *testing.T) {
	const a = "a.ec2.internal"
	for want, change := range map[string]func(*Cluster){
		"in Calico's blocks": func(c *Cluster) { c.Primary.CalicoIPAM = true },
		"could not list":     func(c *Cluster) { c.Nodes[0].Calico, c.Primary.Unread = true, errors.New("list") },
		"[10.244.1.0/24 ":    func(c *Cluster) { c.Nodes[0].Calico = true }, // Canal
		"would have to list": func(c *Cluster) { c.Primary.Unread = errors.New("list") },
		"has no spec.ipam":   func(c *Cluster) { c.Primary.CiliumCIDRs = map[string][]netip.Prefix{a: nil} },
		"[10.244.0.0/23 10.96.0.0/16]": func(c *Cluster) {
			c.Primary.CiliumCIDRs = map[string][]netip.Prefix{a: {netip.MustParsePrefix("10.244.0.0/23")}}
		},
	} {
		got, err := export(func(c *Cluster, o *Offer) { o.Gateways = nil; change(c) })
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("got %s, %v, want %q", got, err, want)
		}
	}
}

func TestPoliciesThatNothingEnforcesAreAWarning(t *testing.T) {
	const warning = "warning:policy-unenforced"
	with := func(change func(*Cluster), daemons ...Container) func(z, _ *Cluster) {
		return func(z, _ *Cluster) {
			z.Policies = Policies{Names: []string{"shop/deny"}, Daemons: daemons}
			change(z)
		}
	}
	alone := func(*Cluster) {}
	k3s := func(args string) func(*Cluster) {
		return func(c *Cluster) { c.Nodes[0].K3sArgs, c.Nodes[1].K3sArgs = args, `["agent"]` }
	}
	check(t, "", false, []fault{
		{"no engine", with(chain, Container{Name: "kube-flannel"}), warning, []string{"shop/deny", "kube-router"}},
		{"kube-router", with(alone, Container{Image: "registry.example:5000/cloudnativelabs/kube-router:v2.1.0@sha256:0"}), "", nil},
		{"kube-router without its firewall", with(alone, Container{Name: "kube-router", Args: []string{"--run-firewall=false"}}), warning, nil},
		{"Calico", with(chain, Container{Name: "calico-node"}), "", nil},
		{"Calico, but not as the CNI", with(alone, Container{Name: "calico-node"}), warning, nil},
		{"Cilium", with(chain, Container{Name: "cilium-agent"}), "", nil},
		{"Cilium with policy off", with(func(c *Cluster) { chain(c); c.Policies.CiliumOff = true }, Container{Name: "cilium-agent"}), warning, nil},
		{"AWS by default", with(chain, Container{Name: "aws-eks-nodeagent", Args: []string{"--enable-network-policy=false"}}), warning, nil},
		{"k3s", with(k3s(`["server"]`)), "", nil},
		{"k3s with policy off", with(k3s(`["server","--disable-network-policy"]`)), warning, nil},
		{"no right to list", with(func(c *Cluster) { c.Policies.Unread = errors.New("list") }), "note:probe-failed", nil},
	})
}
