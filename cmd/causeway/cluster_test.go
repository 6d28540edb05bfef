package main

import (
	"path/filepath"
	"testing"
)

func TestClusterCommandsRefuseWrongUsageBeforeTheyConnect(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for line, want := range map[string]string{
		"doctor":                            "--kubeconfig needs --cluster",
		"ports":                             "--kubeconfig needs --cluster",
		"doctor --cluster --conf-dir /x":    "--conf-dir is about this node",
		"peer export Lab_S":                 "cannot name a Peer",
		"peer export --vni 0":               "--vni: 0",
		"peer export --port 70000":          "--port: 70000",
		"peer export --address node-1":      "NODE=ADDRESS",
		"peer export -l a=b=c":              "--gateway-selector",
		"peer export --wireguard A/B=":      "not the name of a Secret",
		"peer export --vni 1 --wireguard k": "wireguard",
	} {
		expect(t, line+" --kubeconfig "+missing, 2, want)
	}
	expect(t, "doctor --cluster --kubeconfig "+missing, 1, missing)
}
