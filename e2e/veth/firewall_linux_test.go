package veth_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// useIPTables makes the node's plain iptables commands those of a mode.
func (s *testbed) useIPTables(mode string) {
	s.node.Sh(`for c in iptables ip6tables; do for s in "" -restore -save; do ln -sf /usr/sbin/$c-$1$s /etc/alternatives/$c$s; done; done`, mode)
}

func TestMasqueradeSparesExemptDestinations(t *testing.T) {
	for _, tc := range [][2]string{{"nftables", "nft"}, {"iptables", "nft"}, {"iptables", "legacy"}} {
		t.Run(tc[0]+" "+tc[1], func(t *testing.T) {
			s := newTestbed(t)
			s.useIPTables(tc[1])
			s.server.Sh("ip address add 192.0.2.3/24 dev eth0; ip address add 2001:db8::3/64 dev eth0 nodad")
			n := s.network(masquerade + `"ipMasqBackend": "` + tc[0] + `", "nonMasqueradeCIDRs": ["192.0.2.3/32", "2001:db8::3/128"], ` + dualStack)
			a, b := n.Pod("a"), n.Pod("b")
			b.Serve(80)
			for _, f := range families {
				a.Expect("tcp", at(f.server, 80), "server", f.node)
				a.Expect("tcp", at(strings.TrimSuffix(f.server, "2")+"3", 80), "server", f.of(a))
				a.Expect("tcp", at(f.of(b), 80), "b", f.of(a))
			}
			must(t, n.Check(a))
			flush := "nft flush ruleset"
			if tc[1] == "legacy" {
				flush = "iptables-legacy -w -t nat -F"
			}
			s.node.Sh(flush)
			a.Expect("tcp", at(ipv4.server, 80), "server", ipv4.of(a))
			expectError(t, n.Check(a), types.ErrInternal, "causeway-veth-pods")
			n.Pod("repairs")
			a.Expect("tcp", at(ipv4.server, 80), "server", ipv4.node)
		})
	}
}

func TestFlannelsNetworkIsNotMasqueraded(t *testing.T) {
	s := newTestbed(t)
	s.server.Run("ip", "address", "add", "10.1.7.2/32", "dev", "eth0")
	s.node.WriteFile("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.1.0.0/16\nFLANNEL_SUBNET=10.1.0.1/24\nFLANNEL_MTU=1450\n")
	pod := s.network(masquerade + `"ipam": {"type": "causeway-ipam", "subnetFile": "/run/flannel/subnet.env"}`).Pod("pod")
	pod.Expect("tcp", "10.1.7.2:80", "server", "10.1.0.2")
	s.expectMasqueraded(pod)
}

func TestMasqueradeFollowsTheConfig(t *testing.T) {
	s := newTestbed(t)
	pod := s.network(masquerade + dualStack).Pod("pod")
	for i, keys := range []string{"", masquerade + `"ipMasqBackend": "iptables", `, "", masquerade} {
		s.network(keys + dualStack).Pod(fmt.Sprint("next", i))
		for _, f := range families {
			source := f.node
			if keys == "" {
				source = f.of(pod)
			}
			pod.Expect("tcp", at(f.server, 80), "server", source)
		}
	}
}

func TestNoRuleIsAddedPerPod(t *testing.T) {
	s := newTestbed(t)
	s.node.Run("iptables-nft", "-P", "FORWARD", "DROP")
	n := s.network(masquerade + dualStack)
	first := n.Pod("first")
	rules := func() string { return s.node.Run("nft", "--stateless", "--handle", "list", "ruleset") }
	before := rules()
	n.Pod("second")
	n.MustDel(first)
	if after := rules(); after != before {
		t.Errorf("the rules were\n%s\nand are\n%s", before, after)
	}
}

func TestForwardPolicyDrop(t *testing.T) {
	for _, mode := range []string{"nft", "legacy"} {
		t.Run(mode, func(t *testing.T) {
			s := newTestbed(t)
			both := func(args string) { s.node.Sh("iptables-$1 -w $2; ip6tables-$1 -w $2", mode, args) }
			n := s.network(masquerade + dualStack)
			pod := n.Pod("pod")
			pod.Serve(80)
			s.server.Serve(81)
			for i, change := range []string{"-P FORWARD DROP", "-F FORWARD", "-F"} {
				both(change)
				_ = pod.ExpectNoAnswer("udp", at(ipv4.server, 80))
				both("-A FORWARD -p udp --dport 81 -j DROP") // a network policy
				n.Pod(fmt.Sprint("next", i))
				s.expectMasqueraded(pod)
				for _, f := range families {
					s.server.Expect("tcp", at(f.of(pod), 80), "pod", f.server)
					_ = pod.ExpectNoAnswer("udp", at(f.server, 81))
				}
				must(t, n.Check(pod))
			}
		})
	}
}

func TestPodCannotSendFromAnothersAddress(t *testing.T) {
	for _, rpFilter := range []string{"0", "2"} {
		t.Run("rp_filter "+rpFilter, func(t *testing.T) {
			s := newTestbed(t)
			s.node.Sysctl("net.ipv4.conf.all.rp_filter", rpFilter)
			n := s.network(dualStack)
			pod, other, target := n.Pod("pod"), n.Pod("other"), n.Pod("target")
			pod.Sysctl("net.ipv6.ip_nonlocal_bind", "1")
			for _, f := range families {
				forged := []string{f.of(other), f.server, strings.TrimSuffix(f.gateway, "1") + "99", f.gateway}
				for host, addr := range map[*lab.Host]string{target.Host: f.of(target), s.node.Host: f.node} {
					listener := host.ListenPacket("udp", at(addr, 53))
					// The honest datagrams come first, to resolve neighbours, and last, to end the wait.
					for _, source := range slices.Concat([]string{f.of(pod)}, forged, []string{f.of(pod)}) {
						sendFrom(t, pod, source, at(addr, 53))
					}
					for range 2 {
						if _, from := receive(listener, 5*time.Second); from != f.of(pod) {
							t.Errorf("%s got a datagram from %q, want only %s", host.Name, from, f.of(pod))
						}
					}
				}
			}
		})
	}
}

// sendFrom sends one datagram with any source, as a pod with CAP_NET_RAW can.
func sendFrom(t *testing.T, pod *lab.Pod, source, destination string) {
	t.Helper()
	transparent := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) (err error) {
		return errors.Join(c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1) }), err)
	}}
	pod.Must(func() error {
		conn, err := transparent.ListenPacket(t.Context(), "udp", at(source, 0))
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.WriteTo([]byte("hello"), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(destination)))
		return err
	})
}

// receive returns the sender of the next datagram, or nothing.
func receive(conn net.PacketConn, limit time.Duration) (net.Addr, string) {
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	_, from, err := conn.ReadFrom(make([]byte, 1500))
	if err != nil {
		return nil, ""
	}
	return from, from.(*net.UDPAddr).IP.String()
}

func TestOldUDPFlowsDoNotFollowAnAddress(t *testing.T) {
	for name, leave := range map[string]func(*testbed, *lab.Network, *lab.Pod){
		"DEL":    func(_ *testbed, n *lab.Network, p *lab.Pod) { n.MustDel(p) },
		"no DEL": func(_ *testbed, _ *lab.Network, p *lab.Pod) { p.Delete() },
		"DEL long ago": func(s *testbed, n *lab.Network, p *lab.Pod) {
			n.MustDel(p)
			s.node.Sh("touch -d '1 hour ago' /run/causeway/*/veth/freed/*")
		},
		"runtime files lost": func(s *testbed, _ *lab.Network, p *lab.Pod) {
			p.Delete()
			s.node.Run("rm", "-r", "/run/causeway")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(masquerade + onePod)
			old := n.Pod("old")
			flows := s.query(old.ListenPacket("udp", ":5000"))
			leave(s, n, old)
			listener := n.Pod("new").ListenPacket("udp", ":5000")
			s.answer(flows)
			if _, from := receive(listener, 300*time.Millisecond); from != "" {
				t.Errorf("the new pod got the old one's answer from %s", from)
			}
		})
	}
}

func TestFlowMadeAfterDelDoesNotFollowTheAddress(t *testing.T) {
	s := newTestbed(t)
	n := s.network(onePod)
	n.MustDel(n.Pod("old"))
	s.node.Run("iptables-nft", "-t", "nat", "-A", "PREROUTING", "-p", "udp", "--dport", "53", "-j", "DNAT", "--to", "10.1.0.2:80")
	client := lab.From(at(ipv4.server, 5000))
	_ = s.server.ExpectNoAnswer("udp", at(ipv4.node, 53), client)
	s.node.Run("iptables-nft", "-t", "nat", "-R", "PREROUTING", "1", "-p", "udp", "--dport", "53", "-j", "DNAT", "--to", at(ipv4.node, 80))
	s.node.Serve(80)
	n.Pod("new").Serve(80)
	s.server.Expect("udp", at(ipv4.node, 53), "node", ipv4.server, client)
}

func TestDelLeavesOtherPodsFlows(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + dualStack)
	pod, leaving := n.Pod("pod"), n.Pod("leaving")
	s.expectMasqueraded(leaving)
	listener := pod.ListenPacket("udp", ":5000")
	flows := s.query(listener)
	n.MustDel(leaving)
	s.answer(flows)
	for range flows {
		if _, from := receive(listener, 5*time.Second); from == "" {
			t.Error("an answer was lost")
		}
	}
}

// query opens a masqueraded UDP flow to the server in each family. It returns the
// server's sockets, by the address that each saw.
func (s *testbed) query(pod net.PacketConn) map[net.Addr]net.PacketConn {
	flows := map[net.Addr]net.PacketConn{}
	for _, f := range families {
		outside := s.server.ListenPacket("udp", at(f.server, 53))
		_, err := pod.WriteTo([]byte("query"), outside.LocalAddr())
		must(s.t, err)
		masqueraded, from := receive(outside, 5*time.Second)
		if from != f.node {
			s.t.Fatalf("the query came from %q", from)
		}
		flows[masqueraded] = outside
	}
	return flows
}

func (s *testbed) answer(flows map[net.Addr]net.PacketConn) {
	for masqueraded, outside := range flows {
		_, err := outside.WriteTo([]byte("answer"), masqueraded)
		must(s.t, err)
	}
}
