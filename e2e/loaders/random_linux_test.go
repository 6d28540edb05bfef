package loaders

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/conflist"
)

// scenario is a random directory of CNI config, with a runtime's config for it.
type scenario struct {
	*rand.Rand
	t                     *testing.T
	root, confDir, binDir string
	maxConfNum            int
	defaultNetwork        string
	files                 []string // what was written, for a failure's message
}

var (
	stems = []string{
		"0-containerd-nat", "00-multus", "00-a", "05-cilium", "10-flannel", "10-Flannel", "10-flannel.conf", "100-x", "9-x",
		"99-loopback", ".hidden", "", " space", "!", "Z", "a", "_", "é", "net1",
	}
	extensions = []string{".conf", ".conf", ".conflist", ".conflist", ".conflist", ".conflist", ".json", ".CONF", ".conflist.bak", ".tmp", ""}
	names      = []string{"net1", "net2", "net3", "cbr0", "net1", "net2", ""}
)

func pick[T any](s *scenario, from ...T) T { return from[s.IntN(len(from))] }

// pluginDir holds programs that only answer VERSION, which is all that a loader asks.
func pluginDir(t *testing.T) string {
	dir := t.TempDir()
	for name, versions := range map[string]string{"new": `"0.1.0","0.3.1","0.4.0","1.0.0","1.1.0"`, "old": `"0.3.1","0.4.0"`} {
		script := fmt.Sprintf("#!/bin/sh\necho '{\"cniVersion\":\"1.0.0\",\"supportedVersions\":[%s]}'\n", versions)
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	}
	must(t, os.WriteFile(filepath.Join(dir, "crashes"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newScenario(t *testing.T, seed uint64, binDir string) *scenario {
	s := &scenario{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, root: t.TempDir(), binDir: binDir}
	s.confDir = filepath.Join(s.root, "net.d")
	s.maxConfNum, s.defaultNetwork = pick(s, -1, 0, 0, 1, 1, 1, 2, 3), pick(s, "", "", "", "", "net2", "10-flannel.conf")
	must(t, os.Mkdir(s.confDir, 0o755))
	for range s.IntN(6) {
		s.addFile(pick(s, stems...) + pick(s, extensions...))
	}
	for range s.IntN(3) {
		s.write(filepath.Join(pick(s, names[:4]...), pick(s, "10-a.conf", "20-b.conf", "c.json")), s.spoil(s.single()))
	}
	return s
}

func (s *scenario) addFile(name string) {
	path := filepath.Join(s.confDir, name)
	if _, err := os.Lstat(path); err == nil {
		return
	}
	content := s.single()
	if strings.Contains(name, ".conflist") != (s.IntN(15) == 0) {
		content = s.list()
	}
	switch content = s.spoil(content); s.IntN(30) {
	case 0:
		must(s.t, os.Mkdir(path, 0o755))
		s.files = append(s.files, name+": a directory")
	case 1:
		must(s.t, os.Symlink(pick(s, "nowhere", s.root), path))
		s.files = append(s.files, name+": a link to no file")
	case 2, 3:
		target := filepath.Join(s.root, "target-"+name)
		must(s.t, os.WriteFile(target, []byte(content), 0o644))
		must(s.t, os.Symlink(target, path))
		s.files = append(s.files, name+": a link to "+content)
	default:
		s.write(name, content)
	}
}

// write does nothing where a file has the name of the directory.
func (s *scenario) write(name, content string) {
	path := filepath.Join(s.confDir, name)
	if os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		must(s.t, os.WriteFile(path, []byte(content), 0o644))
		s.files = append(s.files, name+": "+content)
	}
}

func (s *scenario) head() string {
	return fmt.Sprintf(`"name": %q, `, pick(s, names...)) +
		pick(s, `"cniVersion": "0.3.1", `, `"cniVersion": "0.4.0", `, `"cniVersion": "1.0.0", `, `"cniVersion": "1.1.0", `, "")
}

// plugin has a tag of its own, which tells the file that a loader took.
func (s *scenario) plugin() string {
	return fmt.Sprintf(`"type": %q, "tag": "%x"`, pick(s, "new", "new", "new", "new", "new", "new", "old", "old", "absent", "crashes"), s.Uint64())
}

func (s *scenario) single() string { return "{" + s.head() + s.plugin() + "}" }

func (s *scenario) list() string {
	extra := pick(s, "", "", "", "", "", `"cniVersions": ["0.4.0", "1.1.0"], `, `"cniVersions": ["9.0.0"], `, `"loadOnlyInlinedPlugins": true, `, `"disableCheck": "true", `)
	return "{" + s.head() + extra + pick(s,
		`"plugins": [{`+s.plugin()+`}]`, `"plugins": [{`+s.plugin()+`}]`, `"plugins": [{`+s.plugin()+`}, {`+s.plugin()+`}]`,
		`"plugins": [{`+s.plugin()+`}]`, `"plugins": [{`+s.plugin()+`}]`, `"plugins": [{`+s.plugin()+`}, {`+s.plugin()+`}]`,
		pick(s, `"plugins": []`, `"Plugins": [{"type": "new"}]`, `"plugins": [{}]`, `"none": 0`)) + "}"
}

func (s *scenario) spoil(content string) string {
	if s.IntN(7) > 0 {
		return content
	}
	return pick(s, "", "null", "[]", content[:s.IntN(len(content))], "\ufeff"+content,
		"\xff\xfe"+strings.Join(strings.Split(content, ""), "\x00")+"\x00",
		strings.ReplaceAll(content, ", ", ",\r\n"), strings.Replace(content, `"name"`, `"Name"`, 1), content+"}",
		strings.Replace(content, `"tag"`, `"ipam": 1, "tag"`, 1))
}

// discovery writes a runtime's config for the scenario, and says how to find it.
func (s *scenario) discovery(kind conflist.RuntimeKind) conflist.Discovery {
	path := filepath.Join(s.root, string(kind)+".toml")
	d := conflist.Discovery{ContainerdConfig: path}
	config := fmt.Sprintf("version = 3\n[plugins.'io.containerd.cri.v1.runtime'.cni]\nconf_dir = %q\nbin_dirs = [%q]\nmax_conf_num = %d\n", s.confDir, s.binDir, s.maxConfNum)
	if kind == conflist.CRIO {
		d = conflist.Discovery{CRIOConfig: path}
		config = fmt.Sprintf("[crio.network]\nnetwork_dir = %q\nplugin_dirs = [%q]\ncni_default_network = %q\n", s.confDir, s.binDir, s.defaultNetwork)
	}
	must(s.t, os.WriteFile(path, []byte(config), 0o644))
	return d
}

func (s *scenario) String() string {
	return fmt.Sprintf("max_conf_num %d, cni_default_network %q\n%s", s.maxConfNum, s.defaultNetwork, strings.Join(s.files, "\n"))
}
