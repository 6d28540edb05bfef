//go:build kube

package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// smallDisk moves a directory onto a file system of its own, and returns the script that does so.
func smallDisk(dir string) string {
	return fmt.Sprintf(`mkdir -p %[1]s /run/staging; mount -t tmpfs -o size=2m,nr_inodes=200 small /run/staging; cp -a %[1]s/. /run/staging; mount --bind /run/staging %[1]s; umount /run/staging`, dir)
}

// The ways in which a disk fails, as scripts for its directory.
var (
	noBlocks = diskFault{"is full", "cat /dev/zero >%s/junk || true", "rm %s/junk"}
	noInodes = diskFault{"has no free inodes", "mkdir %[1]s/junk; i=0; while touch %[1]s/junk/$((i=i+1)); do :; done", "rm -r %s/junk"}
	readOnly = diskFault{"is read-only", "mount -o remount,bind,ro %s", "mount -o remount,rw %s"}
)

type diskFault struct{ words, cause, cure string }

func reportsDisksThatFailADD(t *testing.T, n *loneNode) {
	n.restart()
	await(t, n.agent.Ready)
	network := n.Network(n.ReadFile(n.Glob("/etc/cni/net.d/*.conflist")[0]))
	network.Pod("first")
	for i, c := range []struct {
		mount, dir string
		fault      diskFault
	}{
		{"/var/lib/cni/networks", "/var/lib/cni/networks/causeway", noBlocks},
		{"/var/lib/cni/results", "/var/lib/cni/results", noInodes},
		{"/run/causeway", "/run/causeway", readOnly},
	} {
		n.Sh(smallDisk(c.mount))
		n.Sh(fmt.Sprintf(c.fault.cause, c.mount))
		pod := n.Pod(fmt.Sprint("pod", i))
		if _, err := network.Add(pod); err == nil {
			t.Errorf("ADD works although %s %s", c.mount, c.fault.words)
		}
		_ = network.Del(pod) // as a runtime would; it may fail too
		want := fmt.Sprintf("writes to %s, and the file system at %s %s", c.dir, c.mount, c.fault.words)
		n.reports(`"code":"Disk"`, want)
		if err := n.agent.Ready(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("/readyz gives %v, want %q", err, want)
		}
		out, status := n.Try("causeway", "doctor", "--json", "--conf-dir=/etc/cni/net.d", "--bin-dir=/opt/cni/bin")
		if status == 0 || !strings.Contains(out, `"disk-unwritable"`) || !strings.Contains(out, want) {
			t.Errorf("doctor ends with %d, and should say %q:\n%s", status, want, out)
		}
		cure := fmt.Sprintf(c.fault.cure, c.mount)
		if c.fault == readOnly {
			n.reports("run: " + cure)
		}
		n.Sh(cure)
		await(t, func() error { return errors.Join(n.agent.Ready(), n.reportsNo("Disk")) })
		network.MustAdd(pod)
	}
}

// testFailoverOnBadDisks leaves the small disks in place, and writable.
func (w *world) testFailoverOnBadDisks(t *testing.T) {
	for n, fault := range map[*node]diskFault{w.worker: readOnly, w.gw2: noBlocks, w.w1: noInodes} {
		for _, dir := range []string{"/run/causeway", "/var/lib/causeway"} {
			n.Sh(smallDisk(dir))
			n.Sh(fmt.Sprintf(fault.cause, dir))
			defer n.Sh(fmt.Sprintf(fault.cure, dir))
		}
	}
	w.fabric.Cut(w.gw1.Node)
	defer w.fabric.Heal(w.gw1.Node)
	await(t, func() error { return w.worker.reaches("10.71.2.2:80", w.w2, "10.72.3.2") })
	w.fabric.Heal(w.gw1.Node)
	await(t, w.healthy)
}
