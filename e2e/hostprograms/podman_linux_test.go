//go:build hostprograms

package hostprograms

import (
	"strings"
	"testing"
)

// The container has no image: it sees the node's /usr.
func TestAPodmanContainerReachesThePeer(t *testing.T) {
	w := newWorld(t)
	w.writePrimary()
	w.install("--chain")
	w.node.WriteFile("/etc/containers/containers.conf", `[containers]
default_ulimits = []
[network]
network_backend = "cni"
cni_plugin_dirs = ["/opt/cni/bin"]
network_config_dir = "/etc/cni/net.d"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
`)
	w.node.Sh("mount -t tmpfs -o ro tmpfs /sys/fs/cgroup") // keeps podman out of the machine's cgroups
	out := w.node.Sh(`mkdir -p /run/rootfs/usr /run/rootfs/etc; for dir in bin lib lib64; do ln -s usr/$dir /run/rootfs/$dir; done
		podman --runtime=crun --storage-driver=vfs run --rm --cgroups=disabled --network pods --volume /usr:/usr:ro --rootfs /run/rootfs \
			bash -c 'exec 3<>/dev/tcp/10.71.8.2/80; echo >&3; head -n1 <&3'`)
	if !strings.HasPrefix(out, "db 10.71.2.2:") {
		t.Errorf("the answer is %q, want db's to 10.71.2.2", out)
	}
	if leases := w.node.Glob("/var/lib/cni/networks/pods/10.*"); len(leases) > 0 {
		t.Errorf("the container has left %v", leases)
	}
	w.expectFaults()
}
