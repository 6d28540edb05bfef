package pools

import (
	"testing"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

func TestAReleasedAddressGoesToTheNextNamespaceUnlessItIsReserved(t *testing.T) {
	for want, reserved := range map[string][]string{"10.0.0.1": nil, "10.0.0.2": {"10.0.0.1"}} {
		c := Cluster{Pools: []api.EgressPool{newPool("p", cidr("10.0.0.0/29", "a"))}, Running: always, Namespaces: []Namespace{{Name: "old", Pool: "p"}}}
		if got := addresses(c.settle()[0].Namespaces[0]); got != "10.0.0.1" {
			t.Fatalf("the first namespace has %q", got)
		}
		c.Namespaces = nil
		c.settle()
		c.Pools[0].Spec.CIDRAssignments = []api.CIDRAssignment{cidr("10.0.0.0/29", "a", reserved...)}
		c.Namespaces = []Namespace{{Name: "new", Pool: "p"}}
		if got := addresses(c.settle()[0].Namespaces[0]); got != want {
			t.Errorf("with %v reserved, the next namespace has %q, want %s", reserved, got, want)
		}
	}
}
