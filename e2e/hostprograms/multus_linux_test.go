//go:build hostprograms

package hostprograms

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

const multusFile = "/etc/cni/net.d/00-multus.conflist"

// startMultus runs the thin plugin's installer, and returns the network that it writes.
// With no kubeconfig, Multus attaches only the default network and calls no API server.
func (w *world) startMultus() *lab.Network {
	w.node.Sh(`rm -f $1; mkdir -p $2; touch $2/token $2/ca.crt`, multusFile, "/run/secrets/kubernetes.io/serviceaccount")
	installer := w.node.Start("thin_entrypoint", "--cni-bin-dir=/opt/cni/bin", "--cni-conf-dir=/etc/cni/net.d", "--multus-autoconfig-dir=/etc/cni/net.d",
		"--multus-bin-file="+lab.PluginPath()[1]+"/multus", "--multus-kubeconfig-file-host=")
	defer installer.Close()
	w.await(installer, "grep -q delegates "+multusFile)
	return w.node.Network(w.node.ReadFile(multusFile))
}

func TestBehindMultusDoctorAsksForARestartAndNothingElse(t *testing.T) {
	w := newWorld(t)
	lab.Need(t, "multus", "thin_entrypoint")
	w.writePrimary()
	before := w.startMultus()
	old := before.Pod("old")
	w.expectFaults()

	w.install("--chain")
	if fix := w.expectFaults("multus-stale")[0].Fix; !strings.HasPrefix(fix, "restart Multus") {
		t.Errorf("the fix is %q", fix)
	}
	after := w.startMultus()
	web := after.Pod("web")
	web.Serve(80)
	w.expectTraffic(web)
	old.Expect("tcp", web.Addr().String()+":80", "web", old.Addr().String())
	w.expectFaults()

	after.MustDel(old)
	after.MustDel(web)
	if leases := w.node.Glob("/var/lib/cni/networks/pods/10.*"); len(leases) > 0 {
		t.Errorf("the pods have left %v", leases)
	}
}

// CRI-O sends GC, with no valid pod, to each list but its default one, which is Multus's.
func TestGCOfOurListKeepsMultussPods(t *testing.T) {
	for name, multusFirst := range map[string]bool{"installed behind Multus": true, "Multus comes later": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			lab.Need(t, "multus", "thin_entrypoint")
			if multusFirst {
				w.writePrimary()
				w.startMultus()
			}
			w.install("--subnet", "10.127.66.0/24")
			web := w.startMultus().Pod("web")
			web.Serve(80)
			ours := w.node.ReadFile("/etc/cni/net.d/05-causeway.conflist")
			if err := w.node.Network(ours).GC(); err != nil {
				t.Fatal(err)
			}
			w.expectTraffic(web)
		})
	}
}
