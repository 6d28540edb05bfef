package remap_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

// Node a's own addresses among its pods, as b sees them.
const nodeMapped, nodeMapped6 = "10.71.2.1", "fd00:71:0:1201::1"

func pings(from *lab.Host, addr string) bool {
	return from.Command("ping", "-c1", "-W5", addr).Run() == nil
}

// expectRefused dials, and wants the guard's ICMP error. A closed port would give ECONNREFUSED.
func expectRefused(t *testing.T, from *lab.Host, network, address string, opts ...lab.DialOption) {
	t.Helper()
	if reply, err := from.Dial(network, address, opts...); !errors.Is(err, syscall.EHOSTUNREACH) && !errors.Is(err, syscall.EACCES) {
		t.Errorf("%s: %s to %s: got %v, %v, want a refusal", from.Name, network, address, reply, err)
	}
}

// refusesAtOnce lifts the kernel's limit on ICMP errors, so that each refusal is heard.
func (n *node) refusesAtOnce() {
	n.Sysctl("net.ipv4.icmp_ratelimit", "0")
	n.Sysctl("net.ipv6.icmp.ratelimit", "0")
}

func eachTunnel(t *testing.T, test func(*testing.T, *pair)) {
	t.Parallel()
	t.Run("vxlan", func(t *testing.T) { test(t, newPair(t)) })
	t.Run("wireguard", func(t *testing.T) {
		p := newPair(t)
		p.useWireGuard()
		test(t, p)
	})
}

func TestProbesPassAnEmptyExposeAndNothingElseDoes(t *testing.T) {
	lab.Need(t, "ping")
	eachTunnel(t, func(t *testing.T, p *pair) {
		p.toB.Expose = []string{}
		p.start()
		p.a.refusesAtOnce()
		p.a.Serve(80)
		p.a.Serve(kernel.ProbePort)
		p.client.Serve(kernel.ProbePort)
		for _, f := range []struct{ node, pod, source string }{{nodeMapped, clientMapped, serverMapped}, {nodeMapped6, clientMapped6, serverMapped6}} {
			p.server.Expect("tcp", port(f.node, kernel.ProbePort), "a", f.source, lab.Size(64<<10))
			if node, pod := pings(p.server.Host, f.node), pings(p.server.Host, f.pod); !node || pod {
				t.Errorf("%s answers ping: %t, and %s: %t; want only the node to", f.node, node, f.pod, pod)
			}
			expectRefused(t, p.server.Host, "tcp", web(f.node))
			expectRefused(t, p.server.Host, "udp", port(f.node, kernel.ProbePort))
			expectRefused(t, p.server.Host, "tcp", port(f.pod, kernel.ProbePort))
		}

		// Linux answers a timestamp request as readily as an echo.
		const timestampRequest, timestampReply = 13, 14
		replies, before := p.server.Capture("eth0"), p.a.peer("b").Drops[remap.DropNotExposed]
		request := append([]byte{timestampRequest, 0, ^byte(timestampRequest), 0xff}, make([]byte, 16)...)
		conn, err := p.server.Conn("ip4:icmp", nodeMapped)
		if err == nil {
			_, err = conn.Write(request)
		}
		if err != nil || !pings(p.server.Host, nodeMapped) { // whose reply comes after any to the request
			t.Fatal("cannot reach the node: ", err)
		}
		answered := slices.ContainsFunc(replies.Packets(), func(p lab.Packet) bool {
			return p.Src == netip.MustParseAddr(nodeMapped) && p.Payload[0] == timestampReply
		})
		if refused := p.a.peer("b").Drops[remap.DropNotExposed] - before; answered || refused != 1 {
			t.Errorf("a timestamp request was answered: %t, and refused %d times", answered, refused)
		}
	})
}

func TestARoutePeerCannotProbe(t *testing.T) {
	lab.Need(t, "ping")
	p := newPair(t)
	vpn, db := p.partner([]string{"203.0.113.1/30"}, []string{"203.0.113.2/30"})
	p.start()
	p.a.Serve(kernel.ProbePort)
	vpn.Run("ip", "route", "add", "10.127.66.1", "via", "203.0.113.1")
	db.Run("ip", "route", "add", "10.127.66.1", "via", "10.127.66.34")
	partner := routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, clientAddr+"/32", dbMapped+"/32")
	p.a.apply(partner)
	_ = db.ExpectNoAnswer("tcp", port("10.127.66.1", kernel.ProbePort))
	if db.Command("ping", "-c1", "-W0.3", "10.127.66.1").Run() == nil {
		t.Error("the node answers the partner's ping")
	}
	partner.Expose = []string{"10.127.66.1/32"}
	p.a.apply(partner)
	db.Expect("tcp", port("10.127.66.1", kernel.ProbePort), "a", dbMapped)
}

func exposed(protocol, cidr string, ports ...peer.PortSpec) peer.ExposedPortsSpec {
	return peer.ExposedPortsSpec{CIDR: cidr, Protocol: protocol, Ports: ports}
}

func TestAPeerOpensOnlyTheExposedPorts(t *testing.T) {
	eachTunnel(t, func(t *testing.T, p *pair) {
		for _, cidrs := range [][2]string{{clientAddr + "/32", podCIDR}, {clientAddr6 + "/128", podCIDR6}} {
			p.toB.ExposePorts = append(p.toB.ExposePorts,
				exposed("", cidrs[0], "80", "8000-8050"), exposed("TCP", cidrs[0], "8040-8100", "65535"), exposed("udp", cidrs[0], "80-81"), exposed("tcp", cidrs[1], "443"))
		}
		p.harden()
		p.start()
		p.a.refusesAtOnce()
		other := p.a.pod("other", "10.127.66.36", "fd00:127:0:4a01::24")
		other.Serve(443)
		for _, number := range []int{443, 7999, 8000, 8100, 8101, 65535} {
			p.client.Serve(number)
		}
		for _, f := range []struct{ real, pod, other, node, source string }{
			{clientAddr, clientMapped, "10.71.2.36", nodeMapped, serverMapped},
			{clientAddr6, clientMapped6, "fd00:71:0:1201::24", nodeMapped6, serverMapped6},
		} {
			carries(t, p.server.Host, p.client, f.pod, f.source)
			carries(t, other.Host, p.server, f.source, f.other)
			for _, number := range []uint16{443, 8000, 8100, 65535} {
				p.server.Expect("tcp", port(f.pod, number), "client", f.source)
			}
			p.server.Expect("tcp", port(f.other, 443), "other", f.source)
			for _, address := range []string{port(f.pod, 81), port(f.pod, 7999), port(f.pod, 8101), web(f.other), port(f.node, 10250)} {
				expectRefused(t, p.server.Host, "tcp", address)
			}
			expectRefused(t, p.server.Host, "udp", port(f.pod, 443))
			_ = p.server.ExpectNoAnswer("udp", port(f.pod, 8000), lab.Size(5000)) // in fragments
			discoversMTU(t, p.client.Host, p.server, map[string]string{serverMapped: serverAddr, serverMapped6: serverAddr6}[f.source], f.source, f.pod)
		}
		p.a.expectDrops("b", remap.DropNotExposed)
		p.a.expectSteady(p.client)
		mustContain(t, "the ruleset", p.a.Run("nft", "list", "ruleset"), "{ 80, 8000-8100, 65535 }")
	})
}

// The packets are bare SCTP headers, since the kernel may lack that protocol.
func TestSCTPPassesToItsExposedPortsAlone(t *testing.T) {
	p := newPair(t)
	p.toB.ExposePorts = []peer.ExposedPortsSpec{exposed("sctp", podCIDR, "3868"), exposed("tcp", podCIDR, "80")}
	p.start()
	in := p.client.ListenPacket("ip4:132", clientAddr)
	out, err := p.server.ListenPacket("ip4:132", serverAddr), error(nil) // not connected, so that a refusal fails no write
	for _, number := range []uint16{80, 3868} {
		if err == nil {
			_, err = out.WriteTo(append(binary.BigEndian.AppendUint16([]byte{0x30, 0x39}, number), make([]byte, 8)...), ipAddr(clientMapped))
		}
	}
	header := make([]byte, 100)
	err = errors.Join(err, in.SetDeadline(time.Now().Add(5*time.Second)))
	if _, from, failed := in.ReadFrom(header); err != nil || failed != nil || from.String() != serverMapped || binary.BigEndian.Uint16(header[2:]) != 3868 {
		t.Errorf("got %x from %v (%v, %v), want a packet for port 3868 from %s", header[:4], from, err, failed, serverMapped)
	}
}

func TestExposedPortsAreThoseDialledAndNotTheBackends(t *testing.T) {
	p := newPair(t)
	p.toB.ExposePorts = []peer.ExposedPortsSpec{exposed("tcp", "10.127.127.10/32", "443")}
	p.start()
	p.a.service("10.127.127.10", "443", clientAddr+":80")
	p.a.service("10.127.127.10", "444", clientAddr+":80")
	if reply, err := p.server.Dial("tcp", "10.71.63.10:443"); err != nil || reply.Name != "client" {
		t.Errorf("through the Service: %v, %v", reply, err)
	}
	expectRefused(t, p.server.Host, "tcp", "10.71.63.10:444")
	expectRefused(t, p.server.Host, "tcp", web(clientMapped))
}

// With all of localCIDRs exposed the guard would otherwise keep no state, and refuse the ICMP error.
func TestAHostOutsideTheClusterLearnsTheMTUThroughAnExposedPort(t *testing.T) {
	p := newPair(t)
	p.toB.Expose, p.toB.ExposePorts = p.a.local, []peer.ExposedPortsSpec{exposed("tcp", "198.51.100.9/32", "80")}
	p.toA.Networks = append(p.toA.Networks, networks("198.51.100.0/24", "10.74.0.0/24")...)
	p.start()
	p.outside.Serve(80)
	p.b.Sh(`ip route replace $1 $(ip route get $1 | grep -oE 'dev [^ ]*') mtu lock 1300`, serverAddr)
	p.server.Expect("tcp", "10.74.0.9:80", "outside", "192.0.2.1", lab.Size(64<<10), lab.Timeout(20*time.Second))
	mustContain(t, "the host's route", p.outside.Run("ip", "route", "get", "192.0.2.1"), "mtu 1300")
	expectRefused(t, p.server.Host, "udp", "10.74.0.9:80")
}

func TestARoutePeerOpensOnlyTheExposedPorts(t *testing.T) {
	p := newPair(t)
	vpn, db := p.partner([]string{"203.0.113.1/30"}, []string{"203.0.113.2/30"})
	vpn.Route("0.0.0.0/0", "203.0.113.1")
	p.start()
	target := p.a.pod("target", "10.127.66.200")
	target.Serve(81)
	partner := routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, clientAddr+"/32", dbMapped+"/32")
	partner.ExposePorts = []peer.ExposedPortsSpec{exposed("tcp", "10.127.66.200/32", "80")}
	p.a.apply(partner)
	db.Expect("tcp", "10.127.66.200:80", "target", dbMapped)
	_ = db.ExpectNoAnswer("tcp", "10.127.66.200:81")
	_ = db.ExpectNoAnswer("udp", "10.127.66.200:80")
	carries(t, p.client.Host, db, dbMapped, "203.0.113.1")
}

func TestWithdrawingAPortStopsItsConnectionsAndNoOthers(t *testing.T) {
	p := newPair(t)
	p.toB.ExposePorts = []peer.ExposedPortsSpec{exposed("tcp", podCIDR, "80-81"), exposed("udp", podCIDR, "81")}
	p.start()
	p.client.Serve(81)
	kept, withdrawn, ours := openStream(t, p.server.Host, web(clientMapped)), openStream(t, p.server.Host, port(clientMapped, 81)), openStream(t, p.client.Host, web(serverMapped))
	established := lab.From(serverAddr + ":5000")
	p.server.Expect("udp", port(clientMapped, 81), "client", serverMapped, established)

	p.toB.ExposePorts = []peer.ExposedPortsSpec{exposed("tcp", podCIDR, "80")}
	p.a.apply(p.toB)
	expectRefused(t, p.server.Host, "udp", port(clientMapped, 81), established)
	_ = withdrawn.conn.SetDeadline(time.Now().Add(300 * time.Millisecond))
	fmt.Fprintln(withdrawn.conn, "still there?")
	if echo, err := withdrawn.in.ReadString('\n'); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the stream to the withdrawn port got %q, %v", echo, err)
	}
	kept.flows()
	ours.flows()
}

func TestStreamsToAndFromExposedPortsSurviveAMove(t *testing.T) {
	g := newGateways(t, false)
	g.toFar.ExposePorts = []peer.ExposedPortsSpec{exposed("tcp", podCIDR, "80"), exposed("tcp", podCIDR6, "80")}
	g.apply()
	g.client.Serve(81)
	streams := []*stream{
		openStream(t, g.server.Host, web(clientMapped)), openStream(t, g.server.Host, web(clientMapped6)),
		openStream(t, g.client.Host, web(serverMapped)), openStream(t, g.client.Host, web(serverMapped6)),
	}
	g.g1.Run("ip", "link", "set", "eth1", "down")
	slices.Reverse(g.toUs.VXLAN.Endpoints)
	slices.Reverse(g.toFar.Gateways)
	g.apply()
	expectRefused(t, g.server.Host, "tcp", port(clientMapped, 81))
	expectRefused(t, g.server.Host, "udp", web(clientMapped6))
	g.toFar.ExposePorts = []peer.ExposedPortsSpec{} // which these gateways cannot hold against an open stream
	for range 2 {
		for _, s := range streams {
			s.flows()
		}
		g.apply()
	}
	expectRefused(t, g.server.Host, "tcp", web(clientMapped))
}

// A Peer may have 256 entries of 256 ports.
func TestTheMostPortsThatAPeerMayHave(t *testing.T) {
	p := newPair(t)
	for i := range 256 {
		entry := exposed("tcp", fmt.Sprintf("10.127.66.%d/32", i))
		for j := range 256 {
			entry.Ports = append(entry.Ports, peer.PortSpec(fmt.Sprintf("%d-%d", 1000+i+10*j, 1001+i+10*j)))
		}
		p.toB.ExposePorts = append(p.toB.ExposePorts, entry)
	}
	p.start()
	const last = 1001 + 35 + 2550 // of the client's
	p.client.Serve(last)
	p.server.Expect("tcp", port(clientMapped, last), "client", serverMapped)
	expectRefused(t, p.server.Host, "tcp", port(clientMapped, last+1))
	p.a.expectSteady(p.client)
}
