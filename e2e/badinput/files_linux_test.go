package badinput_test

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// forEachSpecialFile runs test with a FIFO, a directory and a device. Its second
// argument replaces a path with one of them.
func forEachSpecialFile(t *testing.T, test func(n *node, replace func(path string))) {
	t.Parallel()
	for kind, create := range map[string]string{"FIFO": "mkfifo", "directory": "mkdir", "device": "ln -s /dev/zero"} {
		t.Run(kind, func(t *testing.T) {
			n := newNode(t)
			test(n, func(path string) {
				n.Sh(`mkdir -p "$(dirname $1)"; rm -rf $1; `+create+` $1`, path)
			})
		})
	}
}

const (
	special    = "/run/special"
	notRegular = "not a regular file"
)

func TestASpecialFileNamedInAConfigFailsTheCall(t *testing.T) {
	forEachSpecialFile(t, func(n *node, replace func(string)) {
		replace(special)
		for _, plugin := range []string{"causeway-ipam", "causeway-veth"} {
			subnetFile := `"ipam": {"type": "causeway-ipam", "subnetFile": "` + special + `"}`
			n.expectError(n.Plugin(plugin, "ADD", config(plugin, subnetFile), n.pod), 7, notRegular)
			resolvConf := `"ipam": {"type": "causeway-ipam", "subnet": "10.42.1.0/24", "resolvConf": "` + special + `"}`
			n.expectError(n.Plugin(plugin, "ADD", config(plugin, resolvConf), n.pod), 5, notRegular)
		}
		const remap = "causeway-remap"
		peersFile := `"peersFile": "` + special + `"`
		n.expectError(n.Plugin(remap, "ADD", config(remap, pluginKeys[remap], n.prevResult, peersFile), n.pod), 7, notRegular)
	})
}

func TestASpecialFileAsTheNamespaceFailsAllButDel(t *testing.T) {
	forEachSpecialFile(t, func(n *node, replace func(string)) {
		replace(special)
		for plugin, keys := range pluginKeys {
			for _, verb := range []string{"ADD", "CHECK"} {
				n.expectError(n.Plugin(plugin, verb, config(plugin, keys, n.prevResult), n.pod, lab.Netns(special)), 8, special)
			}
			n.expectSuccess(n.Plugin(plugin, "DEL", config(plugin, keys), n.pod, lab.Netns(special)))
		}
		if leases := n.Glob(leaseDir + "10.*"); len(leases) > 0 {
			n.t.Errorf("DEL left %v", leases)
		}
	})
}

func TestASpecialFileAsALockFailsTheCall(t *testing.T) {
	forEachSpecialFile(t, func(n *node, replace func(string)) {
		// A log that cannot be written must not hide the error.
		replace("/run/causeway/plugins.log")
		replace(leaseDir + "lock")
		n.expectError(n.Plugin("causeway-veth", "ADD", config("causeway-veth", ipamKeys), n.Pod("next")), 5, notRegular)
	})
}

func TestSpecialFilesAmongTheLeasesAreTreatedAsDamage(t *testing.T) {
	forEachSpecialFile(t, func(n *node, replace func(string)) {
		damaged := append(n.Glob("/var/lib/cni/networks/.causeway/net/*"), leaseDir+"10.42.1.3", leaseDir+"last_reserved_ip.0")
		for _, path := range damaged {
			replace(path)
		}
		conf := config("causeway-ipam", ipamKeys)
		out, status := n.run(n.Plugin("causeway-ipam", "ADD", conf, n.Pod("next")), hangLimit)
		if status != 0 || !strings.Contains(out, "10.42.1.4/24") {
			n.t.Errorf("want the first address that has no file, got:\n%s", out)
		}
		n.expectSuccess(n.Plugin("causeway-ipam", "DEL", conf, n.pod))
	})
}

func TestAFIFOAsARecordIsReplaced(t *testing.T) {
	n := newNode(t)
	const egress = "causeway-egress"
	addEgress := func() *lab.Cmd {
		return n.Plugin(egress, "ADD", config(egress, pluginKeys[egress], n.prevResult), n.pod)
	}
	n.expectSuccess(addEgress())
	records := append(n.Glob("/run/causeway/*/veth/*.json"), n.Glob("/run/causeway/*/egress/pods/*")...)
	if len(records) != 2 {
		t.Fatalf("want a record of each plugin, got %v", records)
	}
	n.Sh(`rm "$@"; mkfifo "$@"`, records...)
	n.expectSuccess(addEgress())
	n.expectSuccess(n.Plugin("causeway-veth", "ADD", config("causeway-veth", ipamKeys), n.Pod("next")))
	n.Sh(`test -f $1 && test -f $2`, records...)
}

func TestCommandsRefuseASpecialFile(t *testing.T) {
	forEachSpecialFile(t, func(n *node, replace func(string)) {
		replace(special)
		replace("/run/net.d/.causeway-conf.record")
		n.WriteFile("/run/wireguard.json", `{"localCIDRs": ["10.42.0.0/16"], "peers": [{"name": "b",
			"networks": [{"remote": "10.71.0.0/18"}], "wireguard": {"privateKeyFile": "`+special+`", "listenPort": 51820,
			"endpoints": [{"publicKey": "xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg="}]}}]}`)
		const install = "install --conf-dir /run/other.d --bin-dir /run/bin "
		for _, line := range []string{
			"apply --config " + special,
			"apply --config /run/wireguard.json",
			"doctor --config " + special,
			"doctor --containerd-config " + special,
			"leases --config " + special,
			"status --config " + special,
			"ports --peers-file " + special,
			"translate 10.71.0.1 --peers-file " + special,
			"peer remove b --peers-file " + special,
			"peer add b --local-cidr 10.42.0.0/16 --remote 10.71.0.0/18 --dev tun0 --peers-file " + special,
			install + "--subnet-file " + special,
			install + "--subnet 10.42.1.0/24 --peers-file " + special,
			"uninstall --conf-dir /run/net.d --bin-dir /run/bin",
		} {
			out, status := n.run(n.Command("causeway", strings.Fields(line)...), hangLimit)
			if status != 1 || !strings.Contains(out, notRegular) {
				n.t.Errorf("causeway %s: status %d:\n%s", line, status, out)
			}
		}
	})
}

func TestCommandsReadAPipeThatHasAWriter(t *testing.T) {
	n := newNode(t)
	const peers = `"peers": [{"name": "b", "networks": [{"remote": "10.42.0.0/18", "mapped": "10.71.0.0/18"}], "route": {"dev": "tun0"}}]`
	n.WriteFile("/run/config", `{"localCIDRs": ["10.42.0.0/16"], `+peers+`}`)
	n.WriteFile("/run/peers-file", `{"version": 1, `+peers+`}`)
	for _, flag := range []string{"config", "peers-file"} {
		for _, script := range []string{
			`cat /run/$1 | causeway translate 10.71.0.9 --$1 /dev/stdin`,
			`causeway translate 10.71.0.9 --$1 /dev/stdin </run/$1`,
			`causeway translate 10.71.0.9 --$1 <(sleep 0.6; cat /run/$1)`,
			`mkfifo /run/$1.fifo; exec 3<>/run/$1.fifo; (sleep 0.6; cat /run/$1 >&3) & exec 4</run/$1.fifo 3>&-
				causeway translate 10.71.0.9 --$1 /run/$1.fifo`,
		} {
			out, status := n.run(n.Command("bash", "-c", script, "bash", flag), hangLimit)
			if status != 0 || !strings.Contains(out, "10.42.0.9") {
				t.Errorf("%s with %s: status %d:\n%s", script, flag, status, out)
			}
		}
	}
}

func TestTheNullDeviceIsAnEmptyFile(t *testing.T) {
	n := newNode(t)
	keys := `"ipam": {"type": "causeway-ipam", "subnet": "10.42.1.0/24", "resolvConf": "/dev/null"}`
	n.expectSuccess(n.Plugin("causeway-ipam", "ADD", config("causeway-ipam", keys), n.pod, lab.ContainerID("other"), lab.Netns("/dev/null")))
}
