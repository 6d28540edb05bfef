package remap_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// twoGateways is one of two clusters with the same addresses, each with a worker and two
// gateways, and strict rp_filter on every node.
//
//	worker --+-- g1 192.0.2.11 --+-- 192.0.2.21 g1 --+-- worker
//	         +-- g2 192.0.2.12 --+-- 192.0.2.22 g2 --+
type twoGateways struct {
	gateways
	parties   []party
	endpoints []peer.WireGuardEndpointSpec // how the other cluster lists the gateways
}

// party is a host network or a pod, with its addresses among the pods.
type party struct {
	*lab.Host
	v4, v6 netip.Addr
}

func (p party) mapped(v6 bool) string {
	if v6 {
		return prefix.Translate(p.v6, netip.MustParsePrefix(seenAs6)).String()
	}
	return prefix.Translate(p.v4, netip.MustParsePrefix(seenAs)).String()
}

func newTwoGateways(t *testing.T, l *lab.Lab, wan *lab.Switch, number int, overlay, probeIPv6 bool) *twoGateways {
	member := func(name string, i int) *node {
		return newNode(t, l, fmt.Sprint(name, "-of-", number), fmt.Sprintf("10.127.%d.0/24", 66+i), fmt.Sprintf("fd00:127:0:4a0%d::/64", 1+i))
	}
	c := &twoGateways{gateways: gateways{worker: member("worker", 0), g1: member("g1", 1), g2: member("g2", 2)}}
	lan, source := l.Switch(), 1
	if overlay {
		source = 0
	}
	for i, n := range c.members() {
		party := func(h *lab.Host, last int) party {
			return party{h, netip.MustParseAddr(fmt.Sprintf("10.127.%d.%d", 66+i, last)), netip.MustParseAddr(fmt.Sprintf("fd00:127:0:4a0%d::%d", 1+i, last))}
		}
		lan.Plug(n.Port("eth0", fmt.Sprintf("172.16.0.1%d/24", i), fmt.Sprintf("2001:db8:1::1%d/64", i)))
		n.harden("172.16.0.0/24", "2001:db8:1::/64")
		c.joinCluster(n, i, overlay)
		n.write()
		n.Serve(80)
		host := party(n.Host, source)
		c.parties = append(c.parties, host, party(n.pod("pod-on-"+n.Name).Host, 2))
		if n == c.worker {
			continue
		}
		address, key := fmt.Sprintf("192.0.2.%d%d", number, i), newKey()
		wan.Plug(n.Port("eth1", address+"/24"))
		n.WriteFile(keyFile, key.private+"\n")
		t.Cleanup(func() { n.Sh(`echo {} | causeway apply --remove --config /dev/stdin`) }) // ends wireguard-go
		probe := map[bool]netip.Addr{false: host.v4, true: host.v6}[probeIPv6]
		c.endpoints = append(c.endpoints, peer.WireGuardEndpointSpec{PublicKey: key.public, EndpointSpec: peer.EndpointSpec{Address: address, Probe: probe.String()}})
	}
	return c
}

// use puts one of c's gateways and one of far's first.
func (c *twoGateways) use(far *twoGateways, kind peer.Kind, gateway, endpoint int) {
	spec := peer.Spec{Name: "far", Networks: networks(podCIDR, seenAs, podCIDR6, seenAs6)}
	for _, i := range []int{gateway, 1 - gateway} {
		spec.Gateways = append(spec.Gateways, fmt.Sprintf("172.16.0.1%d", 1+i))
		if !slices.Contains(c.worker.Links(), "flannel.1") {
			spec.Gateways = append(spec.Gateways, fmt.Sprintf("2001:db8:1::1%d", 1+i))
		}
	}
	first, second := far.endpoints[endpoint], far.endpoints[1-endpoint]
	if kind == peer.VXLAN {
		spec.VXLAN = &peer.VXLANSpec{VNI: 7001, Endpoints: []peer.EndpointSpec{first.EndpointSpec, second.EndpointSpec}}
	} else {
		spec.WireGuard = &peer.WireGuardSpec{PrivateKeyFile: keyFile, ListenPort: 51820, Endpoints: []peer.WireGuardEndpointSpec{first, second}}
	}
	for _, n := range c.members() {
		n.apply(spec)
	}
}

// talksTo sends TCP, UDP and ping to another cluster's party.
func (p party) talksTo(to party, v6 bool) error {
	for _, network := range []string{"tcp", "udp"} {
		reply, err := p.Dial(network, web(to.mapped(v6)))
		if err != nil {
			return err
		}
		// On an overlay a node has two addresses among the pods, and may dial from either.
		source := netip.MustParseAddr(p.mapped(v6))
		if seen := reply.Source.Addr(); reply.Name != to.Name || seen != source && seen != source.Next() {
			return fmt.Errorf("%s reached %s from %s, want it from %s", network, reply.Name, seen, source)
		}
	}
	network, request, reply := "ip4:icmp", []byte{8, 0, 0xf7, 0xff, 0, 0, 0, 0}, byte(0)
	if v6 {
		network, request, reply = "ip6:ipv6-icmp", []byte{128, 0, 0, 0, 0, 0, 0, 0}, 129
	}
	conn, err := p.Conn(network, to.mapped(v6))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write(request)
	err = errors.Join(err, conn.SetDeadline(time.Now().Add(5*time.Second)))
	for buffer := make([]byte, 1500); err == nil; {
		var n int
		if n, err = conn.Read(buffer); n >= len(request) && buffer[n-len(request)] == reply {
			break
		}
	}
	return err
}

func TestEveryHostAndPodTalksToEveryOtherWhicheverPairIsActive(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name      string
		kind      peer.Kind
		probeIPv6 bool
	}{
		{"VXLAN", peer.VXLAN, false},
		{"WireGuard", peer.WireGuard, false},
		{"WireGuard with IPv6 probes", peer.WireGuard, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lab.Need(t, "wireguard-go")
			l := lab.New(t)
			wan := l.Switch()
			east, west := newTwoGateways(t, l, wan, 1, false, c.probeIPv6), newTwoGateways(t, l, wan, 2, true, c.probeIPv6)
			for _, active := range [][2]int{{0, 0}, {1, 0}, {1, 1}, {0, 1}} {
				east.use(west, c.kind, active[0], active[1])
				west.use(east, c.kind, active[1], active[0])
				for _, a := range east.parties {
					for _, b := range west.parties {
						for _, v6 := range []bool{false, true} {
							if err := errors.Join(a.talksTo(b, v6), b.talksTo(a, v6)); err != nil {
								t.Fatalf("with the gateways %v active, between %s and %s: %v", active, a.Name, b.Name, err)
							}
						}
					}
				}
			}
		})
	}
}
