package remap_test

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/pkg/peer"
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
		replies, before := p.server.Capture("eth0"), p.a.peer("b").Drops["not-exposed"]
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
		if refused := p.a.peer("b").Drops["not-exposed"] - before; answered || refused != 1 {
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
