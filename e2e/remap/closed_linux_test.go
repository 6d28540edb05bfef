package remap_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

func TestMappedTrafficNeverFollowsTheDefaultRoute(t *testing.T) {
	for name, c := range map[string]struct{ damage, counter string }{
		"link deleted":                  {`ip link delete $1`, remap.DropNoRoute},
		"routes flushed":                {`ip route flush table all proto 202; ip -6 route flush table all proto 202`, remap.DropWrongRoute},
		"ruleset flushed":               {`nft flush ruleset`, ""},
		"link deleted, ruleset flushed": {`ip link delete $1; nft flush ruleset`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			established := lab.From(clientAddr + ":5000")
			p.client.Expect("udp", web(serverMapped), "server", clientMapped, established)
			p.a.Sh(c.damage, p.a.peer("b").Device)
			uplink := p.router.Capture("eth0")
			_ = p.client.ExpectNoAnswer("udp", web(serverMapped), established)
			_ = p.client.ExpectNoAnswer("tcp", web(serverMapped))
			_ = p.client.ExpectNoAnswer("udp", web(serverMapped6))
			_ = p.a.ExpectNoAnswer("udp", web(serverMapped))
			expectNoLeak(t, uplink)
			if c.counter != "" {
				p.a.expectDrops("b", c.counter)
			}
			p.a.apply(p.toB)
			p.talks()
		})
	}
}

func TestAPeerReachesOnlyWhatIsExposed(t *testing.T) {
	p := newPair(t)
	p.toB.Expose = []string{clientAddr + "/32", "198.51.100.9/32"}
	p.toA.Networks = append(p.toA.Networks, networks("198.51.100.0/24", "10.74.0.0/24")...)
	p.start()
	hidden := p.a.pod("hidden", "10.127.66.36")
	p.outside.Serve(80)
	p.router.Serve(80)
	p.a.Serve(80)
	p.server.Expect("tcp", web(clientMapped), "client", serverMapped)
	p.server.Expect("tcp", "10.74.0.9:80", "outside", "192.0.2.1")
	hidden.Expect("tcp", web(serverMapped), "server", "10.71.2.36") // its replies come in

	captures := []*lab.Capture{hidden.Capture("eth0"), p.router.Capture("eth0")}
	for _, address := range []string{"10.71.2.36:80", "10.74.0.1:80", "10.71.2.1:80"} { // a pod, the LAN, the node
		if _, err := p.server.Dial("tcp", address); !errors.Is(err, syscall.EHOSTUNREACH) {
			t.Errorf("%s: got %v, want a refusal", address, err)
		}
	}
	_ = p.server.ExpectNoAnswer("udp", web(clientMapped6))
	for _, c := range captures {
		for _, packet := range c.Packets() {
			if packet.DstPort == 80 && packet.Dst.String() != serverMapped {
				t.Errorf("got through: %s", packet)
			}
		}
	}
	p.a.expectDrops("b", remap.DropNotExposed)
}

func TestAPeerCannotPassAsAPodOrAsAnotherPeer(t *testing.T) {
	t.Parallel()
	t.Run("few networks", func(t *testing.T) { testImpostors(t, nil) })
	t.Run("many networks", func(t *testing.T) { testImpostors(t, manyNetworks()) })
}

func testImpostors(t *testing.T, more []peer.NetworkSpec) {
	p := newPair(t)
	p.toB.Networks = append(networks("10.127.72.0/24", "10.71.8.0/24", "fd00:127:0:4f02::/64", "fd00:71:0:1702::/64", "10.9.0.0/16", ""), more...)
	p.start()
	other := vxlanPeer("c", 7002, networks(podCIDR, "10.72.0.0/18"), "192.0.2.3")
	p.a.apply(p.toB, other)
	in, dev := newInbox(t, p.client.Host), p.a.peer("b").Device
	send := func(from *lab.Host, vni uint32, mac, source string) {
		t.Helper()
		tunnelled(t, from, "192.0.2.1", vni, mac, datagram(source, map[bool]string{false: clientAddr, true: clientAddr6}[strings.Contains(source, ":")], source))
	}
	for _, source := range []string{"10.127.66.36", "fd00:127:0:4a01::24", "10.72.0.5", serverMapped, "192.0.2.254"} {
		send(p.b.Host, 7001, anyMAC, source)
	}
	send(p.b.Host, 7002, anyMAC, serverAddr)      // with the other peer's VNI
	send(p.router.Host, 7001, anyMAC, serverAddr) // from a machine that is no endpoint
	in.expectNothing()
	p.a.expectDrops("b", remap.DropSpoofed)
	p.a.expectDrops("b", remap.DropUnlisted)
	p.a.expectDrops("c", remap.DropUnlisted)

	// Nor can a pod write its own VXLAN packets to the far side.
	far := newInbox(t, p.server.Host)
	tunnelled(t, p.client.Host, "192.0.2.2", 7001, anyMAC, datagram("10.127.66.36", serverAddr, "forged"))
	far.expectNothing()

	// A peer learns the device's MAC from our frames.
	ownMAC := strings.TrimSpace(p.a.ReadFile("/sys/class/net/" + dev + "/address"))
	for _, damage := range []string{"nft delete table inet causeway-remap-causeway", "tc qdisc delete dev $1 clsact", "nft flush ruleset"} {
		p.a.apply(p.toB, other)
		send(p.b.Host, 7001, ownMAC, serverAddr)
		in.expect(serverAddr, serverMapped)
		p.a.Sh(damage, dev)
		for _, source := range []string{serverAddr, serverAddr6, "10.127.66.36", "10.9.0.1", serverMapped} {
			send(p.b.Host, 7001, ownMAC, source)
		}
		in.expectNothing()
	}
	p.a.expectDrops("b", remap.DropNoRuleset)
}

func TestAWireGuardLinkShutsWhenTheRulesetIsFlushed(t *testing.T) {
	p := newPair(t)
	p.useWireGuard()
	p.start().talks()
	p.a.Run("nft", "flush", "ruleset")
	arrivals := p.client.Capture("eth0")
	_ = p.server.ExpectNoAnswer("udp", web(clientMapped))
	_ = p.server.ExpectNoAnswer("udp", web(clientMapped6))
	for _, packet := range arrivals.Packets() {
		if !packet.Outgoing {
			t.Errorf("got through: %s", packet)
		}
	}
	p.a.expectDrops("b", remap.DropNoRuleset)
}

func TestANodeWithNoAddressInTheClusterCountsItsOwnTraffic(t *testing.T) {
	p := newPair(t)
	p.a.primary = "ptp" // whose gateway address comes with the first pod
	p.a.apply(p.toB)
	wire := p.b.Capture("eth0")
	_ = p.a.ExpectNoAnswer("udp", web(serverMapped))
	if packets := wire.Packets(); len(packets) > 0 {
		t.Errorf("sent %s", packets[0])
	}
	p.a.expectDrops("b", remap.DropNoSource)
}

// The tunnel's socket also receives what is sent to many hosts at once.
func TestAStrangerCannotPassAsAPeerByBroadcast(t *testing.T) {
	p := newPair(t).start()
	in := newInbox(t, p.client.Host)
	p.router.Run("ip", "route", "add", "224.0.0.0/4", "dev", "eth0")
	for _, everyone := range []string{"192.0.2.255", "224.0.0.1"} {
		tunnelled(t, p.router.Host, everyone, 7001, anyMAC, datagram(serverAddr, clientAddr, everyone))
		in.expectNothing()
	}
	p.a.expectDrops("b", remap.DropUnlisted)
}

func TestAServiceThatLeadsToTheTunnelsPortAdmitsNoStranger(t *testing.T) {
	p := newPair(t).start()
	in := newInbox(t, p.client.Host)
	p.router.Run("iptables", "-t", "nat", "-A", "OUTPUT", "-p", "udp", "--dport", "4789", "-j", "DNAT", "--to", ":30789")
	p.a.Run("iptables", "-t", "nat", "-A", "PREROUTING", "-p", "udp", "--dport", "30789", "-j", "DNAT", "--to", ":4789")
	tunnelled(t, p.router.Host, "192.0.2.1", 7001, anyMAC, datagram(serverAddr, clientAddr, "forged"))
	in.expectNothing()
	p.a.expectDrops("b", remap.DropUnlisted)
	p.talks()
}

func TestPacketsForAPodThatHasGoneDoNotTakeTheDefaultRoute(t *testing.T) {
	p := newPair(t).start()
	p.b.Sh(`ip route flush type unreachable proto 202; ip -6 route flush type unreachable proto 202`)
	p.b.pod("repair")
	p.b.network.MustDel(p.server)
	uplink := p.router.Capture("eth0")
	_ = p.client.ExpectNoAnswer("udp", web(serverMapped))
	_ = p.client.ExpectNoAnswer("udp", web(serverMapped6))
	expectNoLeak(t, uplink)
}
