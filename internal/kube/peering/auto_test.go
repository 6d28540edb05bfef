package peering

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func cidrs(t *testing.T, texts ...string) []netip.Prefix {
	t.Helper()
	out, err := peer.ParseLocal(texts)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func autoPeer(name string, vni int, remotes ...api.CIDR) api.Peer {
	p := api.Peer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec(api.Auto, int32(vni))}
	p.Spec.Networks = nil
	for _, remote := range remotes {
		p.Spec.Networks = append(p.Spec.Networks, api.Network{Remote: remote, Mapped: api.Auto})
	}
	return p
}

// lead is one pass of the leader. It returns the refusals.
func (h *history) lead(created ...api.Peer) map[string]error {
	for _, p := range created {
		p.CreationTimestamp = metav1.NewTime(time.Unix(int64(len(h.peers)), 0))
		h.peers = append(h.peers, *p.DeepCopy())
	}
	h.Choose = true
	refusals := map[string]error{}
	for _, r := range h.Resolve(h.peers) {
		if r.Entry != nil {
			r.Peer.Status = api.PeerStatus{Accepted: &r.Entry.Accepted, Networks: r.Entry.Accepted.Networks}
		}
		if r.Err != nil {
			refusals[r.Peer.Name] = r.Err
		}
	}
	return refusals
}

func (h *history) mapped() map[string][]netip.Prefix {
	mapped := map[string][]netip.Prefix{}
	for _, p := range h.peers {
		for _, n := range p.Status.Networks {
			mapped[p.Name] = append(mapped[p.Name], netip.MustParsePrefix(n.Mapped))
		}
	}
	return mapped
}

// create adds the peers in a random order and in random batches. With leaders, each batch
// is seen by a node with other routes.
func create(r *rand.Rand, peers []api.Peer, leaders ...[]netip.Prefix) *history {
	h := &history{Cluster: testCluster()}
	peers = slices.Clone(peers)
	r.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	for batch := range slices.Chunk(peers, 1+r.IntN(3)) {
		if len(leaders) > 0 {
			h.Avoid = leaders[r.IntN(len(leaders))]
		}
		h.lead(batch...)
	}
	return h
}

func TestRestoredPeersNeverGetEachOthersAddresses(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	routes := [][]netip.Prefix{nil, cidrs(t, "10.0.0.0/8"), cidrs(t, "10.128.0.0/9"), cidrs(t, "10.0.0.0/9")}
	accepted, refused := 0, 0
	for round := range 300 {
		var peers []api.Peer
		for i := range 6 { // 10.42.0.0/16 is free here, and yet cannot go to whichever comes first
			remotes := [][]api.CIDR{{"10.244.0.0/16", "10.96.0.0/12"}, {"10.42.0.0/16", "10.43.0.0/16"}, {"10.244.0.0/16"}}[r.IntN(3)]
			peers = append(peers, autoPeer(fmt.Sprint("c", round, "-", i), i+1, remotes...))
		}
		leaders := routes[:round%2*len(routes)]
		before := create(r, peers, leaders...).mapped()
		working := slices.DeleteFunc(peers, func(p api.Peer) bool { return before[p.Name] == nil })
		accepted, refused = accepted+len(working), refused+6-len(working)
		after := create(r, working, leaders...).mapped()
		for name, former := range before {
			if len(leaders) == 0 && !slices.Equal(after[name], former) {
				t.Fatalf("%s had %v, and has %v after the restore", name, former, after[name])
			}
			for other, now := range after {
				if other != name && slices.ContainsFunc(now, func(p netip.Prefix) bool { return slices.ContainsFunc(former, p.Overlaps) }) {
					t.Fatalf("%s had %v, and after the restore %s has %v", name, former, other, now)
				}
			}
		}
	}
	if refused == 0 || accepted < refused {
		t.Errorf("%d peers were accepted and %d refused: want clashes, but not mostly", accepted, refused)
	}
}

// A Peer that is restored under a later version must get these again.
func TestAutoChoicesAreAStoredFormat(t *testing.T) {
	h := history{Cluster: testCluster()}
	h.lead(autoPeer("lab-t", 1, "10.244.0.0/16", "10.96.0.0/12", "fd00:244::/56"))
	h.Avoid = cidrs(t, "10.0.0.0/8")
	h.lead(autoPeer("lab-u", 2, "10.244.0.0/16"))
	const want = "map[lab-t:[10.150.0.0/16 10.48.0.0/12 fdca:b0de:24fa:9e00::/56] lab-u:[172.30.0.0/16]]"
	if got := fmt.Sprint(h.mapped()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAClashIsRefusedWithACIDRToPin(t *testing.T) {
	b, c := autoPeer("b", 1, "10.244.0.0/16"), autoPeer("c", 2, "10.244.0.0/16")
	h := history{Cluster: testCluster()}
	h.AutoRanges = cidrs(t, "100.64.0.0/15")
	for i := 0; h.mappings(&b)[0].candidates[0] != h.mappings(&c)[0].candidates[0]; i++ {
		c.Name = fmt.Sprint("c", i)
	}
	if refusals := h.lead(b, c); len(refusals) != 2 {
		t.Fatalf("of two that are restored together, only these were refused: %v", refusals)
	}
	h.peers = nil
	h.lead(b)
	first := h.mapped()["b"][0]
	err := h.lead(c)[c.Name]
	if err := h.Pin(&h.peers[1], h.peers[:1]); err != nil {
		t.Fatal(err)
	}
	free := h.peers[1].Spec.Networks[0].Mapped
	if want := PinCommand(c.Name, 0, free); err == nil || !strings.Contains(err.Error(), `the Peer "b"`) || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want a refusal that ends in %s", err, want)
	}
	if refusals := h.lead(); len(refusals) > 0 || h.mapped()["b"][0] != first || !h.AutoRanges[0].Overlaps(h.mapped()[c.Name][0]) {
		t.Errorf("once pinned: %v, with the refusals %v", h.mapped(), refusals)
	}
	if err := h.lead(autoPeer("d", 3, "10.0.0.0/14"))["d"]; err == nil || !strings.Contains(err.Error(), "no /14 is free in the autoRanges [100.64.0.0/15]") {
		t.Errorf("got %v for a network that the range cannot hold", err)
	}
}

func TestAutoRangesServeTheirFamilyDespiteAWiderRoute(t *testing.T) {
	h := history{Cluster: testCluster()}
	h.AutoRanges, h.Avoid = cidrs(t, "10.200.0.0/15"), cidrs(t, "10.0.0.0/8")
	refusals := h.lead(autoPeer("b", 1, "10.244.0.0/16", "10.96.0.0/16", "fd00:244::/56"))
	got := h.mapped()["b"]
	if len(got) != 3 || !h.AutoRanges[0].Overlaps(got[0]) || !h.AutoRanges[0].Overlaps(got[1]) || !got[2].Addr().IsPrivate() {
		t.Errorf("got %v, with the refusals %v", got, refusals)
	}
}

func TestAChoiceThatOnlyTheStatusHoldsIsKeptAndNamed(t *testing.T) {
	h := history{Cluster: testCluster()}
	p := autoPeer("b", 1, "10.244.0.0/16", "10.96.0.0/16")
	p.Spec.Networks[1].Mapped = "10.71.0.0/16"
	h.lead(p)
	h.peers[0].Spec.Networks[1].Mapped = api.Auto // as kubectl apply of a new export does
	h.lead()
	if got := fmt.Sprint(h.mapped()["b"][1], h.Unpinned(&h.peers[0])); got != "10.71.0.0/16 map[1:10.71.0.0/16]" {
		t.Errorf("got %s", got)
	}
}
