package conflist

import (
	"strings"
	"testing"
)

func TestARuntimesCommandLineNamesItsConfig(t *testing.T) {
	const k3s = "/data/k3s/agent/etc/containerd/config.toml"
	for line, want := range map[string]installation{
		"/usr/bin/containerd":                 {kind: Containerd, config: containerdConfig},
		"containerd --config=/a --root /b":    {kind: Containerd, config: "/a"},
		"containerd -l info -c " + k3s:        {kind: Containerd, config: k3s, distribution: "k3s"},
		"/usr/bin/crio --config-dir /d":       {kind: CRIO, config: crioConfig, dropIns: "/d"},
		"containerd-shim-runc-v2 -c /a":       {},
		"vi /etc/containerd containerd -c /a": {},
	} {
		if got, ok := installationOf(strings.Fields(line)); got != want || ok != (want.kind != "") {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}

func TestK3sIsFoundInAnyDataDirectory(t *testing.T) {
	const config = "kube/agent/etc/containerd/config.toml"
	root := tree(t, map[string]string{config: ""})
	for program, want := range map[string]string{"kube/data/0123abcd/bin/k3s": root + "/" + config, "kube/usr/local/bin/containerd": "", "other/data/1/bin/k3s": ""} {
		if got := k3sConfig(root + "/" + program); got != want {
			t.Errorf("%s: got %q, want %q", program, got, want)
		}
	}
}

func TestOfSeveralRuntimesTheOneWithANetworkIsTakenWithAWarning(t *testing.T) {
	root := tree(t, map[string]string{"idle": "", "twin": "", "real": "version = 2\n[V2.cni]\nconf_dir = '/c'", "c/10-a.conflist": "{}"})
	idle := installation{kind: Containerd, config: root + "/idle", running: true}
	for want, other := range map[string]installation{
		"containerd [{/c 1 }] [/opt/cni/bin] runtime-ambiguous": {kind: Containerd, config: root + "/real", running: true},
		"containerd [{/etc/cni/net.d 1 }] [/opt/cni/bin]":       {kind: Containerd, config: root + "/twin", running: true},
	} {
		r, err := Discovery{Root: root}.choose([]installation{idle, other, {kind: Containerd, config: other.config}})
		if err != nil {
			t.Fatal(err)
		}
		if got := describeRuntime(root, r); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAStoppedRuntimeCastsDoubtIfOnlyItHasANetwork(t *testing.T) {
	const taken = "containerd [{/etc/cni/net.d 1 }] [/opt/cni/bin]"
	for file, want := range map[string]string{"none": taken + " runtime-ambiguous", "etc/cni/net.d/10-b.conflist": taken} {
		root := tree(t, map[string]string{"idle": "", "real": "version = 2\n[V2.cni]\nconf_dir = '/c'", "c/10-a.conflist": "{}", file: "{}"})
		r, err := Discovery{Root: root}.choose([]installation{{kind: Containerd, config: root + "/idle", running: true}, {kind: Containerd, config: root + "/real"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := describeRuntime(root, r); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
