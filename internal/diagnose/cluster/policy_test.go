package cluster

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

func TestAPeerThatAServiceHidesFromPoliciesIsAWarning(t *testing.T) {
	ports := func(cidr api.CIDR) []api.ExposedPorts { return []api.ExposedPorts{{CIDR: cidr}} }
	policies := Policies{Names: []string{"shop/deny"}, Daemons: []Container{{Name: "kube-router"}}}
	cilium := policies
	cilium.CiliumBalances = true
	for name, c := range map[string]struct {
		spec     api.PeerSpec
		policies Policies
		want     string // in the fix; empty for no finding
	}{
		"a mesh":                    {api.PeerSpec{}, policies, `gatewaySelector, or keep the peer from Services: kubectl patch peer y --type=merge --patch '{"spec":{"expose":["10.244.0.0/16"]}}'`},
		"a mesh and a Service port": {api.PeerSpec{ExposePorts: ports("10.96.0.7/32")}, policies, "take 10.96.0.0/16 out of its expose and exposePorts"},
		"a mesh and a wide expose":  {api.PeerSpec{Expose: []api.CIDR{"10.0.0.0/8"}}, policies, "take 10.96.0.0/16 out"},
		"a mesh and pods alone":     {api.PeerSpec{Expose: []api.CIDR{"10.244.0.0/16"}}, policies, ""},
		"a mesh and pods' ports":    {api.PeerSpec{ExposePorts: ports("10.244.0.0/16")}, policies, ""},
		"a mesh and no policy":      {api.PeerSpec{}, Policies{}, ""},
		"a route peer":              {api.PeerSpec{Route: &api.Route{}}, policies, ""},
		"gateways":                  {api.PeerSpec{GatewaySelector: gatewayLabel}, policies, ""},
		"gateways behind Cilium":    {api.PeerSpec{GatewaySelector: gatewayLabel}, cilium, "keep the peer from Services"},
	} {
		z := healthyCluster("z", 113)
		z.Policies, z.Peers = c.policies, []api.Peer{{Spec: c.spec}}
		z.Peers[0].Name = "y"
		switch got := z.networkPolicies(); {
		case c.want == "" && len(got) == 0:
		case c.want == "" || len(got) != 1 || got[0].ID != "policy-bypassed" || got[0].Peer != "y" || !strings.Contains(got[0].Fix, c.want):
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}
