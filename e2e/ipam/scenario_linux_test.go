// Package ipam_test runs causeway-ipam on real namespaces, beside the real
// host-local and under the reference interface plugins.
package ipam_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

const (
	ours      = "causeway-ipam"
	hostLocal = "host-local"
	leaseDir  = "/var/lib/cni/networks/net/"
	indexDir  = "/var/lib/cni/networks/.causeway/net/"

	// onlyOne is a pool of the one address 10.36.0.2.
	onlyOne = `"subnet": "10.36.0.0/30"`
	roomy   = `"subnet": "10.36.0.0/24"`
)

func TestMain(m *testing.M) { lab.Main(m) }

// scenario is a node on which IPAM plugins are called directly.
type scenario struct {
	*lab.Node
	t    *testing.T
	lab  *lab.Lab
	ipam string // the keys of the ipam object
}

func newScenario(t *testing.T, ipam string) *scenario {
	t.Parallel()
	return serialScenario(t, ipam)
}

// serialScenario is newScenario for a test that must run alone.
func serialScenario(t *testing.T, ipam string) *scenario {
	l := lab.New(t)
	return &scenario{l.Node("node"), t, l, ipam}
}

// config takes further top-level keys.
func (s *scenario) config(keys ...string) string {
	keys = append(keys, `"cniVersion": "1.1.0", "name": "net", "type": "ptp", "ipam": {"type": "causeway-ipam", `+s.ipam+`}`)
	return "{" + strings.Join(keys, ", ") + "}"
}

// try runs ADD and returns the addresses, separated by spaces.
func (s *scenario) try(plugin string, p *lab.Pod, opts ...lab.Option) (string, error) {
	out, err := s.Call(plugin, "ADD", s.config(), p, opts...)
	if err != nil {
		return "", err
	}
	var result struct {
		IPs []struct{ Address netip.Prefix }
	}
	err = json.Unmarshal(out, &result)
	var addrs []string
	for _, ip := range result.IPs {
		addrs = append(addrs, ip.Address.Addr().String())
	}
	return strings.Join(addrs, " "), err
}

func (s *scenario) gets(plugin string, p *lab.Pod, want string, opts ...lab.Option) *lab.Pod {
	s.t.Helper()
	if got, err := s.try(plugin, p, opts...); err != nil || got != want {
		s.t.Fatalf("%s gave %s %q, %v; want %s", plugin, p.Name, got, err, want)
	}
	return p
}

// refuses expects ADD to fail with a code, and with all the words.
func (s *scenario) refuses(p *lab.Pod, code uint, words ...string) {
	s.t.Helper()
	got, err := s.try(ours, p)
	if lab.Code(err) != code {
		s.t.Fatalf("%s got %q, %v (code %d); want code %d", p.Name, got, err, lab.Code(err), code)
	}
	mentions(s.t, err.Error(), words...)
}

func (s *scenario) must(plugin, verb string, p *lab.Pod, opts ...lab.Option) {
	s.t.Helper()
	if _, err := s.Call(plugin, verb, s.config(), p, opts...); err != nil {
		s.t.Fatalf("%s %s: %v", plugin, verb, err)
	}
}

func (s *scenario) gc(valid string) {
	s.t.Helper()
	if _, err := s.Call(ours, "GC", s.config(`"cni.dev/valid-attachments": `+valid), nil); err != nil {
		s.t.Fatalf("GC: %v", err)
	}
}

// files returns the content of each lease file.
func (s *scenario) files() map[string]string {
	files := map[string]string{}
	for _, path := range s.Glob(leaseDir + "*") {
		if _, err := netip.ParseAddr(filepath.Base(path)); err == nil {
			files[filepath.Base(path)] = s.ReadFile(path)
		}
	}
	return files
}

func (s *scenario) leased(want ...string) {
	s.t.Helper()
	var got []string
	for addr := range s.files() {
		got = append(got, addr)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Fatalf("leased are %v, want %v", got, want)
	}
}

// reboot gives the node another boot ID.
func (s *scenario) reboot(n int) {
	file := fmt.Sprintf("/run/boot-%d", n)
	s.WriteFile(file, file)
	s.Run("mount", "--bind", file, "/proc/sys/kernel/random/boot_id")
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}
