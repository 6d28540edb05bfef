package badinput_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestTheAgentSaysThatItNeedsRoot(t *testing.T) {
	n := newNode(t)
	n.Sh(`mkdir /run/from; cp $1/causeway-agent /run/from; chmod -R a+rX /run/from`, lab.PluginPath()[0])
	for _, line := range []string{
		"--node-name node --namespace causeway --cluster-cidr 10.42.0.0/16 --service-cidr 10.43.0.0/16 --kubeconfig /run/none",
		"--node-name node --uninstall --conf-dir /run/net.d --bin-dir /run/bin",
	} {
		cmd := n.Command("/run/from/causeway-agent", strings.Fields(line)...)
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if out, status := n.run(cmd, hangLimit); status != 1 || !strings.Contains(out, "needs root") {
			t.Errorf("causeway-agent %s: status %d:\n%s", line, status, out)
		}
	}
}

func TestACommandThatNeedsRootSaysSo(t *testing.T) {
	n := newNode(t)
	// The checkout may be in a directory that other users cannot enter.
	n.Sh(`mkdir /run/from /run/etc; cp $1/causeway* /run/from`, lab.PluginPath()[0])
	n.WriteFile("/run/etc/peers.json", `{"version": 1, "peers": [{"name": "b",
		"networks": [{"remote": "10.71.0.0/18"}], "vxlan": {"vni": 7, "endpoints": [{"address": "192.0.2.2"}]}}]}`)
	remap := config("causeway-remap", pluginKeys["causeway-remap"], `"peersFile": "/run/etc/peers.json"`)
	n.WriteFile("/run/etc/remap.json", remap)
	n.WriteFile("/run/etc/veth.json", config("causeway-veth", ipamKeys))
	n.WriteFile("/run/etc/egress.json", config("causeway-egress", pluginKeys["causeway-egress"]))
	n.Sh(`chmod -R a+rX /run/from /run/etc; ip address add 192.0.2.1/24 dev lo`)
	const dirs = " --conf-dir /run/etc/net.d --bin-dir /run/etc/bin"
	n.Run("causeway", strings.Fields("install --subnet 10.42.1.0/24"+dirs)...)
	n.Try("causeway", "apply", "--config", "/run/etc/remap.json")

	asNobody := func(line string) (string, int) {
		cmd := n.Command("/run/from/causeway", strings.Fields(line)...)
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return n.run(cmd, hangLimit)
	}
	for _, line := range []string{
		"apply --config /run/etc/remap.json",
		"apply --config /run/etc/veth.json",
		"apply --dry-run --config /run/etc/remap.json",
		"apply --remove --config /run/etc/remap.json",
		"apply --remove --dry-run --config /run/etc/remap.json",
		"doctor --config /run/etc/remap.json",
		"status --config /run/etc/remap.json",
		"status --config /run/etc/veth.json",
		"status --config /run/etc/egress.json",
		"trace 10.71.0.1 --config /run/etc/remap.json",
		"leases --config /run/etc/veth.json",
		"leases reserve 10.42.1.9 --config /run/etc/veth.json",
		"leases release 10.42.1.2 --force --config /run/etc/veth.json",
		"leases reclaim --config /run/etc/veth.json",
		"peer add c --remote 10.72.0.0/18 --dev tun0 --config /run/etc/remap.json",
		"peer remove b --config /run/etc/remap.json",
		"install --subnet 10.42.2.0/24" + dirs,
		"uninstall" + dirs,
	} {
		out, status := asNobody(line)
		if status != 1 || !strings.Contains(out, "needs root") && !strings.Contains(out, "run doctor as root") {
			t.Errorf("causeway %s: status %d:\n%s", line, status, out)
		}
	}
	for _, line := range []string{"translate 10.71.0.1 --config /run/etc/remap.json", "ports --config /run/etc/remap.json"} {
		if out, status := asNobody(line); status != 0 {
			t.Errorf("causeway %s needs no root, but gave status %d:\n%s", line, status, out)
		}
	}
}
