package conflist

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// The newest releases' rules are compared with the real loaders in e2e/loaders.
func TestOlderRuntimesIgnoreNewerKeysAndSubdirectories(t *testing.T) {
	files := []File{
		{Name: "net/extra.conf", Data: []byte(`{"type": "b"}`)},
		{Name: "a.conflist", Data: []byte(`{"name": "net", "cniVersion": "1.0.0", "cniVersions": ["1.1.0"], "plugins": [{"type": "a"}]}`)},
	}
	for _, c := range []struct {
		kind          RuntimeKind
		version, want string
	}{
		{Containerd, "1.7.27", "1.0.0 1"}, {Containerd, "2.0.5", "1.1.0 1"}, {Containerd, "2.1.0", "1.1.0 2"}, {Containerd, "", "1.1.0 2"},
		{CRIO, "1.30.1", "1.0.0 1"}, {CRIO, "1.32.0", "1.1.0 1"}, {CRIO, "1.34.0", "1.1.0 2"},
	} {
		n := Predict(files, Rules{Kind: c.kind, Version: c.version}).Attached()[0].Network
		if got := fmt.Sprint(n.CNIVersion, " ", len(n.Plugins)); got != c.want {
			t.Errorf("%s %s: version and number of plugins %s, want %s", c.kind, c.version, got, c.want)
		}
	}
}

func TestActiveIsTheNetworkThatPodsGet(t *testing.T) {
	const (
		ours  = `{"name": "ours", "plugins": [{"type": "bridge", "ipam": {"type": "causeway-ipam"}}]}`
		other = `{"name": "other", "type": "bridge"}`
	)
	multus := func(keys string) string { return `{"name": "m", "type": "multus-shim", ` + keys + `}` }
	for _, c := range []struct{ first, want string }{
		{"", "loads no network, because of /n/00.conf"},
		{other, "/n/10.conflist uses Causeway, but containerd does not give it to pods"},
		{`{"name": "early", "type": "causeway-veth"}`, "early in /n/00.conf"},
		{multus(`"delegates": [` + ours + `]`), "ours in /n/00.conf"},
		{multus(`"delegates": [` + other + `]`), "does not give it to pods"},
		{multus(`"clusterNetwork": "/n/10.conflist"`), "ours in /n/10.conflist"},
		{multus(`"clusterNetwork": "/host/etc/cni/net.d/10.conflist"`), "ours in /n/10.conflist"},
		{multus(`"clusterNetwork": "/own"`), "ours in /own/a.conflist"},
		{multus(`"clusterNetwork": "ours", "confDir": "/own"`), "ours in /own/a.conflist"},
	} {
		root := tree(t, map[string]string{"n/00.conf": c.first, "n/10.conflist": ours, "own/a.conflist": ours})
		r, err := Discover(Discovery{Root: root, ConfDir: filepath.Join(root, "n")})
		if err != nil {
			t.Fatal(err)
		}
		n, err := r.Active()
		got := fmt.Sprint(err)
		if err == nil {
			got = n.Name + " in " + n.File
		}
		if got = filepath.ToSlash(strings.ReplaceAll(got, root, "")); !strings.Contains(got, c.want) {
			t.Errorf("behind %s: got %q, want %q", c.first, got, c.want)
		}
	}
}

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	const text = "{\n \"name\": \"né\",\n \"plugins\": [{\"type\": \"causeway-remap\", \"localCIDRs\": [\"fd00::/64\"]}]\n}\n"
	const want = `{"cniVersion":"1.0.0","localCIDRs":["fd00::/64"],"name":"né","type":"causeway-remap"}`
	crlf := strings.ReplaceAll(text, "\n", " \r\n")
	for _, saved := range []string{text, crlf, "\ufeff" + crlf, asUTF16(crlf)} {
		n, err := Load(filepath.Join(tree(t, map[string]string{"f": saved}), "f"))
		if err != nil || string(n.Plugins[0].Config) != want {
			t.Errorf("%q: got %+v, %v", saved, n, err)
		}
	}
}

func TestLoadRefusesWhatIsNoConfig(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":      "f:3:1: not valid JSON",
		asUTF16("{}")[2:]:      "line 1, column 2: not UTF-8 text",
		"null":                 "write an object",
		"[]":                   "write an object",
		`{"plugins": []}`:      "plugins: empty",
		`{"plugins": [null]}`:  "plugins[0].type: missing",
		`{"plugin": [{}]}`:     `did you mean "plugins"`,
		`{"a":` + deep + `}`:   "nested more than",
		`{"name": 1, "a": {}}`: "f:1:10: name",
	} {
		if _, err := Load(filepath.Join(tree(t, map[string]string{"f": text}), "f")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: error %v, want %q", text, err, want)
		}
	}
}

var deep = strings.Repeat("[", 100) + strings.Repeat("]", 100)

func FuzzAnyFileGivesAChainOrAnError(f *testing.F) {
	f.Add([]byte(`{"name": "a", "cniVersions": ["1.0.0"], "plugins": [{"type": "b", "ipam": {}}]}`))
	f.Add([]byte(`{"type": "multus", "delegates": [{"type": "a"}]}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var networks []*Network
		if n, err := parseNetwork("f", data); err == nil {
			networks = append(networks, n)
		}
		for _, version := range []string{"", "1.7"} {
			for _, e := range Predict([]File{{Name: "a.conf", Data: data}, {Name: "a.conflist", Data: data}}, Rules{Version: version}).Entries {
				if e.Problem == nil {
					networks = append(networks, e.Network)
				}
			}
		}
		for _, n := range networks {
			if len(n.Plugins) == 0 || n.Plugins[0].Type == "" || !json.Valid(n.Plugins[0].Config) {
				t.Errorf("%+v", n)
			}
		}
	})
}
