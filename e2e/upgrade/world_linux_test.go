package upgrade_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Every cluster has these pod CIDRs.
const podCIDR, podCIDR6 = "10.127.0.0/16", "fd00:127::/48"

// A world is our cluster of a worker and two gateways, three one-node clusters,
// and a partner's router, which runs nothing of ours.
//
//	                  +-- g1 --+-- 192.0.2.0/24 --+-- small   VXLAN
//	worker -- router's LAN     |                  +-- large   VXLAN, 70 networks
//	                  +-- g2 --+                  +-- secure  WireGuard
//	                           +-- vpn0, 203.0.113.0/29 -- partner
type world struct {
	*lab.Lab
	worker, g1, g2       *node
	small, large, secure *node
	partner              *lab.Node
	uplinks              []*lab.Capture // of the default router
}

func (w *world) ours() []*node    { return []*node{w.worker, w.g1, w.g2} }
func (w *world) remotes() []*node { return []*node{w.small, w.large, w.secure} }
func (w *world) nodes() []*node   { return append(w.ours(), w.remotes()...) }

// newWorld returns a world in which every node runs the release.
func newWorld(t *testing.T) *world {
	t.Parallel()
	lab.Need(t, "ip", "tc", "nft")
	l := lab.New(t)
	newNode := func(name string, number int) *node { return &node{Node: l.Node(name), t: t, number: number} }
	w := &world{
		Lab: l, partner: l.Node("partner"),
		worker: newNode("worker", 10), g1: newNode("g1", 11), g2: newNode("g2", 12),
		small: newNode("small", 21), large: newNode("large", 22), secure: newNode("secure", 23),
	}
	w.wire()
	w.choosePeers()
	for _, n := range w.nodes() {
		n.Sysctl("net.ipv4.conf.all.rp_filter", "1")
		n.Forward()
		n.startOnRelease()
	}
	return w
}

func lanAddrs(n *node) []string {
	return []string{fmt.Sprint("172.16.0.", n.number), fmt.Sprint("2001:db8:1::", n.number)}
}

func wanAddr(n *node) string { return fmt.Sprint("192.0.2.", n.number) }

func (w *world) wire() {
	router := w.Node("router")
	lan := w.Switch(router.Port("lan", "172.16.0.254/24", "2001:db8:1::fe/64"))
	wan := w.Switch(router.Port("wan", "192.0.2.254/24", "2001:db8::fe/64"))
	vpn := w.Switch(w.partner.Port("eth0", "203.0.113.30/27", "2001:db8:7::30/64"))
	w.uplinks = []*lab.Capture{router.Capture("lan"), router.Capture("wan")}
	for _, n := range w.ours() {
		lan.Plug(n.Port("eth0", lanAddrs(n)[0]+"/24", lanAddrs(n)[1]+"/64"))
		n.Route("0.0.0.0/0", "172.16.0.254")
		n.Route("::/0", "2001:db8:1::fe")
		for _, other := range w.ours() {
			if other != n {
				n.Route(other.subnets()[0], lanAddrs(other)[0])
				n.Route(other.subnets()[1], lanAddrs(other)[1])
			}
		}
	}
	for _, n := range []*node{w.g1, w.g2} {
		wan.Plug(n.Port("eth1", wanAddr(n)+"/24"))
		vpn.Plug(n.Port("vpn0", vpnAddrs(n)[0]+"/27", vpnAddrs(n)[1]+"/64"))
	}
	for _, n := range w.remotes() {
		wan.Plug(n.Port("eth0", wanAddr(n)+"/24", fmt.Sprintf("2001:db8::%d/64", n.number)))
		n.Route("0.0.0.0/0", "192.0.2.254")
		n.Route("::/0", "2001:db8::fe")
	}
	w.partner.Sh(`ip address add 10.127.99.5/32 dev lo; ip address add fd00:127:0:99::5/128 dev lo`)
	w.partner.Serve(80)
}

func vpnAddrs(n *node) []string {
	return []string{fmt.Sprint("203.0.113.", n.number), fmt.Sprint("2001:db8:7::", n.number)}
}

// partnerAddrs are the partner's addresses as our cluster sees them.
var partnerAddrs = []string{"10.73.0.5", "fd00:73::5"}

// mappedCIDRs returns the CIDRs as which other clusters see a node's cluster.
func (w *world) mappedCIDRs(n *node) []string {
	number := n.number
	if slices.Contains(w.ours(), n) {
		number = w.worker.number
	}
	return []string{fmt.Sprintf("10.%d.0.0/16", number), fmt.Sprintf("fd00:%d::/48", number)}
}

// mappedAddrs returns the addresses of a node's pod as other clusters see them.
func (w *world) mappedAddrs(n *node, pod *lab.Pod) (addrs []string) {
	for family, addr := range pod.Addrs() {
		addrs = append(addrs, prefix.Translate(addr, netip.MustParsePrefix(w.mappedCIDRs(n)[family])).String())
	}
	return addrs
}

func (w *world) choosePeers() {
	publicKeys := map[*node]string{}
	for _, n := range []*node{w.g1, w.g2, w.secure} {
		private, public := w.WireGuardKey()
		n.WriteFile(keyFile, private)
		publicKeys[n] = public
	}
	// link describes the link to a remote cluster, from either of its ends.
	link := func(remote *node, endpoints ...*node) peer.Spec {
		mapped := w.mappedCIDRs(endpoints[0])
		spec := peer.Spec{Name: endpoints[0].Name, Networks: []peer.NetworkSpec{{Remote: podCIDR, Mapped: mapped[0]}, {Remote: podCIDR6, Mapped: mapped[1]}}}
		if remote == w.large {
			for i := range 68 {
				spec.Networks = append(spec.Networks, peer.NetworkSpec{Remote: fmt.Sprintf("10.200.%d.0/24", i), Mapped: fmt.Sprintf("10.201.%d.0/24", i)})
			}
		}
		if remote == w.secure {
			spec.WireGuard = &peer.WireGuardSpec{PrivateKeyFile: keyFile, ListenPort: 51820}
			for _, n := range endpoints {
				spec.WireGuard.Endpoints = append(spec.WireGuard.Endpoints,
					peer.WireGuardEndpointSpec{PublicKey: publicKeys[n], EndpointSpec: peer.EndpointSpec{Address: wanAddr(n)}})
			}
			return spec
		}
		spec.VXLAN = &peer.VXLANSpec{VNI: 7000 + remote.number}
		for _, n := range endpoints {
			spec.VXLAN.Endpoints = append(spec.VXLAN.Endpoints, peer.EndpointSpec{Address: wanAddr(n)})
		}
		return spec
	}
	ours := []peer.Spec{
		{Name: "partner", Networks: []peer.NetworkSpec{{Remote: "10.127.99.0/24", Mapped: "10.73.0.0/24"}}, Route: &peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.30"}},
		{Name: "partner6", Networks: []peer.NetworkSpec{{Remote: "fd00:127:0:99::/64", Mapped: "fd00:73::/64"}}, Route: &peer.RouteSpec{Dev: "vpn0", Via: "2001:db8:7::30"}},
	}
	for _, remote := range w.remotes() {
		ours = append(ours, link(remote, remote))
		remote.peers = []peer.Spec{link(remote, w.g1, w.g2)}
	}
	for i := range ours {
		ours[i].Gateways = append(lanAddrs(w.g1), lanAddrs(w.g2)...)
	}
	for _, n := range w.ours() {
		n.peers = ours
	}
}

// moveToSecondGateway makes g2 the active gateway, on every node.
func (w *world) moveToSecondGateway() {
	for _, n := range w.nodes() {
		for i, spec := range n.peers {
			switch {
			case spec.Gateways != nil:
				n.peers[i].Gateways = append(lanAddrs(w.g2), lanAddrs(w.g1)...)
			case spec.VXLAN != nil:
				slices.Reverse(spec.VXLAN.Endpoints)
			default:
				slices.Reverse(spec.WireGuard.Endpoints)
			}
		}
		n.writePeers()
		n.causeway("apply")
	}
}
