package pools

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

func always(string) bool { return true }

func newPool(name string, assignments ...api.CIDRAssignment) api.EgressPool {
	p := api.EgressPool{Spec: api.EgressPoolSpec{TopologyLabel: "site", CIDRAssignments: assignments}}
	p.Name = name
	return p
}

func cidr(text, site string, reserved ...string) api.CIDRAssignment {
	return api.CIDRAssignment{CIDR: text, LabelValue: site, ReservedIPs: reserved}
}

// nodes are in the site that their name starts with.
func nodes(names ...string) (all []Node) {
	for _, name := range names {
		all = append(all, Node{name, labels.Set{"site": name[:1]}})
	}
	return all
}

// settle allocates, and records the outcome as the agent would.
func (c *Cluster) settle() []Allocation {
	all := c.Allocate()
	c.Pools = nil
	for _, a := range all {
		a.Pool.Status = api.EgressPoolStatus{Accepted: a.Accepted, Namespaces: a.Namespaces}
		c.Pools = append(c.Pools, a.Pool)
	}
	return all
}

func addresses(n api.EgressNamespace) string {
	var list []string
	for _, a := range n.Addresses {
		list = append(list, a.Address)
	}
	return strings.Join(list, " ")
}

func TestEachNamespaceGetsOneUsableAddressForEachSite(t *testing.T) {
	c := Cluster{
		Pools: []api.EgressPool{newPool("p", cidr("10.36.80.240/29", "a", "10.36.80.241"), cidr("10.36.80.248/29", "b"), cidr("10.36.81.0/31", "a"))},
		Nodes: nodes("a1", "b1"), Running: always, InUse: map[netip.Addr]string{netip.MustParseAddr("10.36.80.243"): "a1"},
	}
	for i := range 7 {
		c.Namespaces = append(c.Namespaces, Namespace{Name: fmt.Sprint("n", i), Pool: "p"})
	}
	c.Namespaces[5].Requested = "10.36.80.242" // which an older namespace would otherwise be given
	got := c.settle()[0].Namespaces
	for i, want := range []string{
		"10.36.80.244 10.36.80.249", "10.36.80.245 10.36.80.250", "10.36.80.246 10.36.80.251",
		"10.36.81.0 10.36.80.252", "10.36.81.1 10.36.80.253", "10.36.80.242 10.36.80.254", "",
	} {
		if addresses(got[i]) != want || (want == "") != strings.Contains(got[i].Problem, "no free address") {
			t.Errorf("%s: got %q, %q; want %q", got[i].Name, addresses(got[i]), got[i].Problem, want)
		}
	}
}

func TestABadRequestIsExplainedAndTakesNothingAway(t *testing.T) {
	for request, want := range map[string]string{
		"10.0.0.0": "network address", "10.0.0.7": "broadcast address", "10.0.0.6": "reservedIPs", "10.0.0.5": "the node a1",
		"10.0.0.1": "the namespace first", "10.9.0.1": "in no CIDR", "10.0.0.3, 10.0.0.4": "both of the site a", "10.0.0": "not an IP address",
	} {
		c := Cluster{
			Pools: []api.EgressPool{newPool("p", cidr("10.0.0.0/29", "a", "10.0.0.6"))}, Running: always,
			Namespaces: []Namespace{{"first", "p", ""}, {"second", "p", ""}}, InUse: map[netip.Addr]string{netip.MustParseAddr("10.0.0.5"): "a1"},
		}
		c.settle()
		c.Namespaces[1].Requested = request
		if got := c.settle()[0].Namespaces; !strings.Contains(got[1].Problem, want) || addresses(got[1]) != "10.0.0.2" || got[0].Problem != "" {
			t.Errorf("%s: got %+v, want %q", request, got, want)
		}
	}
}

func TestARefusedPoolKeepsItsLastSpecAndHarmsNoOther(t *testing.T) {
	for want, edit := range map[string][]api.CIDRAssignment{
		"overlaps a CIDR of the pool q":      {cidr("10.1.0.0/16", "a")},
		"overlaps 10.244.0.0/16":             {cidr("10.244.1.0/24", "a")},
		"overlaps cidrAssignments[0]":        {cidr("10.0.0.0/29", "a"), cidr("10.0.0.0/30", "b")},
		"write 10.0.0.0/29":                  {cidr("10.0.0.1/29", "a")},
		"reservedIPs[0]: 10.9.0.1 is not in": {cidr("10.0.0.0/29", "a", "10.9.0.1")},
	} {
		c := Cluster{
			Pools:      []api.EgressPool{newPool("p", cidr("10.0.0.0/29", "a")), newPool("q", cidr("10.1.0.0/29", "a"))},
			Namespaces: []Namespace{{"one", "p", ""}, {"two", "q", ""}}, Inside: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}, Running: always,
		}
		before := c.settle()
		c.Pools[0].Spec.CIDRAssignments = edit
		after := c.settle()
		if after[0].Refused == nil || !strings.Contains(after[0].Refused.Error(), want) || after[1].Refused != nil ||
			!reflect.DeepEqual(after[0].Namespaces, before[0].Namespaces) || !reflect.DeepEqual(after[1].Namespaces, before[1].Namespaces) {
			t.Errorf("%s: got %+v", want, after)
		}
	}
}

func TestThroughRandomChangesAddressesStayUniqueStableAndEvenlySpread(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 29))
	c := Cluster{Pools: []api.EgressPool{newPool("p", cidr("10.0.0.0/26", "a")), newPool("q", cidr("fd00::/64", "a"))}, Nodes: nodes("a0"), Running: always}
	last := map[string]api.EgressAddress{}
	for step := range 600 {
		joined := false
		switch n := random.IntN(10); {
		case n < 5:
			c.Namespaces = append(c.Namespaces, Namespace{Name: fmt.Sprint("n", step), Pool: []string{"p", "q"}[random.IntN(2)]})
		case n < 8 && len(c.Namespaces) > 0:
			i := random.IntN(len(c.Namespaces))
			c.Namespaces = slices.Delete(c.Namespaces, i, i+1)
		case n == 8 && len(c.Nodes) > 1:
			c.Nodes = c.Nodes[1:]
		default:
			c.Nodes, joined = append(c.Nodes, nodes(fmt.Sprint("a", step))...), true
		}
		now, seen := map[string]api.EgressAddress{}, map[string]bool{}
		for _, a := range c.settle() {
			load, moved := map[string]int{}, 0
			for _, n := range a.Namespaces {
				for _, address := range n.Addresses {
					old, had := last[n.Name]
					if id := fmt.Sprint(n.ID); seen[id] || seen[address.Address] || had && old.Address != address.Address {
						t.Fatalf("step %d: %+v is given twice, or was %+v", step, n, old)
					}
					if had && old.Home != address.Home && slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Name == old.Home }) {
						moved++
					}
					now[n.Name], seen[fmt.Sprint(n.ID)], seen[address.Address] = address, true, true
					load[address.Home]++
				}
			}
			byLoad := func(a, b Node) int { return load[a.Name] - load[b.Name] }
			allowed := 1 // to even out a deletion
			if joined {
				allowed = load[c.Nodes[len(c.Nodes)-1].Name]
			}
			if load[""] > 0 || byLoad(slices.MaxFunc(c.Nodes, byLoad), slices.MinFunc(c.Nodes, byLoad)) > 1 || moved > allowed {
				t.Fatalf("step %d: loads %v, and %d moved", step, load, moved)
			}
		}
		last = now
	}
}

func TestOnlyADeadNodesAddressesMoveAndOnlyWithinTheSite(t *testing.T) {
	c := Cluster{Pools: []api.EgressPool{newPool("p", cidr("10.0.0.0/24", "a"), cidr("10.0.1.0/24", "b"))}, Nodes: nodes("a1", "a2", "a3", "b1"), Running: always}
	for i := range 90 {
		c.Namespaces = append(c.Namespaces, Namespace{Name: fmt.Sprint("n", i), Pool: "p"})
	}
	c.settle()
	holders := func(running, alive func(string) bool) map[string]int {
		count := map[string]int{}
		for _, claim := range Claims(c.Pools, c.Namespaces, c.Nodes, c.Nodes[3], Liveness{running, alive}) {
			if claim.Addresses[0].Site != "b" {
				t.Fatalf("a node of the site b prefers %+v", claim.Addresses[0])
			}
			count[claim.Addresses[0].Holder]++
			count[claim.Addresses[1].Holder]++
		}
		return count
	}
	up := func(node string) bool { return node != "a1" && node != "b1" }
	if got := holders(up, always); fmt.Sprint(got) != "map[a1:30 a2:30 a3:30 b1:90]" {
		t.Errorf("with two agents stopped: %v", got)
	}
	if got := holders(up, up); got[""] != 90 || got["a2"]+got["a3"] != 90 || min(got["a2"], got["a3"]) < 38 {
		t.Errorf("with two nodes dead: %v", got)
	}
}
