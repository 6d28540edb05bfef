package connect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// servePeer is an API server with one Peer, for the faults and races that a real one will not give on request.
func servePeer(t *testing.T, stored *api.Peer) cluster.Source {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		var answer any = struct{}{}
		switch {
		case r.Method == http.MethodPut:
			*stored = api.Peer{}
			_ = json.NewDecoder(r.Body).Decode(stored)
		case strings.HasSuffix(r.URL.Path, "/peers/"+stored.Name):
			answer = stored
		case strings.HasSuffix(r.URL.Path, "/peers"):
			answer = api.PeerList{Items: []api.Peer{*stored}}
		case strings.Contains(r.URL.Path, "/leases/"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			answer = json.RawMessage(`{"items": [{"metadata": {"name": "a"}}]}`)
		case strings.HasSuffix(r.URL.Path, "/nodereports"):
			answer = json.RawMessage(`{"items": [{"metadata": {"name": "a"}, "status": {"clusterCIDRs": ["10.244.0.0/16"]}}]}`)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

func serve(t *testing.T, handler http.HandlerFunc) cluster.Source {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := `{clusters: [{name: east, cluster: {server: %q}}], contexts: [{name: east, context: {cluster: east}}], current-context: east}`
	if err := os.WriteFile(path, fmt.Appendf(nil, "---\n"+config, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	return cluster.Source{Kubeconfig: path}
}

func digest(p api.Peer) string {
	return fmt.Sprint(p.Spec.VXLAN.Endpoints[0].Address, " ", p.Spec.Networks[0].Mapped, " ", p.Spec.Expose, " ", p.Spec.MTU, " ", p.Annotations)
}

func TestImportKeepsWhatIsThisClustersToDecide(t *testing.T) {
	const kept = "192.0.2.1 10.71.0.0/16 [10.244.1.0/24] 1300 map[causeway.dev/cluster-uid:north-uid]"
	greedy := func(s *api.PeerSpec) {
		s.Expose, s.Networks[0].Mapped, s.MTU = []api.CIDR{"10.244.0.0/16"}, "10.72.0.0/16", 1400
	}
	moved := func(s *api.PeerSpec) { s.VXLAN.Endpoints[0].Address = "192.0.2.9" }
	for _, c := range []struct {
		name       string
		edit       func(*api.PeerSpec)
		end        End
		replace    bool
		want, says string
	}{
		{name: "other nodes, while the Peer is down", edit: moved, want: kept, says: "--replace"},
		{name: "other nodes, with --replace", edit: moved, replace: true, want: "192.0.2.9 10.71.0.0/16 [10.244.1.0/24] 1300 map[]"},
		{name: "the export's own values", edit: greedy, want: kept, says: "10.72.0.0/16"},
		{name: "a network that replaces another", edit: func(s *api.PeerSpec) { greedy(s); s.Networks[0].Remote = "10.245.0.0/16" }, want: kept},
		{name: "with --replace", edit: greedy, replace: true, want: "192.0.2.1 10.72.0.0/16 [10.244.0.0/16] 1400 map[]"},
		{name: "with a flag", edit: greedy, end: End{Expose: []api.CIDR{"10.244.2.0/24"}}, want: strings.Replace(kept, "244.1", "244.2", 1)},
	} {
		stored, export := madeFor("north-uid", stranger("north", "False", "192.0.2.1")), stranger("north", "", "192.0.2.1")
		stored.Spec.Expose, stored.Spec.MTU, export.Spec.Networks[0].Mapped = []api.CIDR{"10.244.1.0/24"}, 1300, api.Auto
		c.edit(&export.Spec)
		c.end.Source = servePeer(t, &stored)
		summary, err := Import(t.Context(), c.end, export, c.replace, false)
		if got, said := digest(stored), fmt.Sprint(summary, err); got != c.want || !strings.Contains(said, c.says) || err != nil && c.says != "--replace" {
			t.Errorf("%s: the Peer is %s, want %s; it said %s, want %q", c.name, got, c.want, said, c.says)
		}
	}
}

// rewritten returns a pair whose near side has had its Peer changed by a run.
func rewritten(t *testing.T, stored *api.Peer, edit func(*api.PeerSpec)) pair {
	*stored = stranger("west", "False", "192.0.2.1")
	east, err := newSide(End{Source: servePeer(t, stored)}, "--")
	if err != nil {
		t.Fatal(err)
	}
	east.Cluster, east.old, east.peerName = &cluster.Cluster{Name: "east", Context: "east"}, stored.DeepCopy(), "west"
	p := madeFor("west-uid", stranger("west", "", "192.0.2.9"))
	edit(&p.Spec)
	if err := east.writePeer(t.Context(), forReal, &p); err != nil {
		t.Fatal(err)
	}
	return pair{east, testSide("west", 2, "--peer-")}
}

func TestUndoLeavesAnothersEdit(t *testing.T) {
	for outcome, edit := range map[Outcome]func(*api.PeerSpec){
		Undone: func(*api.PeerSpec) {},
		Kept:   func(s *api.PeerSpec) { s.Expose = []api.CIDR{"10.244.0.0/17"} },
	} {
		var stored api.Peer
		both := rewritten(t, &stored, edit)
		stored.Spec.Expose = []api.CIDR{"10.244.1.0/24"}
		r := both.fail(t.Context(), Options{Progress: func(string) {}}, &Result{}, errUnproven)
		if got, want := digest(stored), "192.0.2.1 10.71.0.0/16 [10.244.1.0/24] 0 map[]"; got != want || r.Outcome != outcome {
			t.Errorf("the Peer is %s, want %s; got %+v, want %s", got, want, r, outcome)
		}
	}
}

func TestWhatIsNotUndoneComesWithTheCommands(t *testing.T) {
	for _, keep := range []bool{false, true} {
		var stored api.Peer
		both := rewritten(t, &stored, func(*api.PeerSpec) {})
		both[0].client, _ = cluster.NewClient(serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
		r := both.fail(t.Context(), Options{Keep: keep, Progress: func(string) {}}, &Result{}, errUnproven)
		for _, want := range []string{"kubectl --context east patch peer west --type=json -p", `"address":"192.0.2.1"`, "annotate peer west causeway.dev/cluster-uid-"} {
			if got := fmt.Sprint(r); r.Outcome != Kept || !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}
