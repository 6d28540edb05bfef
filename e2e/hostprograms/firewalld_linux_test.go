//go:build hostprograms

package hostprograms

import (
	"strings"
	"testing"
)

func TestDoctorsFixOpensFirewalld(t *testing.T) {
	for backend, zone := range map[string]string{"nftables": "work", "iptables": "public"} {
		t.Run(backend, func(t *testing.T) {
			w := newWorld(t)
			w.startBus()
			w.node.Sh(`sed -i "s/^FirewallBackend=.*/FirewallBackend=$1/" /etc/firewalld/firewalld.conf`, backend)
			w.await(w.node.Start("/usr/sbin/firewalld", "--nofork", "--nopid"), "firewall-cmd --state")
			w.node.Sh(`firewall-cmd --permanent --zone=$1 --add-interface=eth0; firewall-cmd --reload`, zone)
			network, web := w.startCauseway()
			cache := network.Pod("cache")
			_ = web.ExpectNoAnswer("tcp", db)
			_ = cache.ExpectNoAnswer("tcp", "10.127.66.2:80")

			// The tunnel's port, traffic between pods, and traffic with the peer.
			faults := w.expectFaults("firewall-drops", "firewall-drops", "firewall-drops")
			if want := "--zone=" + zone + " --add-port=4789/udp"; !strings.Contains(faults[0].Fix, want) {
				t.Errorf("want %q: %v", want, faults[0])
			}
			if want := "--zone=trusted --add-source=10.127.64.0/18 &&"; !strings.Contains(faults[1].Fix, want) {
				t.Errorf("want %q, for other nodes' pods too: %v", want, faults[1])
			}
			for _, f := range faults {
				w.node.Sh(w.commandOf(f))
			}
			w.expectFaults()
			w.node.Sh("firewall-cmd --reload")
			w.expectTraffic(web)
			cache.Expect("tcp", "10.127.66.2:80", "web", "10.127.66.3")
		})
	}
}
