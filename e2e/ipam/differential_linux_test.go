package ipam_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/causeway-cni/causeway/e2e/lab"
)

type object = map[string]any

// generator makes host-local's inputs, some of them invalid.
type generator struct {
	*rand.Rand
	blocks []string // for each range, a format that gives its addresses 0 to 15
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) addrRange(v6 bool) object {
	block, bits := fmt.Sprintf("10.36.%d.%%d", len(g.blocks)), 32
	if v6 {
		block, bits = fmt.Sprintf("fd00:%d::%%x", len(g.blocks)), 128
	}
	if len(g.blocks) > 0 && g.oneIn(25) { // most likely an overlap
		if block = g.blocks[0]; strings.Contains(block, ":") != v6 {
			bits = 160 - bits
		}
	}
	g.blocks = append(g.blocks, block)
	hostBits := 2 + g.IntN(3)
	r := object{"subnet": fmt.Sprintf(block+"/%d", g.IntN(40)/39, bits-hostBits)}
	for _, key := range []string{"rangeStart", "rangeEnd", "gateway"} {
		if g.oneIn(4) {
			r[key] = fmt.Sprintf(block, g.IntN(1<<hostBits+g.IntN(2)))
		}
	}
	return r
}

func (g *generator) sets(count int) (sets [][]object) {
	for range count {
		v6, set := g.oneIn(2), []object{}
		for range 1 + g.IntN(2) {
			set = append(set, g.addrRange(v6 != g.oneIn(50)))
		}
		sets = append(sets, set)
	}
	return sets
}

func (g *generator) config() object {
	ipam := object{}
	if g.oneIn(3) {
		ipam = g.addrRange(g.oneIn(2))
	}
	if len(ipam) == 0 || g.oneIn(2) {
		ipam["ranges"] = g.sets(1 + g.IntN(2))
	}
	if g.oneIn(2) {
		ipam["routes"] = []object{{"dst": "0.0.0.0/0"}, {"dst": "fd77::1/64", "gw": "fd00::1", "mtu": 1400, "table": 7}}
	}
	if g.oneIn(3) {
		ipam["resolvConf"] = "/run/resolv.conf"
	}
	runtime := object{}
	if g.oneIn(4) {
		runtime["ipRanges"] = g.sets(1)
	}
	versions := []string{"0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"}
	return object{"cniVersion": versions[g.IntN(len(versions))], "name": "net", "ipam": ipam, "runtimeConfig": runtime}
}

// request sometimes asks for addresses, in any of the three ways.
func (g *generator) request(config object) (cniArgs []string) {
	addr := func() string {
		return fmt.Sprintf(g.blocks[g.IntN(len(g.blocks))], g.IntN(7)) + []string{"", "/24"}[g.IntN(2)]
	}
	runtime := config["runtimeConfig"].(object)
	delete(config, "args")
	delete(runtime, "ips")
	if g.oneIn(9) {
		config["args"] = object{"cni": object{"ips": []string{addr()}}}
	}
	if g.oneIn(9) {
		runtime["ips"] = []string{addr()}
	}
	if g.oneIn(9) {
		cniArgs = []string{"IP=" + addr()}
	}
	return append(cniArgs, "IgnoreUnknown=1", "K8S_POD_NAME=web")
}

// outcome is all that a call shows to the runtime and leaves for host-local.
type outcome struct {
	Failed bool
	Result any
	Files  map[string]string
}

func (s *scenario) observe(plugin, verb, dataDir string, config object, p *lab.Pod, opts ...lab.Option) (outcome, error) {
	config["ipam"].(object)["dataDir"] = dataDir
	stdin, _ := json.Marshal(config)
	out, err := s.Call(plugin, verb, string(stdin), p, opts...)
	o := outcome{Failed: err != nil, Files: map[string]string{}}
	if err == nil && verb == "ADD" {
		if err := json.Unmarshal(out, &o.Result); err != nil {
			s.t.Fatalf("%s printed %q", plugin, out)
		}
	}
	for _, path := range s.Glob(dataDir + "/net/*") {
		// A failed ADD moves host-local's cursors, and not ours.
		if name := filepath.Base(path); name != "lock" && (err == nil || !strings.HasPrefix(name, "last")) {
			o.Files[name] = s.ReadFile(path)
		}
	}
	return o, err
}

func TestGeneratedInputsGiveHostLocalsResultsAndFiles(t *testing.T) {
	s := newScenario(t, "")
	s.WriteFile("/run/resolv.conf", "# caf\xe9\nnameserver 192.0.2.53\n nameserver fd00::53 x\n;search no\nsearch a b\nsearch c\ndomain d\noptions ndots:5 edns0\nnameserver\n")
	pod := s.Pod("pod")
	granted, refused := 0, 0
	for seed := range uint64(70) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 3))}
		config := g.config()
		theirDir, ourDir := fmt.Sprint("/run/theirs", seed), fmt.Sprint("/run/ours", seed)
		var live []string
		for step, failures := 0, 0; step < 14 && failures < 3; step++ {
			verb, id := "ADD", fmt.Sprint("c", step)
			if len(live) > 0 && g.oneIn(3) {
				verb, id, live = "DEL", live[0], live[1:]
			}
			opts := []lab.Option{lab.ContainerID(id), lab.Args(g.request(config)...)}
			want, theirErr := s.observe(hostLocal, verb, theirDir, config, pod, opts...)
			got, ourErr := s.observe(ours, verb, ourDir, config, pod, opts...)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d, step %d, %s with %v\nhost-local: %v\nours: %v\n%s", seed, step, verb, config, theirErr, ourErr, diff)
			}
			if want.Failed {
				failures, refused = failures+1, refused+1
				s.Sh(`rm -f $1/net/last*; cp $2/net/last* $1/net/ 2>/dev/null || true`, theirDir, ourDir)
			} else if verb == "ADD" {
				live, granted = append(live, id), granted+1
			}
		}
	}
	if t.Logf("%d ADDs granted, %d refused", granted, refused); granted < 150 || refused < 50 {
		t.Error("the inputs cover too little")
	}
}
