package remap_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// sendUDP writes one datagram.
func sendUDP(t *testing.T, from *lab.Host, address string, payload []byte, opts ...lab.DialOption) {
	t.Helper()
	conn, err := from.Conn("udp", address, opts...)
	if err == nil {
		_, err = conn.Write(payload)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// inVXLAN wraps an IPv4 packet.
func inVXLAN(vni uint32, mac [6]byte, packet []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32([]byte{8, 0, 0, 0}, vni<<8), mac[:], []byte{2, 0, 0, 0, 0, 9, 0x08, 0x00}, packet)
}

func TestByDefaultAPeerReachesEveryNodesOwnPorts(t *testing.T) {
	g := newGateways(t, false)
	g.g1.pod("any")
	g.far.Run("ip", "address", "add", "10.127.99.9/32", "dev", "lo")
	const kubelet = 10250
	for n, address := range map[*node]string{g.worker: "10.71.2.1", g.g1: "10.71.3.1"} {
		n.Serve(kubelet)
		g.server.Expect("tcp", port(address, kubelet), n.Name, serverMapped)
		g.far.Expect("tcp", port(address, kubelet), n.Name, "10.71.35.9", lab.From("10.127.99.9")) // which no pod has
	}
}

func TestAPeerReachesWhatIsOutsideOnlyThroughAService(t *testing.T) {
	p := newPair(t)
	p.toA.Networks = append(p.toA.Networks, networks("198.51.100.0/24", "10.74.0.0/24", "10.72.0.0/18", "10.75.0.0/18")...)
	p.start()
	p.a.apply(p.toB, vxlanPeer("c", 7002, networks(podCIDR, "10.72.0.0/18"), "192.0.2.3"))
	p.outside.Serve(80)
	expectRefused(t, p.server.Host, "tcp", "10.74.0.9:80")
	expectRefused(t, p.server.Host, "tcp", "10.75.8.225:80") // the other peer
	p.a.service(serviceAddr, "80", "198.51.100.9:80")
	p.server.Expect("tcp", web(serviceMapped), "outside", "192.0.2.1")
}

func TestAPeerCannotSendIntoTheClustersOverlay(t *testing.T) {
	g := newGateways(t, true)
	onGateway := g.g1.pod("active", "10.127.67.5")
	for i, c := range []struct {
		node, mapped string
		pod          *lab.Pod
	}{{"10.127.66.0", "10.71.2.0", g.client}, {"10.127.67.0", "10.71.3.0", onGateway}} {
		in := newInbox(t, c.pod.Host)
		forged := inVXLAN(1, [6]byte{2, 0, 0, 0, 1, byte(i)}, datagram("10.127.68.7", c.pod.Addr().String(), "forged"))
		sendUDP(t, g.server.Host, port(c.mapped, 8472), forged)
		in.expectNothing()
		sendUDP(t, c.pod.Host, port(c.node, 8472), forged) // as our own pods can
		in.expect("forged", "10.127.68.7")
	}

	// Plain sockets stand for the other kinds of overlay.
	for _, number := range []uint16{4789, 6081} {
		g.worker.Serve(int(number))
		_ = g.server.ExpectNoAnswer("udp", port("10.71.2.0", number))
		g.server.Expect("tcp", port("10.71.2.0", number), "worker", serverMapped)
	}
	ipip := g.worker.ListenPacket("ip4:4", "10.127.66.0")
	_, fromPeer := g.server.ListenPacket("ip4:4", serverAddr).WriteTo(datagram(clientAddr, clientAddr, ""), ipAddr("10.71.2.0"))
	g.server.Expect("udp", web(clientMapped), "client", serverMapped) // which comes after it
	_, fromPod := g.client.ListenPacket("ip4:4", clientAddr).WriteTo(datagram(clientAddr, clientAddr, ""), ipAddr("10.127.66.0"))
	_ = ipip.SetDeadline(time.Now().Add(5 * time.Second))
	if _, from, err := ipip.ReadFrom(make([]byte, 100)); errors.Join(fromPeer, fromPod, err) != nil || from.String() != clientAddr {
		t.Errorf("the first IP-in-IP packet is from %v (%v), want our pod's", from, errors.Join(fromPeer, fromPod, err))
	}
}

func TestAServiceThatLeadsToThePeersPortCarriesNothing(t *testing.T) {
	p := newPair(t).start()
	far := newInbox(t, p.server.Host)
	p.a.service(serviceAddr, "80", "192.0.2.2:4789")
	forged := inVXLAN(7001, [6]byte{2, 0, 0, 0, 0, 1}, datagram("10.127.66.36", serverAddr, "forged"))
	sendUDP(t, p.client.Host, web(serviceAddr), forged)
	far.expectNothing()
	sendUDP(t, p.a.Host, "192.0.2.2:4789", forged) // as a pod on the host network can
	far.expect("forged", "10.71.2.36")
}

func TestAMachineOnTheWayReadsAndForgesVXLANButNotWireGuard(t *testing.T) {
	eachTunnel(t, func(t *testing.T, p *pair) {
		p.start().talks()
		const secret = "for the server alone"
		in, wire := newInbox(t, p.server.Host), p.b.Capture("eth0")
		sendUDP(t, p.client.Host, port(serverMapped, 9), []byte(secret))
		in.expect(secret, clientMapped)
		packets := slices.DeleteFunc(wire.Packets(), func(p lab.Packet) bool { return p.Outgoing || p.Protocol != syscall.IPPROTO_UDP })
		readable := slices.ContainsFunc(packets, func(p lab.Packet) bool { return bytes.Contains(p.Data, []byte(secret)) })
		if readable != (p.toB.VXLAN != nil) || len(packets) == 0 {
			t.Fatalf("the text shows on the wire: %t, in %d packets", readable, len(packets))
		}

		// The router sends them again, from the endpoint's address.
		p.router.Sh(`ip route add local 192.0.2.1 dev lo`)
		p.router.Sysctl("net.ipv4.conf.all.arp_announce", "2")
		for _, packet := range packets {
			sendUDP(t, p.router.Host, port("192.0.2.2", packet.DstPort), packet.Payload[8:], lab.From("192.0.2.1"))
		}
		if p.toB.VXLAN != nil {
			in.expect(secret, clientMapped)
		} else {
			in.expectNothing()
		}
	})
}

func TestAWireGuardPortAnswersOnlyThoseWhoKnowTheLink(t *testing.T) {
	p := newPair(t)
	keyA, keyB := p.useWireGuard()
	p.start()
	p.a.refusesAtOnce()
	knock := func(q tunnel.Question, k key) []byte {
		public, _ := base64.StdEncoding.DecodeString(k.public)
		return tunnel.Knock(q, [32]byte(public))
	}
	byAddress := tunnel.Knock(tunnel.KnowsMyAddress, [32]byte{})
	for name, c := range map[string]struct {
		from     *lab.Host
		payload  []byte
		answered bool
	}{
		"our key":               {p.router.Host, knock(tunnel.IsYourKey, keyA), true},
		"the peer's key":        {p.router.Host, knock(tunnel.KnowsMyKey, keyB), true},
		"an endpoint's address": {p.b.Host, byAddress, true},
		"another key":           {p.router.Host, knock(tunnel.IsYourKey, newKey()), false},
		"another address":       {p.router.Host, byAddress, false},
		"no knock":              {p.router.Host, []byte("anybody there?"), false},
	} {
		conn, err := c.from.Conn("udp", "192.0.2.1:51820")
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(map[bool]time.Duration{true: 5 * time.Second, false: 300 * time.Millisecond}[c.answered]))
		if _, err = conn.Write(c.payload); err == nil {
			_, err = conn.Read(make([]byte, 100))
		}
		if silent := errors.Is(err, os.ErrDeadlineExceeded); silent == c.answered {
			t.Errorf("with %s: got %v", name, err)
		}
	}
}

func TestAKeyStaysInItsFileWhateverItsMode(t *testing.T) {
	p := newPair(t)
	own, _ := p.useWireGuard()
	p.a.Run("chmod", "644", keyFile)
	p.start().talks()
	said := p.a.Sh(`find /run/causeway /var/lib/causeway -type f -exec cat {} +; cat $1`, p.a.network.File)
	for _, command := range []string{"status", "doctor", "apply"} {
		out, _ := p.a.Try("causeway", command, "--json", "--config", p.a.network.File)
		said += out
	}
	if mustContain(t, "the records", said, keyFile); strings.Contains(said, own.private[:40]) {
		t.Errorf("the key shows: %s", said)
	}
}

func TestARoutePeersDeviceKeepsItsOtherSources(t *testing.T) {
	p := newPair(t)
	vpn, _ := p.partner([]string{"203.0.113.1/30"}, []string{"203.0.113.2/30"})
	vpn.Route("0.0.0.0/0", "203.0.113.1")
	p.start()
	p.a.apply(routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, clientAddr+"/32", dbMapped+"/32"))
	target := p.a.pod("target", "10.127.66.200")
	vpn.Expect("tcp", "10.127.66.200:80", target.Name, "203.0.113.2")
}

func TestWithSeveralGatewaysOnlySegmentsThatOpenNothingPassANarrowExpose(t *testing.T) {
	g := newGateways(t, false)
	g.toFar.Expose = []string{}
	g.apply()
	arrivals := g.client.Capture("eth0")
	raw := g.server.ListenPacket("ip4:tcp", serverAddr)
	const syn, ack = 0x02, 0x10
	for _, flags := range []byte{syn, ack} {
		segment := []byte{0x30, flags, 0, 80, 0, 0, 0, 1, 0, 0, 0, 1, 5 << 4, flags, 0xff, 0xff, 0, 0, 0, 0}
		from, to := ipAddr(serverAddr), ipAddr(clientMapped)
		binary.BigEndian.PutUint16(segment[16:], checksum(from.IP.To4(), to.IP.To4(), []byte{0, syscall.IPPROTO_TCP, 0, 20}, segment))
		if _, err := raw.WriteTo(segment, to); err != nil {
			t.Fatal(err)
		}
	}
	_ = raw.SetDeadline(time.Now().Add(5 * time.Second))
	if _, _, err := raw.ReadFrom(make([]byte, 100)); err != nil { // the pod's reset
		t.Fatal(err)
	}
	var got []byte
	for _, p := range arrivals.Packets() {
		if p.DstPort == 80 {
			got = append(got, p.Payload[13])
		}
	}
	if !bytes.Equal(got, []byte{ack}) {
		t.Errorf("the pod got segments with the flags %x, want the ACK alone", got)
	}
}

func ipAddr(text string) *net.IPAddr { return &net.IPAddr{IP: net.ParseIP(text)} }
