package peering

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

func testCluster() Cluster {
	return Cluster{
		Local:    []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("10.64.0.0/16")},
		Gateways: func(labels.Selector) []Gateway { return nil },
		Nodes:    func() map[netip.Addr]string { return map[netip.Addr]string{netip.MustParseAddr("10.65.3.4"): "node"} },
	}
}

func spec(mapped string, vni int32) api.PeerSpec {
	return api.PeerSpec{
		Networks: []api.Network{{Remote: "10.244.0.0/16", Mapped: mapped}},
		VXLAN:    &api.VXLAN{VNI: vni, Endpoints: []api.Endpoint{{Address: "192.0.2.1"}}},
	}
}

// history is a cluster whose peers keep their status from one pass to the next.
type history struct {
	Cluster
	peers []api.Peer
}

// resolve gives the peers these specs, oldest first. In inForce, ! marks a refusal.
func (h *history) resolve(specs ...api.PeerSpec) (results []Result, inForce string) {
	for i, s := range specs {
		if i == len(h.peers) {
			h.peers = append(h.peers, api.Peer{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", 9-i), CreationTimestamp: metav1.NewTime(time.Unix(int64(i), 0))}})
		}
		h.peers[i].Spec = s
	}
	results = h.Resolve(h.peers)
	for _, r := range results {
		text := "none"
		if r.Entry != nil {
			text = r.Entry.Spec.Networks[0].Mapped
			r.Peer.Status = api.PeerStatus{Accepted: &r.Entry.Accepted, Networks: r.Entry.Accepted.Networks}
		}
		if r.Err != nil {
			text += "!"
		}
		inForce += " " + text
	}
	return results, inForce[1:]
}

func TestNoPeerDisplacesAnother(t *testing.T) {
	const a, b, c = "10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16"
	inB := spec(c, 1)
	inB.VXLAN.Endpoints[0].Address = "10.2.0.1"
	h := history{Cluster: testCluster()}
	for _, step := range []struct {
		name          string
		first, second api.PeerSpec
		want, message string
	}{
		{"of two new ones the older wins", spec(a, 1), spec(a, 2), a + " none!", `spec.networks[0].mapped: 10.1.0.0/16 overlaps the mapped 10.1.0.0/16 of peer "p9"`},
		{"repaired", spec(a, 1), spec(b, 2), a + " " + b, ""},
		{"the older is edited to clash", spec(c, 2), spec(b, 2), a + "! " + b, "spec.vxlan.vni: 2 is also"},
		{"or to be captured by the other", inB, spec(b, 2), a + "! " + b, `it clashes with the Peer "p8"`},
		{"or to be invalid", spec("", 1), spec(b, 2), a + "! " + b, "overlaps localCIDRs"},
		{"or to cover a node", spec("10.65.0.0/16", 1), spec(b, 2), a + "! " + b, "the address of the node node"},
		{"two can swap", spec(b, 1), spec(a, 2), b + " " + a, ""},
	} {
		results, got := h.resolve(step.first, step.second)
		if err := errors.Join(results[0].Err, results[1].Err); got != step.want || !strings.Contains(fmt.Sprint(err), step.message) {
			t.Fatalf("%s: got %s and %v, want %s and %q", step.name, got, err, step.want, step.message)
		}
	}
}

func TestAutoIsChosenOnceAndClearOfEverything(t *testing.T) {
	specs := []api.PeerSpec{spec(api.Auto, 1), spec(api.Auto, 2), spec("10.66.0.0/16", 3)}
	specs[2].VXLAN.Endpoints[0].Address = "10.204.0.1"
	h := history{Cluster: testCluster()}
	if results, got := h.resolve(specs...); got != "none! none! 10.66.0.0/16" || !errors.Is(results[0].Err, ErrPending) {
		t.Fatalf("a node that does not choose has %s", got)
	}
	// The first candidates are 10.223.0.0/16, which has a route, and 10.204.0.0/16, which has an endpoint.
	const want = "100.111.0.0/16 100.92.0.0/16 10.66.0.0/16"
	h.Choose, h.Avoid = true, []netip.Prefix{netip.MustParsePrefix("10.223.9.0/24")}
	if _, got := h.resolve(specs...); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	for _, h.Choose = range []bool{true, false} {
		h.Avoid = nil
		if _, got := h.resolve(specs...); got != want {
			t.Errorf("the choice became %s", got)
		}
	}
}

func TestSelectorThatMatchesNoNodeDoesNotMeanEveryNode(t *testing.T) {
	s := spec("10.1.0.0/16", 1)
	s.GatewaySelector, s.Expose = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "none"}}, []api.CIDR{}
	results, _ := (&history{Cluster: testCluster()}).resolve(s)
	if got := results[0].Entry.Spec; fmt.Sprint(got.Gateways) != "["+Nowhere+"]" || got.Expose == nil {
		t.Errorf("got the gateways %v and expose %#v", got.Gateways, got.Expose)
	}
}

func network(remote, mapped string) api.PeerSpec {
	s := spec(mapped, 1)
	s.Networks[0].Remote = api.CIDR(remote)
	return s
}

func TestEgressTransitRangesAreRefusedWhileEgressIsOn(t *testing.T) {
	for _, c := range []struct{ remote, mapped, transit string }{
		{"10.244.0.0/16", "240.1.0.0/16", "240.0.0.0/4"},
		{"250.1.0.0/16", "", "240.0.0.0/4"},
		{"fd00:1::/64", "fdca:e9::/64", "fdca:e9::/100"},
		{"fd00:1::/112", "fdca:e9::1:0/112", "fdca:e9::/100"},
	} {
		s, mapped := network(c.remote, c.mapped), cmp.Or(c.mapped, c.remote)
		h := history{Cluster: testCluster()}
		h.Egress = true
		results, got := h.resolve(s)
		want := fmt.Sprintf("spec.networks[0].mapped: %s overlaps %s, which egress uses", mapped, c.transit)
		if got != "none!" || !strings.Contains(results[0].Err.Error(), want) {
			t.Errorf("got %s and %v, want %q", got, results[0].Err, want)
		}
		h.Egress = false
		if _, got := h.resolve(s); got != mapped {
			t.Errorf("with egress off, got %s, want %s", got, mapped)
		}
		// The peer stays in force, so that its traffic does not take the default route.
		h.Egress = true
		if _, got := h.resolve(s); got != mapped+"!" {
			t.Errorf("when egress is turned on later, got %s, want %s in force and refused", got, mapped)
		}
	}
}

func TestAutoKeepsClearOfEgressTransitRanges(t *testing.T) {
	for remote, want := range map[string]string{"240.1.0.0/16": "10.148.0.0/16", "fdca:e9::/64": "fdca:c049:8a97:f15e::/64"} {
		h := history{Cluster: testCluster()}
		h.Choose = true
		if _, got := h.resolve(network(remote, api.Auto)); got != want {
			t.Errorf("%s: chose %s, want %s", remote, got, want)
		}

		// An earlier choice in a transit range lasts only until egress is turned on.
		h = history{Cluster: testCluster()}
		h.Choose = true
		h.resolve(network(remote, remote))
		if _, got := h.resolve(network(remote, api.Auto)); got != remote {
			t.Errorf("%s: with egress off, the choice became %s", remote, got)
		}
		h.Egress = true
		if _, got := h.resolve(network(remote, api.Auto)); got != want {
			t.Errorf("%s: with egress on, the choice is %s, want %s", remote, got, want)
		}
	}
}
