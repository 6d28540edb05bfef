package remap_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// tryApply runs apply on the node's config as it is.
func (n *node) tryApply(flags ...string) (output string, status int) {
	n.t.Helper()
	return n.Try("causeway", append([]string{"apply", "--config", n.network.File}, flags...)...)
}

// loseStateAsInAReboot removes all of remap's state but that in /var/lib.
func (n *node) loseStateAsInAReboot() {
	n.t.Helper()
	n.Sh(`rm -r /run/causeway; nft flush ruleset
		for dev in /sys/class/net/cwp*; do [ ! -e $dev ] || ip link delete ${dev##*/}; done
		for family in -4 -6; do
			ip $family route flush table all proto 202
			while ip $family rule delete protocol 202 2>/dev/null; do :; done
		done`)
}

// addAndCheck starts a pod, and expects CHECK and STATUS to succeed.
func (n *node) addAndCheck(name string, running *lab.Pod) {
	n.t.Helper()
	for _, pod := range []*lab.Pod{n.pod(name), running} {
		if err := n.network.Check(pod); err != nil {
			n.t.Errorf("CHECK of %s: %v", pod.Name, err)
		}
	}
	if err := n.network.Status(); err != nil {
		n.t.Errorf("STATUS: %v", err)
	}
}

// expectFault expects status and apply to fail, and to name the cause.
func (n *node) expectFault(name string, cause ...string) {
	n.t.Helper()
	mustContain(n.t, "the fault of "+name, n.peer(name).Fault, cause...)
	if status, code := n.status(); code != 1 || status.Refused != "" || len(status.Drift) > 0 {
		n.t.Errorf("status exited %d, with the refusal %q and the drift %q; want 1 and only a fault", code, status.Refused, status.Drift)
	}
	out, code := n.tryApply()
	if code != 1 {
		n.t.Errorf("apply exited %d: %s", code, out)
	}
	mustContain(n.t, "apply's output", out, cause...)
}

func (n *node) expectNoFault() {
	n.t.Helper()
	if status, code := n.status(); code != 0 {
		n.t.Errorf("status exited %d: %+v", code, status)
	}
}

// sendFrom sends one datagram to port 9. A refusal by the sender's own kernel is no failure.
func sendFrom(h *lab.Host, source, to, text string) {
	conn, err := h.Conn("udp", port(to, 9), lab.From(source))
	if err == nil {
		_, _ = conn.Write([]byte(text))
	}
}

// A secondNetwork is one more network of peer b, and a subnet that a gains and that overlaps it.
type secondNetwork struct {
	remote, mapped  string
	farHost         string // in remote, and outside the subnet unless that covers all
	node, container string // in the subnet
}

func (s secondNetwork) containerAddr() string {
	return netip.MustParsePrefix(s.container).Addr().String()
}
func (s secondNetwork) nodeAddr() string { return netip.MustParsePrefix(s.node).Addr().String() }

// namesake is b's address that has the container's address as its mapped one.
func (s secondNetwork) namesake() string { return moved(s.containerAddr(), s.remote) }

func moved(addr, into string) string {
	return prefix.Translate(netip.MustParseAddr(addr), netip.MustParsePrefix(into)).String()
}

var (
	subnetInside   = secondNetwork{"10.50.0.0/16", "10.72.0.0/16", "10.50.0.9", "10.72.5.1/24", "10.72.5.2/24"}
	subnetEqual    = secondNetwork{"10.50.0.0/16", "10.72.0.0/16", "10.50.0.9", "10.72.5.1/16", "10.72.5.2/16"}
	subnetCovering = secondNetwork{"10.50.0.0/16", "10.72.0.0/16", "10.50.0.9", "10.73.5.1/15", "10.72.5.2/15"}
	subnetInside6  = secondNetwork{"fd00:50::/48", "fd00:72::/48", "fd00:50::9", "fd00:72:0:5::1/64", "fd00:72:0:5::2/64"}
)

func (p *pair) addSecondNetwork(s secondNetwork) {
	p.toB.Networks = append(p.toB.Networks, networks(s.remote, s.mapped)...)
	p.b.local = append(p.b.local, s.remote)
	p.b.Sh(`for addr; do ip address add $addr dev lo; done`, s.farHost, s.namesake())
	p.b.Serve(80)
}

// plugContainer gives a the subnet, on docker0, with one host in it.
func (p *pair) plugContainer(s secondNetwork) *lab.Pod {
	container := p.router.Pod("container")
	p.Link(p.a.Port("docker0", s.node), container.Port("eth0", s.container))
	container.Serve(80)
	return container
}

func TestASubnetThatOverlapsAMappedCIDRClosesOnlyThatNetwork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		secondNetwork
		wireGuard, inline, reboot bool
	}{
		"inside":                 {secondNetwork: subnetInside},
		"equal":                  {secondNetwork: subnetEqual},
		"covering":               {secondNetwork: subnetCovering},
		"IPv6":                   {secondNetwork: subnetInside6},
		"WireGuard":              {secondNetwork: subnetInside, wireGuard: true},
		"inline":                 {secondNetwork: subnetInside, inline: true},
		"after a reboot":         {secondNetwork: subnetInside, reboot: true},
		"inline, after a reboot": {secondNetwork: subnetInside, inline: true, reboot: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			if c.wireGuard {
				p.useWireGuard()
			}
			p.addSecondNetwork(c.secondNetwork)
			if c.inline {
				p.a.inline("1.1.0", p.toB)
			}
			p.start()
			own, ownMapped := clientAddr, clientMapped
			if strings.Contains(c.remote, ":") {
				own, ownMapped = clientAddr6, clientMapped6
			}
			farMapped := moved(c.farHost, c.mapped)
			p.client.Expect("tcp", web(farMapped), "b", ownMapped)
			atFar, atClient, uplink := newInbox(t, p.b.Host), newInbox(t, p.client.Host), p.router.Capture("eth0")

			container := p.plugContainer(c.secondNetwork)
			if c.secondNetwork != subnetCovering {
				sendFrom(p.client.Host, own, c.containerAddr(), "from the pod, before the next ADD")
				sendFrom(p.a.Host, c.nodeAddr(), c.containerAddr(), "from the node, before the next ADD")
				atFar.expectNothing()
			}
			if c.reboot {
				p.a.loseStateAsInAReboot()
			}
			p.a.addAndCheck("later", p.client)
			p.talks()
			p.client.Expect("tcp", web(c.containerAddr()), "container", c.nodeAddr())
			p.a.Expect("tcp", web(c.containerAddr()), "container", c.nodeAddr())
			p.a.Serve(80)
			container.Expect("tcp", web(c.nodeAddr()), "a", c.containerAddr())

			sendFrom(p.client.Host, own, farMapped, "to the closed network")
			sendFrom(p.b.Host, c.farHost, ownMapped, "from the closed network")
			sendFrom(p.b.Host, c.namesake(), ownMapped, "as the container")
			atFar.expectNothing()
			atClient.expectNothing()
			expectNoLeak(t, uplink)
			p.a.expectFault("b", c.mapped)

			p.a.Run("ip", "link", "delete", "docker0")
			p.a.addAndCheck("last", p.client)
			p.client.Expect("tcp", web(farMapped), "b", ownMapped)
			p.a.expectNoFault()
		})
	}
}

func TestANewNetworkThatOverlapsASubnetIsRefusedWhileAnOldOneIsClosed(t *testing.T) {
	p := newPair(t)
	p.addSecondNetwork(subnetInside)
	p.start()
	p.plugContainer(subnetInside)
	p.a.Run("ip", "address", "add", "10.73.5.1/24", "dev", "docker0")

	harmless, overlapping := p.toB, p.toB
	harmless.Networks = append(networks("10.51.0.0/16", "10.74.0.0/16"), p.toB.Networks...)
	overlapping.Networks = append(networks("10.51.0.0/16", "10.73.0.0/16"), p.toB.Networks...)
	p.a.write(harmless)
	p.a.addAndCheck("later", p.client)
	p.a.expectFault("b", subnetInside.mapped)

	p.a.inline("1.1.0", overlapping)
	_, err := p.a.network.Add(p.a.Pod("refused"))
	if lab.Code(err) != 7 {
		t.Fatalf("got %v, want CNI error 7", err)
	}
	mustContain(t, "the refusal", err.Error(), "10.73.0.0/16")
	p.talks()
}

func TestAnMTUTooLowForIPv6ClosesOnlyThatFamily(t *testing.T) {
	p := newPair(t).start()
	atClient, atServer, uplink := newInbox(t, p.client.Host), newInbox(t, p.server.Host), p.router.Capture("eth0")
	for _, n := range []*node{p.a, p.b} {
		n.Run("ip", "link", "set", "eth0", "mtu", "1300")
	}
	p.a.addAndCheck("later", p.client)
	p.client.Expect("tcp", web(serverMapped), "server", clientMapped, lab.Size(64<<10))
	p.server.Expect("udp", web(clientMapped), "client", serverMapped)
	sendFrom(p.client.Host, clientAddr6, serverMapped6, "out")
	sendFrom(p.server.Host, serverAddr6, clientMapped6, "in")
	atServer.expectNothing()
	atClient.expectNothing()
	expectNoLeak(t, uplink)
	p.a.expectFault("b", "1280")

	for _, n := range []*node{p.a, p.b} {
		n.Run("ip", "link", "set", "eth0", "mtu", "1500")
	}
	p.a.addAndCheck("last", p.client)
	p.talks()
	p.a.expectNoFault()
}

// The first peer's CIDR is the VPN device's own subnet, which the node has only while the VPN is up.
func TestAVPNThatFailsClosesOnlyWhatItCarries(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fail, recover string
		ipv6Survives  bool
	}{
		"down":       {`ip link set vpn0 down`, `ip link set vpn0 up; ip address replace 2001:db8:7::1/64 dev vpn0 nodad`, false},
		"no address": {`ip -4 address flush dev vpn0`, `ip address add 10.20.0.1/16 dev vpn0`, true},
	} {
		for _, source := range []string{"file", "inline"} {
			t.Run(name+", "+source, func(t *testing.T) {
				p := newPair(t).start()
				vpn, _ := p.partner([]string{"10.20.0.1/16", "2001:db8:7::1/64"}, []string{"10.20.0.2/16", "2001:db8:7::2/64"})
				vpn.Serve(80)
				peers := []peer.Spec{
					p.toB, routePeer("lan", peer.RouteSpec{Dev: "vpn0"}, "10.20.0.0/16", ""),
					routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "10.20.0.2"}, "10.127.66.0/26", "10.73.0.0/26"),
					routePeer("partner6", peer.RouteSpec{Dev: "vpn0", Via: "2001:db8:7::2"}, "fd00:127:0:4a01::/64", "fd00:73::/64"),
				}
				if source == "inline" {
					p.a.inline("1.1.0", peers...)
				}
				p.a.apply(peers...)
				expectOpen := func() {
					t.Helper()
					p.client.Expect("tcp", "10.20.0.2:80", "vpn", "10.20.0.1")
					p.client.Expect("tcp", web(dbMapped), "db", "10.20.0.1")
					p.client.Expect("tcp", web(dbMapped6), "db", "2001:db8:7::1")
				}
				expectOpen()

				uplink, wire := p.router.Capture("eth0"), vpn.Capture("eth0")
				p.a.Sh(c.fail)
				for _, when := range []string{"before", "after"} {
					if when == "after" {
						p.a.addAndCheck("later", p.client)
						wire.Packets()
					}
					sendFrom(p.client.Host, clientAddr, "10.20.0.2", when)
					_ = p.client.ExpectNoAnswer("udp", web(dbMapped))
					expectNoLeak(t, uplink)
				}
				for _, packet := range wire.Packets() {
					if !packet.Outgoing && packet.Dst.Is4() {
						t.Errorf("sent to a closed peer: %s", packet)
					}
				}
				p.talks()
				if c.ipv6Survives {
					p.client.Expect("tcp", web(dbMapped6), "db", "2001:db8:7::1")
				}
				p.a.expectFault("lan", "vpn0")
				p.a.expectFault("partner", "vpn0")

				p.a.Sh(c.recover)
				p.a.addAndCheck("last", p.client)
				expectOpen()
				p.a.expectNoFault()
			})
		}
	}
}

func TestATunnelThatCannotBeMadeAgainClosesOnlyItsPeer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ device, cause string }{
		"VNI taken":  {"type vxlan id 7001 dstport 4789 udpcsum", "7001"},
		"port taken": {"type vxlan external dstport 4789", "4789"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			p.partner([]string{"203.0.113.1/30"}, []string{"203.0.113.2/30"})
			p.a.apply(p.toB, routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, clientAddr+"/32", dbMapped+"/32"))
			p.a.Sh(`ip link delete $1; ip link add other0 up $2`, p.a.peer("b").Device, c.device)

			uplink := p.router.Capture("eth0")
			p.a.addAndCheck("later", p.client)
			p.client.Expect("tcp", web(dbMapped), "db", "203.0.113.1")
			_ = p.client.ExpectNoAnswer("udp", web(serverMapped))
			_ = p.client.ExpectNoAnswer("udp", web(serverMapped6))
			expectNoLeak(t, uplink)
			p.a.expectFault("b", c.cause)

			p.a.Run("ip", "link", "delete", "other0")
			p.a.addAndCheck("last", p.client)
			p.talks()
		})
	}
}

func TestAnAddLosesNoPacketOfALinkThatWorks(t *testing.T) {
	p := newPair(t)
	p.addSecondNetwork(subnetInside)
	p.start().talks()
	flows := []*lab.Flow{p.client.Flow("udp", web(serverMapped)), p.server.Flow("udp", web(clientMapped))}
	for i, change := range []string{
		`ip link add docker0 up type bridge; ip address add 10.72.5.1/24 dev docker0`,
		`ip link set eth0 mtu 1300`,
		`ip link delete docker0`,
		`ip link set eth0 mtu 1500`,
		`ip rule add priority 10 to 10.71.0.0/16 ipproto tcp lookup 7`,
		`echo broken > ` + peersFile,
	} {
		p.a.Sh(change)
		p.a.pod(fmt.Sprint("pod", i))
		lab.AwaitProgress(10*time.Second, flows...)
	}
	for _, flow := range flows {
		flow.Finish(5 * time.Second)
	}
}

func TestALinkReturnsWithItsUnderlayAfterAnAddMeanwhile(t *testing.T) {
	p := newPair(t).start()
	p.a.Run("ip", "-4", "address", "flush", "dev", "eth0")
	p.a.addAndCheck("later", p.client)
	p.a.Run("ip", "address", "add", "192.0.2.1/24", "dev", "eth0")
	p.talks()
}

func TestAWorkerThatLosesItsWayToTheGatewaysInOneFamilyKeepsTheOther(t *testing.T) {
	g := newGateways(t, false)
	g.worker.Sh(`ip -6 address flush dev eth0 scope global; ip -6 route flush dev eth0 proto boot`)
	g.worker.addAndCheck("later", g.client)
	g.client.Expect("tcp", web(serverMapped), "server", clientMapped)
	g.server.Expect("udp", web(clientMapped), "client", serverMapped)
	_ = g.client.ExpectNoAnswer("udp", web(serverMapped6))
	g.worker.expectFault("far", "gateway")
}
