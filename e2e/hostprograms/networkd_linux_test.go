//go:build hostprograms

package hostprograms

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

const configured = "networkctl --no-legend list eth0 | grep -q ' configured'"

type networkd struct {
	*world
	process *lab.Process
}

// newNetworkd gives eth0 to systemd-networkd. With a read-only /sys it does not wait for udev.
func newNetworkd(t *testing.T) *networkd {
	n := &networkd{world: newWorld(t)}
	n.node.Sh(`mount -o remount,bind,ro /sys
		rm -rf /etc/systemd/network /etc/systemd/networkd.conf.d; mkdir -p /etc/systemd/network /run/systemd
		systemd-sysusers systemd-network.conf
		printf '[Match]\nName=eth0\n[Network]\nAddress=192.0.2.1/24\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n' >/etc/systemd/network/10-eth0.network`)
	n.startBus()
	n.restart()
	return n
}

func (n *networkd) restart() {
	if n.process != nil {
		n.process.Close()
	}
	n.process = n.node.Start("/usr/lib/systemd/systemd-networkd")
	n.await(n.process, "networkctl reload; "+configured)
}

// reconfigure returns once networkd has replaced an address that it did not make.
func (n *networkd) reconfigure() {
	n.node.Sh("ip address add 198.51.100.1/32 dev eth0; networkctl reconfigure eth0")
	n.await(n.process, `test -z "$(ip address show dev eth0 to 198.51.100.1)"; `+configured)
}

// follow runs a fix. The lab has no service manager, so it restarts networkd itself.
func (n *networkd) follow(f doctor.Finding) {
	before, after, _ := strings.Cut(n.commandOf(f), " && systemctl restart systemd-networkd && ")
	n.node.Sh(before)
	n.restart()
	n.node.Sh(after)
}

func TestDoctorsFixKeepsNetworkdOffOurRoutes(t *testing.T) {
	n := newNetworkd(t)
	_, web := n.startCauseway()
	n.expectTraffic(web)
	warning := n.expectFaults("networkd-foreign")[0]
	n.reconfigure()
	_ = web.ExpectNoAnswer("tcp", db)
	n.expectFaults("state-drift", "networkd-foreign")

	n.follow(warning)
	for _, disturb := range []func(){n.reconfigure, n.restart} {
		disturb()
		n.expectTraffic(web)
		n.expectFaults()
	}
}

func TestDoctorsFixKeepsNetworkdOffOurDevices(t *testing.T) {
	n := newNetworkd(t)
	_, web := n.startCauseway()
	n.follow(n.expectFaults("networkd-foreign")[0])
	n.node.Sh(`printf '[Match]\nName=*\n[Network]\nIPv6AcceptRA=no\n' >/etc/systemd/network/99-all.network; networkctl reload`)
	n.await(n.process, `test -z "$(ip address show to 10.127.66.1)"; grep -q 99-all /run/systemd/netif/links/$(cat /sys/class/net/cwg*/ifindex)`)

	n.follow(n.expectFaults("state-drift", "networkd-device")[1])
	n.reconfigure()
	n.expectTraffic(web)
	n.expectFaults()
}
