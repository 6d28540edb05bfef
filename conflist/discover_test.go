package conflist

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"
)

var sections = strings.NewReplacer("V1", "plugins.cri", "V2", `plugins."io.containerd.grpc.v1.cri"`, "V3", `plugins."io.containerd.cri.v1.runtime"`)

// tree writes files below a new directory, and returns it.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(sections.Replace(content)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func describeRuntime(root string, r *Runtime) string {
	text := fmt.Sprint(r.Distribution, r.Kind, " ", r.ConfDirs, r.BinDirs, r.DefaultNetwork)
	for _, p := range r.Problems {
		text += " " + p.ID
	}
	return filepath.ToSlash(strings.ReplaceAll(text, root, ""))
}

func asUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestDiscoverFollowsEachReleasesRules(t *testing.T) {
	const dirs = "conf_dir = '/c'\nbin_dir = '/b'\n"
	const base = "version = 2\nimports = ['d/*.toml']\n[V2.cni]\n" + dirs
	for _, c := range []struct{ name, version, main, dropIn, want string }{
		{"version 1", "1.6", "[V1.cni]\n" + dirs, "", "[{/c 1 }] [/b]"},
		{"version 2", "1.7", "version = 2\n[V2.cni]\nmax_conf_num = 0\n" + dirs, "", "[{/c 0 }] [/b]"},
		{"version 3", "2.1", "version = 3\n[V3.cni]\nconf_dir = '/c'\nbin_dirs = ['/b', '/d']", "", "[{/c 1 }] [/b /d]"},
		{"version 4", "", "version = 4\n[V3.cni]\n" + dirs, "", "[{/c 1 }] [/b]"},
		{"keys merge in 2.x", "2.0", base, "[V2.cni]\nmax_conf_num = 0", "[{/c 0 }] [/b]"},
		{"sections replace in 1.x", "1.7", base + "max_conf_num = 2", "[V2.cni]\nconf_dir = '/x'\nbin_dir = '/y'", "[{/x 1 }] [/y] config-import"},
		{"relative pattern in an early 1.x", "1.7.13", base, "[V2.cni]\nconf_dir = '/x'", "[{/c 1 }] [/b] config-import"},
		{"import of itself", "2.4", base, "imports = ['../config.toml', '*.toml']", "[{/c 1 }] [/b]"},
		{"handlers", "1.7", base + "max_conf_num = 2\n[V2.containerd.runtimes]\nrunc = {}\nkata.cni_conf_dir = '/k'\nwasm = {cni_conf_dir = '/w', cni_max_conf_num = -1}",
			"", "[{/c 2 } {/k 2 kata} {/w 0 wasm}] [/b]"},
		{"wrong name", "1.7", base + "[V3.cni]\nconf_dir = '/x'", "", "[{/c 1 }] [/b] config-section"},
		{"name without quotes", "1.7", base + "[plugins.io.containerd.grpc.v1.cri.cni]\nconf_dir = '/x'", "", "[{/c 1 }] [/b] config-section"},
		{"name that some releases read", "", "[V2.cni]\n" + dirs, "", "[{/c 1 }] [/b] config-section"},
		{"misspelt key", "1.7", base + "max_conf_nums = 0", "", "[{/c 1 }] [/b] config-key"},
		{"key of a later release", "1.7", base + "bin_dirs = ['/x']", "", "[{/c 1 }] [/b] config-key"},
		{"too new a version", "1.7", "version = 3\n[V2.cni]\n" + dirs, "", "[{/c 1 }] [/b] config-version"},
		{"CRI disabled", "1.7", "disabled_plugins = ['cri']\n[V1.cni]\n" + dirs, "", "[{/c 1 }] [/b] cri-disabled"},
		{"CRLF and spaces", "1.7", "  version=2 \r\n\t[ V2 . cni ]\r\n conf_dir=\"/c\"\r\nbin_dir = '/b'\r\nmax_conf_num = 0xA", "", "[{/c 10 }] [/b]"},
		{"byte-order mark", "2.1", "\ufeff" + base, "", "[{/c 1 }] [/b] config-encoding"},
		{"UTF-16", "2.1", asUTF16(sections.Replace(base)), "", "[{/c 1 }] [/b] config-encoding"},
	} {
		root := tree(t, map[string]string{"config.toml": c.main, "d/a.toml": c.dropIn})
		r, err := Discover(Discovery{Root: root, ContainerdConfig: filepath.Join(root, "config.toml"), Version: c.version})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := describeRuntime(root, r); got != "containerd "+c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDiscoverFindsTheRuntimeThatServesPods(t *testing.T) {
	if runtime.GOOS == "windows" {
		return // these are Linux's places
	}
	const (
		plain = "etc/containerd/config.toml"
		own   = "version = 2\n[V2.cni]\nconf_dir = '/c'\nbin_dir = '/b'"
	)
	for want, files := range map[string]map[string]string{
		"containerd [{/etc/cni/net.d 1 }] [/opt/cni/bin]": {},
		"containerd [{/c 1 }] [/b]":                       {plain: own},
		"k3scontainerd [{/c 1 }] [/b]":                    {plain: "", "var/lib/rancher/k3s/agent/" + plain: own},
		"rke2containerd [{/c 1 }] [/b]":                   {"var/lib/rancher/rke2/agent/" + plain: own},
		"cri-o [{/etc/cni/net.d 1 }] [/opt/cni/bin]":      {plain: "disabled_plugins = ['cri']", "etc/crio/crio.conf.d/10": ""},
		"cri-o [{/late 1 }] [/p /q]net": {
			"etc/crio/crio.conf":      "[crio.network]\nnetwork_dir = '/main'\ncni_default_network = 'net'\nplugin_dirs = ['/o']",
			"etc/crio/crio.conf.d/10": "[crio.network]\nnetwork_dir = '/early'\nplugin_dirs = ['/p/', '/q']",
			"etc/crio/crio.conf.d/20": "[crio.network]\nnetwork_dir = '/late'",
		},
	} {
		root := tree(t, files)
		r, err := Discover(Discovery{Root: root})
		if err != nil {
			t.Fatal(err)
		}
		if got := describeRuntime(root, r); got != want || r.Found != (len(files) > 0) {
			t.Errorf("got %s, found %t; want %s", got, r.Found, want)
		}
	}
}

func TestFlagsOverrideTheConfigButKeepItsLimit(t *testing.T) {
	root := tree(t, map[string]string{"config.toml": "version = 2\n[V2.cni]\nmax_conf_num = 0\n[V2.containerd.runtimes.kata]\ncni_conf_dir = '/k'\ncni_max_conf_num = 3"})
	for dir, want := range map[string]string{"x": "[{/x 0 }] [b]", "k": "[{/k 3 }] [b]"} {
		r, err := Discover(Discovery{Root: root, ContainerdConfig: filepath.Join(root, "config.toml"), ConfDir: filepath.Join(root, dir), BinDirs: []string{"b"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := describeRuntime(root, r); got != "containerd "+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestABadConfigIsRefusedWithItsPlace(t *testing.T) {
	for config, want := range map[string]string{
		"version = 2\n[V2.cni]\nconf_dir = \"C:\\cni\"": "config.toml:3:1",
		"a = 1\n\na = 2": "config.toml:3:1",
		"version = 2\n[V2.cni]\nmax_conf_num = '1'": `max_conf_num is "1": write a whole number`,
		"imports = 'a.toml'":                        "write a list",
		"imports = ['none.toml']":                   "none.toml",
		"a = 1\nb = '\xff'":                         "2:6: not valid TOML: invalid UTF-8",
		strings.Repeat("\n", maxConfigSize+1):       "larger than",
		"a = " + strings.Repeat("[", 500_000):       "config.toml:1:",
		strings.Repeat("a.", 400_000) + "a = 1":     "config.toml:",
	} {
		root := tree(t, map[string]string{"config.toml": config})
		_, err := Discover(Discovery{Root: root, ContainerdConfig: filepath.Join(root, "config.toml")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: error %.200v, want %q", config, err, want)
		}
	}
	if _, err := Discover(Discovery{ContainerdConfig: filepath.Join(t.TempDir(), "none.toml")}); err == nil {
		t.Error("a config that was named and does not exist is taken for the defaults")
	}
}

func FuzzAnyContainerdConfigGivesDirectoriesOrAnError(f *testing.F) {
	f.Add(sections.Replace("version = 2\n[V2.cni]\nbin_dir = '/b'\n[V3.cni]\nbin_dirs = ['/c']\n[V2.containerd.runtimes.k]\ncni_conf_dir = '/k'"), uint8(2))
	f.Add(sections.Replace("[V1]\ncni = {bin_dir = 1}\n[V3]\ncni = 1"), uint8(0))
	f.Fuzz(func(t *testing.T, text string, release uint8) {
		config, err := parseTOML([]byte(text))
		if err != nil {
			return
		}
		r := &Runtime{Version: []string{"", "1.7", "2.1", "2.4"}[release%4], ConfigFiles: []string{"f"}}
		file := configFile{path: "f", version: new(settings).number(config, "version", 0), plugins: subtable(config, "plugins")}
		if (Discovery{}).applyCRI(r, r.mergeCRI([]configFile{file})) != nil {
			return
		}
		if r.ConfDirs[0].Path == "" || r.ConfDirs[0].MaxConfNum < 0 || r.BinDirs[0] == "" {
			t.Errorf("%+v", r)
		}
	})
}
