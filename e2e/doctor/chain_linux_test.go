package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

// Install itself judges each change: doctor must ask for it exactly if it has work to do.
func TestAChainIsStaleExactlyIfInstallWouldChangeIt(t *testing.T) {
	const (
		theirs, ours = "/etc/cni/net.d/10-pods.conflist", "/etc/cni/net.d/05-causeway.conflist"
		primary      = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.50.1.0/24"}},
			{"type": "tuning"}, {"type": "istio-cni", "log_level": "info"}]}`
	)
	for name, c := range map[string]struct{ script, want string }{
		"nothing":                  {"touch $1", ""},
		"the mesh edits our file":  {"touch -d -1hour $1; sed -i s/info/debug/ $2", ""},
		"the mesh edits theirs":    {"touch -d -1hour $2; sed -i s/info/debug/ $1", "istio-cni has changed"},
		"the primary is replaced":  {"sed s/pods/other/ $1 >/etc/cni/net.d/20-other.conflist; rm $1", "which is gone"},
		"its network is renamed":   {"sed -i s/pods/other/ $1", `the network "other"`},
		"a plugin leaves its list": {`sed -i 's/{"type": "tuning"},//' $1`, "no longer has the plugin tuning"},
		"its mode gets stricter":   {"chmod 600 $1", "0600"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := lab.New(t).Node("node")
			node.WriteFile("/etc/containerd/config.toml", "version = 2\n")
			node.WriteFile("/run/peers.json", `{"version": 1, "peers": []}`)
			node.WriteFile(theirs, primary)
			node.Sh(`chmod 644 $2; mkdir -p /opt/cni/bin; cp "$1/ptp" "$1/host-local" "$1/tuning" /opt/cni/bin; cp "$1/tuning" /opt/cni/bin/istio-cni`, lab.PluginPath()[1], theirs)
			install := func() string {
				return node.Run("causeway", "install", "--chain", "--local-cidr", "10.50.0.0/16", "--peers-file", "/run/peers.json")
			}
			stale := func() []doctor.Finding {
				return slices.DeleteFunc(examine(t, node), func(f doctor.Finding) bool { return f.ID != "chain-stale" })
			}
			install()
			node.Sh(c.script, theirs, ours)
			if found := stale(); c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.Contains(found[0].Message, c.want)) {
				t.Errorf("want %q: %v", c.want, found)
			}
			if out := install(); strings.Contains(out, "nothing to change") != (c.want == "") {
				t.Errorf("install says:\n%s", out)
			}
			if found := stale(); len(found) > 0 {
				t.Errorf("after install: %v", found)
			}
		})
	}
}
