package remap_test

import (
	"fmt"
	"strings"
	"testing"
)

// These tests imitate primaries that give a node no address among its pods.

// behind makes a's first plugin one that leaves the node bare until its first pod.
func (p *pair) behind(plugin string) {
	p.a.network = p.a.Network(fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "primary", "plugins": [%s,
		{"type": "causeway-remap", "localCIDRs": %s, "peersFile": %q}]}`, plugin, encode(p.a.local), peersFile))
	p.a.Forward()
	p.a.Serve(80)
	p.a.write(p.toB)
	p.b.write(p.toA)
	p.server = p.b.pod("server", serverAddr, serverAddr6)
}

func (p *pair) expectNodeAt(mapped, mapped6 string) {
	p.a.t.Helper()
	p.a.Expect("tcp", web(serverMapped), "server", mapped)
	p.a.Expect("tcp", web(serverMapped6), "server", mapped6)
	p.server.Expect("tcp", web(mapped), "a", serverMapped)
	p.server.Expect("tcp", web(mapped6), "a", serverMapped6)
}

func (n *node) expectNoBorrowedAddress() {
	n.t.Helper()
	if links := strings.Join(n.Links(), " "); strings.Contains(links, "cnicw") {
		n.t.Errorf("the node still has a device for its source: %s", links)
	}
}

func TestAFlannelNodeWithNoPodUsesItsFutureGateway(t *testing.T) {
	p := newPair(t)
	p.behind(`{"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.127.66.0/24"}], [{"subnet": "fd00:127:0:4a01::/64"}]]}}`)
	p.a.WriteFile("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.127.64.0/18\nFLANNEL_SUBNET=10.127.66.1/24\nFLANNEL_IPV6_SUBNET=fd00:127:0:4a01::1/64\n")
	p.a.apply(p.toB)
	p.expectNodeAt("10.71.2.1", "fd00:71:0:1201::1")

	p.a.primary = "bridge"
	pod := p.a.pod("first")
	p.a.expectNoBorrowedAddress()
	p.expectNodeAt("10.71.2.1", "fd00:71:0:1201::1")
	pod.Expect("tcp", web(serverMapped), "server", "10.71.2.2")
}

// host-local stands in for Calico's IPAM plugin.
func TestACalicoNodeWithNoTunnelReservesAnAddress(t *testing.T) {
	p := newPair(t)
	p.behind(`{"type": "calico", "ipam": {"type": "calico-ipam", "ranges": [[{"subnet": "10.127.66.64/26"}], [{"subnet": "fd00:127:0:4a01::40/122"}]]}}`)
	expectLeases := func(want int) {
		t.Helper()
		if leases := p.a.Glob("/var/lib/cni/networks/primary/10.*"); len(leases) != want {
			t.Errorf("the IPAM has given out %v, want %d", leases, want)
		}
	}
	out, status := p.a.Try("causeway", "apply", "--config", p.a.network.File)
	if status != 1 || !strings.Contains(out, "--bin-dir") {
		t.Errorf("with no plugin, apply exited %d: %s", status, out)
	}

	p.a.Sh(`mkdir -p /opt/cni/bin; cp "$(command -v host-local)" /opt/cni/bin/calico-ipam`)
	p.a.apply(p.toB)
	p.a.Sh(`rm -r /run/causeway; ip link delete $(basename /sys/class/net/cnicw*)`) // as at a reboot
	p.a.apply(p.toB)
	p.expectNodeAt("10.71.2.66", "fd00:71:0:1201::42")
	expectLeases(1)

	p.a.Run("ip", "address", "add", "10.127.66.100/32", "dev", "lo") // as when Calico gains a tunnel
	p.a.apply(p.toB)
	p.expectNodeAt("10.71.2.100", "fd00:71:0:1201::42")
	p.a.Run("ip", "address", "add", "fd00:127:0:4a01::64/128", "dev", "lo")
	p.a.apply(p.toB)
	p.a.expectNoBorrowedAddress()
	expectLeases(0)

	p.a.Run("ip", "address", "delete", "10.127.66.100/32", "dev", "lo")
	p.a.apply(p.toB)
	expectLeases(1)
	p.a.Sh(`causeway install --subnet 10.127.66.0/24`) // whose IPAM knows nothing of the reservation
	expectLeases(0)

	p.a.apply(p.toB)
	expectLeases(1)
	p.a.Run("causeway", "uninstall")
	p.a.expectNoBorrowedAddress()
	expectLeases(0)
}
