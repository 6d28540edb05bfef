//go:build hostprograms

package hostprograms

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	limit = 2 * time.Minute
	db    = "10.71.8.2:80"
)

func peers(endpoint string) string {
	return fmt.Sprintf(`[{"name": "other", "networks": [{"remote": "10.127.64.0/18", "mapped": "10.71.0.0/18"}],
		"vxlan": {"vni": 7001, "endpoints": [{"address": %q}]}}]`, endpoint)
}

func conflist(subnet, endpoint string) string {
	return fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "causeway", "plugins": [
		{"type": "causeway-veth", "ipMasq": true, "ipam": {"type": "causeway-ipam", "subnet": %q}},
		{"type": "causeway-remap", "localCIDRs": ["10.127.64.0/18"], "peers": %s}]}`, subnet, peers(endpoint))
}

type world struct {
	*lab.Lab
	t    *testing.T
	node *lab.Node
	db   *lab.Pod
}

// newWorld lays the unpacked packages over the node's files.
func newWorld(t *testing.T) *world {
	t.Parallel()
	packages := os.Getenv("CAUSEWAY_HOST_PROGRAMS")
	if packages == "" {
		lab.Unavailable(t, "CAUSEWAY_HOST_PROGRAMS is not set: run make test-host-programs")
	}
	l := lab.New(t)
	w := &world{Lab: l, t: t, node: l.Node("node")}
	far := l.Node("far")
	l.Link(w.node.Port("eth0", "192.0.2.1/24"), far.Port("eth0", "192.0.2.2/24"))
	w.db = far.Network(conflist("10.127.72.0/24", "192.0.2.1")).Pod("db")
	w.db.Serve(80)
	w.node.Sh(`mount -t overlay overlay -o "lowerdir=$1/usr:/usr" /usr
		cp -a "$1/etc/." /etc
		for dir in /dev/shm /var/log /var/cache; do mount -t tmpfs tmpfs $dir; done
		mkdir -p /opt/cni/bin; cp "$2/loopback" /opt/cni/bin`, packages, lab.PluginPath()[0])
	w.node.WriteFile("/etc/containerd/config.toml", "version = 2\n")
	return w
}

// startCauseway makes Causeway the node's network, and returns a pod that serves.
func (w *world) startCauseway() (*lab.Network, *lab.Pod) {
	config := conflist("10.127.66.0/24", "192.0.2.2")
	w.node.WriteFile("/etc/cni/net.d/10-causeway.conflist", config)
	w.node.Sh(`cp "$1"/causeway-ipam "$1"/causeway-remap "$1"/causeway-veth /opt/cni/bin`, lab.PluginPath()[0])
	network := w.node.Network(config)
	web := network.Pod("web")
	web.Serve(80)
	return network, web
}

// primary is a network of reference plugins, for install --chain to follow.
const primary = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
	"ipam": {"type": "host-local", "ranges": [[{"subnet": "10.127.66.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}`

func (w *world) writePrimary() {
	w.node.WriteFile("/etc/cni/net.d/10-pods.conflist", primary)
	w.node.Sh(`cp "$1/bridge" "$1/host-local" /opt/cni/bin`, lab.PluginPath()[1])
}

func (w *world) install(mode ...string) {
	w.node.WriteFile("/etc/causeway/peers.json", `{"version": 1, "peers": `+peers("192.0.2.2")+`}`)
	w.node.Run("causeway", append([]string{"install", "--local-cidr", "10.127.64.0/18", "--peers-file", "/etc/causeway/peers.json"}, mode...)...)
}

// expectTraffic connects both ways. The pod must serve.
func (w *world) expectTraffic(pod *lab.Pod) {
	w.t.Helper()
	mapped := strings.Replace(pod.Addr().String(), "10.127.66.", "10.71.2.", 1)
	pod.Expect("tcp", db, "db", mapped)
	w.db.Expect("tcp", mapped+":80", pod.Name, "10.71.8.2")
}

// expectFaults compares the IDs of doctor's errors and warnings, and returns those.
func (w *world) expectFaults(want ...string) []doctor.Finding {
	w.t.Helper()
	out, _ := w.node.Try("causeway", "doctor", "--json")
	var report doctor.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		w.t.Fatalf("%v: %s", err, out)
	}
	faults := slices.DeleteFunc(report.Findings, func(f doctor.Finding) bool { return f.Severity == doctor.Note })
	if !slices.EqualFunc(faults, want, func(f doctor.Finding, id string) bool { return f.ID == id }) {
		w.t.Fatalf("doctor finds %v, want %v", faults, want)
	}
	return faults
}

// commandOf returns the command line that a finding gives as its fix.
func (w *world) commandOf(f doctor.Finding) string {
	w.t.Helper()
	command, ok := strings.CutPrefix(f.Fix, "run: ")
	if !ok {
		w.t.Fatalf("the fix is no command: %v", f)
	}
	w.t.Log(f.Message, "\n", command)
	return command
}

// await runs a script until it succeeds.
func (w *world) await(daemon *lab.Process, script string) {
	w.t.Helper()
	w.Eventually(limit, func() error {
		if out, status := w.node.Try("sh", "-ec", script); status != 0 {
			time.Sleep(200 * time.Millisecond)
			return errors.New(script + ": " + out + daemon.Output())
		}
		return nil
	})
}

// startBus starts a system bus that lets anyone do anything, and starts no service.
func (w *world) startBus() {
	w.node.WriteFile("/run/dbus/lab.conf", `<busconfig>
		<listen>unix:path=/run/dbus/system_bus_socket</listen><auth>EXTERNAL</auth>
		<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
	</busconfig>`)
	w.await(w.node.Start("/usr/bin/dbus-daemon", "--nofork", "--config-file=/run/dbus/lab.conf"), "test -S /run/dbus/system_bus_socket")
}
