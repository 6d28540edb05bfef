package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/libcni"
)

// listOf returns a conflist with plugins of these types, and gives the node their binaries.
func (n *node) listOf(name string, types ...string) string {
	l := &list{name: name, keys: map[string]json.RawMessage{"cniVersion": encode("1.0.0")}}
	for _, t := range types {
		l.add(map[string]string{"type": t})
		if !strings.HasPrefix(t, "causeway-") {
			n.plugin("bin/"+t, chainVersions...)
		}
	}
	return string(l.render())
}

// chainedTo returns a node that follows the network "pods" in 10-main.conflist.
func chainedTo(t *testing.T, types ...string) *node {
	n := newNode(t, 1, nil).chained()
	n.write("conf/10-main.conflist", n.listOf("pods", types...))
	return n
}

func TestCopyIsNoEasierToReadThanThePrimarysFile(t *testing.T) {
	n := chainedTo(t, "calico")
	for _, step := range []struct {
		file       string
		mode, want fs.FileMode
	}{
		{"10-main.conflist", 0o600, 0o600},
		{usualName, 0o644, 0o600}, // as the first release wrote it
		{"10-main.conflist", 0o644, 0o644},
		{usualName, 0o600, 0o600}, // an operator has hardened it
	} {
		n.must(os.Chmod(n.path("conf/"+step.file), step.mode))
		n.install()
		contains(t, n.snapshot()["conf/"+usualName][:10], step.want.String())
		n.settled()
	}
}

func TestMeshStaysUntilItsBinaryIsGone(t *testing.T) {
	for _, mesh := range []string{"istio-cni", "linkerd-cni"} {
		n := chainedTo(t, "calico", "portmap", mesh)
		want := "[calico causeway-remap portmap " + mesh + "]"
		contains(t, n.summary(n.install()), want)

		// The mesh edits the file that pods get, and the primary's keeps its old entry.
		n.write("conf/"+usualName, strings.Replace(n.read("conf/"+usualName), `"type": "`+mesh, `"level": 2, "type": "`+mesh, 1))
		n.must(os.Chtimes(n.path("conf/10-main.conflist"), time.Time{}, time.Now().Add(-time.Hour)))
		n.settled()

		n.write("conf/10-main.conflist", n.listOf("pods", "calico", "portmap"))
		contains(t, n.summary(n.install()), want)
		n.must(os.Remove(n.path("bin/" + mesh)))
		r := n.install()
		contains(t, n.summary(r)+warnings(r), "[calico causeway-remap portmap]", mesh+" is left out")
		n.settled()
	}
}

func TestWarnsOfAPluginThatLeavesWithThePrimarysList(t *testing.T) {
	n := chainedTo(t, "calico", "unheard-of")
	n.install()
	n.write("conf/10-main.conflist", n.listOf("pods", "calico"))
	r := n.install()
	contains(t, n.summary(r)+warnings(r), "[calico causeway-remap]", "unheard-of leaves our chain")
}

func TestGuestsOwnCopyOfOurChainStaysAhead(t *testing.T) {
	for _, guest := range []string{"istio-cni", "unheard-of"} {
		n := chainedTo(t, "calico")
		n.install()
		l, err := parseList([]byte(n.read("conf/"+usualName)), false)
		n.must(err)
		l.add(map[string]string{"type": guest})
		n.write("conf/02-mesh.conflist", string(l.render()))
		if r := n.install(); len(r.Changes)+len(r.Warnings) > 0 {
			t.Errorf("with the guest's copy current: %+v", r)
		}
		n.PeersFile = "/elsewhere"
		contains(t, warnings(n.install()), "02-mesh.conflist", "older copy")
		n.attaches("02-mesh.conflist")
	}
}

func TestFollowsTheFileThatReplacesThePrimarys(t *testing.T) {
	n := chainedTo(t, "flannel")
	n.install()
	n.write("conf/20-later.conflist", n.listOf("later", "ptp"))
	n.settled()

	n.write("conf/05-cilium.conflist", n.listOf("cilium", "cilium-cni"))
	r := n.install()
	contains(t, n.summary(r)+warnings(r), "cilium 1.0.0 [] [cilium-cni causeway-remap]", "in place of 10-main.conflist", "cni.exclusive=false")
	if r := n.install(); len(r.Changes)+len(r.Warnings) > 0 {
		t.Errorf("another run: %+v", r)
	}

	n.must(os.Remove(n.path("conf/05-cilium.conflist")))
	n.write("conf/30-calico.conflist", n.listOf("k8s", "calico"))
	n.must(os.Remove(n.path("conf/10-main.conflist")))
	contains(t, n.summary(n.install()), "k8s 1.0.0 [] [calico causeway-remap]")
}

func TestGivesWayToWhatTheRuntimeWouldLoad(t *testing.T) {
	n := chainedTo(t, "flannel")
	n.write("conf/20-later.conflist", n.listOf("later", "ptp"))
	n.install()
	primary := n.read("conf/10-main.conflist")
	n.must(os.Remove(n.path("conf/10-main.conflist")))
	if err := n.refuses("10-main.conflist"); !errors.Is(err, ErrPrimaryGone) {
		t.Errorf("not ErrPrimaryGone: %v", err)
	}
	n.GiveWay = true
	contains(t, n.summary(n.install()), "later")

	n.write("conf/20-later.conflist", n.listOf("later", "macvlan"))
	_, err := Install(n.Options)
	contains(t, fmt.Sprint(err), "removed", "macvlan")
	n.attaches("20-later.conflist")

	n.GiveWay = false
	n.write("conf/10-main.conflist", primary)
	contains(t, n.summary(n.install()), "pods 1.0.0 [] [flannel causeway-remap]")
}

func TestRefusesAPrimaryThatRemapCannotServe(t *testing.T) {
	for config, want := range map[string]string{
		`{"type": "macvlan"}`:                                 "macvlan, whose pods bypass the node",
		`{"type": "sriov"}, {"type": "tuning"}`:               "sriov, whose pods bypass the node",
		`{"type": "loopback"}, {"type": "host-device"}`:       "host-device, whose pods bypass the node",
		`{"type": "flannel", "delegate": {"type": "ipvlan"}}`: "ipvlan, whose pods bypass the node",
		`{"type": "loopback"}`:                                "no plugin that makes an interface",
		`{"type": "portmap"}, {"type": "istio-cni"}`:          "no plugin that makes an interface",
	} {
		n := newNode(t, 1, files{"10-main.conflist": `{"cniVersion": "1.0.0", "name": "pods", "plugins": [` + config + `]}`}).chained()
		_ = n.refuses(want)
	}
}

func TestFirstInstallBesideCiliumWarnsAndUninstallTakesItsBackupAway(t *testing.T) {
	n := chainedTo(t, "cilium-cni")
	before := n.snapshot()
	r := n.install()
	contains(t, warnings(r), "cni.exclusive=false")
	n.must(os.Rename(r.File, r.File+ciliumSuffix))
	n.uninstall()
	n.isAs(before)
}

func TestWarnsOfAPluginDirectoryOfOneRelease(t *testing.T) {
	for dir, want := range map[string]bool{"data/0123abcd4567/bin": true, "data/v1.31.2-rke2r1-0a1b/bin": true, "distro-1.31.2/bin": true, "data/cni": false} {
		n := newNode(t, 1, nil)
		n.must(os.MkdirAll(n.path(dir), 0o755))
		n.must(os.Symlink(dir, n.path("current")))
		n.Runtime.BinDirs = []string{n.path("current")}
		if said := warnings(n.install()); strings.Contains(said, "one release") != want {
			t.Errorf("%s: the warnings are %q", dir, said)
		}
	}
}

func TestOtherCNIIsOneThatWeHaveNotReplacedYet(t *testing.T) {
	n := newNode(t, 1, nil)
	is := func(want string) {
		t.Helper()
		if other, err := OtherCNI(n.Runtime); err != nil || (other == "") != (want == "") || !strings.Contains(other, want) {
			t.Errorf("got %q, %v; want %q", other, err, want)
		}
	}
	usual := libcni.CacheDir
	libcni.CacheDir = n.path("cache")
	t.Cleanup(func() { libcni.CacheDir = usual })

	n.write("conf/87-podman.conflist", n.listOf("podman", "bridge"))
	n.write("conf/99-loopback.conflist", n.listOf("lo", "loopback"))
	is("")
	n.write("cache/results/a", fmt.Sprintf(`{"containerId": "a", "networkName": "cbr0", "config": %s, "netns": %q}`, encode([]byte(flannelFile)), n.root))
	is("a on cbr0")
	n.write("conf/10-flannel.conflist", flannelFile)
	is("10-flannel.conflist")
	subnets := n.Subnets
	n.chained().install()
	is("10-flannel.conflist")
	n.Chain, n.Subnets = false, subnets
	n.install()
	is("")
}
