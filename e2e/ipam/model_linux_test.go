package ipam_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// model is an allocator with no files, index or ranges: two lists of addresses.
type model struct {
	sets   [2][]string
	next   [2]int
	owners map[string]string // by address, the container
	gone   map[string]bool   // containers whose namespace we have on record, and is gone
}

func (m *model) held(id string) (addrs []string) {
	for _, addr := range slices.Concat(m.sets[:]...) {
		if m.owners[addr] == id {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (m *model) free(which func(id string) bool) {
	maps.DeleteFunc(m.owners, func(_, id string) bool { return which(id) })
}

func (m *model) search(set int) (int, bool) {
	for step := range m.sets[set] {
		if i := (m.next[set] + step) % len(m.sets[set]); m.owners[m.sets[set][i]] == "" {
			return i, true
		}
	}
	return 0, false
}

// add returns "" if the pool is full. Only the first set, being smaller, can be.
func (m *model) add(id string, reclaims bool) string {
	if len(m.held(id)) == 0 {
		if _, ok := m.search(0); !ok && reclaims {
			m.free(func(id string) bool { return m.gone[id] })
		}
		for set := range m.sets {
			i, ok := m.search(set)
			if !ok {
				return ""
			}
			m.owners[m.sets[set][i]], m.next[set] = id, i+1
		}
	}
	delete(m.gone, id)
	return strings.Join(m.held(id), " ")
}

func TestRandomCallsOfBothPluginsFollowTheModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// Not in parallel: a process that another test forks holds our
			// namespaces open until it execs, and they then count as alive.
			s := serialScenario(t, `"ranges": [[{"subnet": "10.36.1.0/29", "rangeEnd": "10.36.1.4"}, {"subnet": "10.36.0.0/30", "rangeStart": "10.36.0.0"}], [{"subnet": "fd00::/125"}]]`)
			w := walk{scenario: s, Rand: rand.New(rand.NewPCG(seed, 7)), pods: map[string]*lab.Pod{}, recorded: map[string]bool{}, model: model{
				sets: [2][]string{
					strings.Fields("10.36.1.2 10.36.1.3 10.36.1.4 10.36.0.0 10.36.0.2"),
					strings.Fields("fd00::2 fd00::3 fd00::4 fd00::5 fd00::6 fd00::7"),
				},
				owners: map[string]string{}, gone: map[string]bool{},
			}}
			for step := range 250 {
				did := w.step(step)
				got := map[string]string{}
				for addr, content := range s.files() {
					got[addr] = strings.TrimSuffix(content, "\r\neth0")
				}
				if diff := cmp.Diff(w.owners, got); diff != "" {
					t.Fatalf("step %d, after %s: %s", step, did, diff)
				}
			}
		})
	}
}

// walk does the same to a node and to the model.
type walk struct {
	*scenario
	*rand.Rand
	model
	pods     map[string]*lab.Pod // by container, those that have a namespace
	recorded map[string]bool     // containers whose namespace is in the index
}

func (w *walk) step(n int) string {
	id := fmt.Sprint("c", w.IntN(9))
	switch roll := w.IntN(100); {
	case roll < 45:
		w.addBy(ours, id, n)
		return "ADD " + id
	case roll < 55:
		w.addBy(hostLocal, id, n)
		return "host-local's ADD " + id
	case roll < 75:
		plugin := []string{ours, hostLocal}[w.IntN(2)]
		w.must(plugin, "DEL", w.pods[id], lab.ContainerID(id), lab.IfName("eth0"))
		w.free(func(owner string) bool { return owner == id })
		return plugin + " DEL " + id
	case roll < 94:
		if p := w.pods[id]; p != nil {
			p.Delete()
			delete(w.pods, id)
			w.gone[id] = w.recorded[id]
		}
		return "the end of the namespace of " + id
	case roll < 97:
		w.Run("rm", "-rf", indexDir)
		clear(w.recorded)
		clear(w.gone)
		return "the loss of the index"
	}
	var valid []object
	for id := range w.pods {
		valid = append(valid, object{"containerID": id, "ifname": "eth0"})
	}
	list, _ := json.Marshal(valid)
	w.gc(string(list))
	w.free(func(owner string) bool { return w.pods[owner] == nil })
	return "GC"
}

func (w *walk) addBy(plugin, id string, n int) {
	if w.pods[id] == nil {
		w.pods[id] = w.Pod(fmt.Sprint("pod", n))
	}
	want := "" // host-local refuses a repeated ADD
	if plugin == ours || len(w.held(id)) == 0 {
		want = w.add(id, plugin == ours)
	}
	got, err := w.try(plugin, w.pods[id], lab.ContainerID(id))
	if got != want {
		w.t.Fatalf("step %d: %s gave %s %q, %v; want %q", n, plugin, id, got, err, want)
	}
	if want != "" {
		w.recorded[id] = plugin == ours
	}
}
