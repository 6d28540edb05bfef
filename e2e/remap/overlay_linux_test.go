package remap_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// These tests imitate what the overlays of Calico and flannel do to the way to a gateway.

func TestTheWayToAGatewayOutlastsFelixsSweepOfTheMainTable(t *testing.T) {
	g := newGateways(t, true)
	g.worker.Sh("ip route flush dev flannel.1 proto 202; ip -6 route flush dev flannel.1 proto 202")
	carries(t, g.client.Host, g.server, serverMapped, clientMapped)
	carries(t, g.client.Host, g.server, serverMapped6, clientMapped6)
}

// encrypt replaces the members' direct routes by one WireGuard device, as flannel's backend makes it.
func (g *gateways) encrypt(t *testing.T) {
	lab.Need(t, "wireguard-go")
	var keys []wgtypes.Key
	for range g.members() {
		key, err := wgtypes.GeneratePrivateKey()
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, key)
	}
	for i, n := range g.members() {
		n.Sh(`wireguard-go flannel-wg >/dev/null 2>&1
			ip address add 10.127.$((66+$1)).0/32 dev flannel-wg; ip address add fd00:127:0:4a0$((1+$1))::/128 dev flannel-wg nodad
			ip link set flannel-wg up; ip route add $2 dev flannel-wg; ip route add $3 dev flannel-wg`, fmt.Sprint(i), podCIDR, podCIDR6)
		n.WriteFile("/run/flannel/wgkey", keys[i].String())
		t.Cleanup(func() { n.Try("ip", "link", "delete", "flannel-wg") })
		config := wgtypes.Config{PrivateKey: &keys[i], ListenPort: new(51820)}
		for j, other := range g.members() {
			if j == i {
				continue
			}
			remote := wgtypes.PeerConfig{PublicKey: keys[j].PublicKey(), Endpoint: &net.UDPAddr{IP: net.IPv4(172, 16, 0, byte(10+j)), Port: 51820}}
			for _, subnet := range other.subnets {
				n.Run("ip", "route", "delete", subnet)
				remote.AllowedIPs = append(remote.AllowedIPs, *netipx.PrefixIPNet(netip.MustParsePrefix(subnet)))
			}
			config.Peers = append(config.Peers, remote)
		}
		n.Must(func() error {
			client, err := wgctrl.New()
			if err != nil {
				return err
			}
			return errors.Join(client.ConfigureDevice("flannel-wg", config), client.Close())
		})
	}
}

func TestWhereNodesEncryptAPeersTrafficNeverTakesTheBareUplink(t *testing.T) {
	g := newGateways(t, false)
	g.encrypt(t)
	g.apply()
	uplink := g.worker.Capture("eth0")
	_ = g.server.ExpectNoAnswer("udp", web(clientMapped6), lab.Size(1390)) // it fits the link, but not the tunnel behind it
	mustContain(t, "the sender's route", g.server.Run("ip", "route", "get", clientMapped6), "mtu 1370")
	for range 2 { // through either gateway
		carries(t, g.client.Host, g.server, serverMapped, clientMapped)
		carries(t, g.server.Host, g.client, clientMapped, serverMapped)
		carries(t, g.client.Host, g.server, serverMapped6, clientMapped6)
		carries(t, g.server.Host, g.client, clientMapped6, serverMapped6)
		carries(t, g.worker.Host, g.server, serverMapped, "10.71.2.0")
		g.toFar.Gateways = slices.Concat(g.toFar.Gateways[2:], g.toFar.Gateways[:2])
		slices.Reverse(g.toUs.VXLAN.Endpoints)
		g.apply()
	}
	g.worker.expectSteady(g.client)
	if verdict, reason := g.worker.trace(serverMapped); verdict != "healthy" {
		t.Errorf("trace from the worker: %s: %s", verdict, reason)
	}
	for _, packet := range uplink.Packets() {
		if packet.DstPort != 51820 && packet.Src.Is4() || packet.Dst.IsPrivate() && packet.Dst.Is6() {
			t.Fatalf("in the clear: %s", packet)
		}
	}
}

func TestUnderOtherEncryptionAPeerWithGatewaysIsClosed(t *testing.T) {
	t.Parallel()
	for name, encrypt := range map[string]func(*node){
		"Cilium": func(n *node) { n.ImitateCilium("ENABLE_WIREGUARD") },
		"IPsec": func(n *node) {
			n.Sh("ip xfrm policy add src 10.127.66.0/24 dst 10.127.67.0/24 dir out tmpl src 172.16.0.10 dst 172.16.0.11 proto esp mode tunnel")
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGateways(t, false)
			g.worker.Sh("ip xfrm policy add src 198.51.100.0/24 dst 10.127.66.0/24 dir in tmpl proto esp mode tunnel") // a partner's VPN does not count
			g.worker.apply(g.toFar)
			g.client.Expect("udp", web(serverMapped), "server", clientMapped)

			encrypt(g.worker)
			g.worker.pod("next")
			uplink := g.worker.Capture("eth0")
			_ = g.client.ExpectNoAnswer("udp", web(serverMapped))
			expectNoLeak(t, uplink)
			mustContain(t, "the fault", g.worker.peer("far").Fault, name+" encrypts", "leave gateways out")
		})
	}
}

// A pod can reach the tunnel's port on any node, and could put any source in its packet.
func TestAPodCannotSendIntoTheTunnelToAGateway(t *testing.T) {
	g := newGateways(t, false)
	g.encrypt(t)
	g.apply()
	g.client.Expect("udp", web(serverMapped), "server", clientMapped)
	vni := g.worker.Sh(`ip -details link show type vxlan | sed -n 's/.*vxlan id \([0-9]*\).*/\1/p' | tr -d '\n'`)
	mac := g.g1.Sh(`tr -d '\n' </sys/class/net/$(basename /sys/class/net/cnicw*)/address`)
	g.client.Sh(`ip link add forged type vxlan id $1 remote 10.127.67.0 dstport 9654; ip link set forged up
		ip address add 10.127.66.99/32 dev forged; ip neighbour add $3 lladdr $2 dev forged; ip route add $3 dev forged`, vni, mac, serverMapped)
	atServer := g.server.Capture("eth0")
	_ = g.client.ExpectNoAnswer("udp", web(serverMapped))
	if hasSource(atServer, "10.71.2.99") {
		t.Error("the pod's packet has reached the peer, from an address that it chose")
	}
}

func TestTheTunnelToAGatewayShutsWithoutTheRuleset(t *testing.T) {
	g := newGateways(t, false)
	g.encrypt(t)
	g.apply()
	g.server.Expect("udp", web(clientMapped), "client", serverMapped)
	g.worker.Run("nft", "flush", "ruleset")
	inPod := g.client.Capture("eth0")
	_ = g.server.ExpectNoAnswer("udp", web(clientMapped))
	if hasSource(inPod, serverMapped) {
		t.Error("the tunnel has delivered a packet that no rule has checked")
	}
}

// flanneld deletes its device whenever it stops.
func TestWhileTheOverlayIsDownNothingTakesTheBareUplink(t *testing.T) {
	g := newGateways(t, false)
	g.encrypt(t)
	g.apply()
	g.client.Expect("udp", web(serverMapped), "server", clientMapped)
	g.worker.Sh("ip link delete flannel-wg; ip route replace default via 172.16.0.11")
	uplink := g.worker.Capture("eth0")
	_ = g.client.ExpectNoAnswer("udp", web(serverMapped))
	g.worker.pod("next")
	_ = g.client.ExpectNoAnswer("udp", web(serverMapped))
	expectNoLeak(t, uplink)
	g.worker.expectFault("far", "start flanneld")

	for _, n := range g.members() { // as after a change of backend, which leaves the key
		n.Try("ip", "link", "delete", "flannel-wg")
	}
	for i, n := range g.members() {
		g.joinCluster(n, i, false)
	}
	g.apply()
	g.client.Expect("udp", web(serverMapped), "server", clientMapped)
}

func TestAProgramOnTheTransitPortClosesOnlyPeersWithGateways(t *testing.T) {
	g := newGateways(t, false)
	g.encrypt(t)
	squatter := g.worker.ListenPacket("udp4", ":9654")
	g.worker.pod("next")
	g.worker.expectFault("far", "UDP port 9654")
	uplink := g.worker.Capture("eth0")
	_ = g.client.ExpectNoAnswer("udp", web(serverMapped))
	expectNoLeak(t, uplink)

	squatter.Close()
	g.apply()
	g.client.Expect("udp", web(serverMapped), "server", clientMapped)
}
