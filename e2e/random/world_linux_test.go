package random_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

const (
	peersFile = "/etc/causeway/peers.json"
	keyFile   = "/etc/causeway/wireguard.key"
	conflist  = `{"cniVersion": "1.1.0", "name": "random", "plugins": [
		{"type": "causeway-veth", "ipMasq": true, "nonMasqueradeCIDRs": ["10.127.0.0/16", "fd00:127::/48"],
			"ipam": {"type": "causeway-ipam", "ranges": [[{"subnet": "10.127.66.0/24"}], [{"subnet": "fd00:127:0:66::/64"}]]}},
		{"type": "causeway-remap", "localCIDRs": ["10.127.0.0/16", "fd00:127::/48"], "peersFile": "` + peersFile + `"}]}`
)

// byFamily holds an IPv4 and an IPv6 address.
type byFamily [2]string

func (b byFamily) like(addr netip.Addr) string {
	if addr.Is4() {
		return b[0]
	}
	return b[1]
}

var (
	podCIDRs     = []netip.Prefix{netip.MustParsePrefix("10.127.0.0/16"), netip.MustParsePrefix("fd00:127::/48")}
	clientAddrs  = byFamily{"10.127.66.2", "fd00:127:0:66::2"}
	clientMapped = byFamily{"10.71.66.2", "fd00:71:0:66::2"} // as the far ends of tunnels see it
)

// A link is a way from the node to a far host. At most one peer uses it at a time.
type link struct {
	host       string
	kind       peer.Kind // empty if the far host is a gateway of our cluster
	number     int       // the last part of the far host's address
	ipv4, ipv6 bool
	source     byFamily // of the client's packets, as a program on the far host sees it
}

var links = []*link{
	{"vxlan-a", peer.VXLAN, 2, true, true, clientMapped},
	{"vxlan-b", peer.VXLAN, 3, true, true, clientMapped},
	{"wireguard", peer.WireGuard, 4, true, true, clientMapped},
	{"partner", peer.Route, 5, true, false, byFamily{0: "203.0.113.1"}},
	{"partner6", peer.Route, 6, false, true, byFamily{1: "2001:db8:7::1"}},
	{"gateway", "", 7, true, false, clientAddrs},
}

func (l *link) isTunnel() bool { return l.kind == peer.VXLAN || l.kind == peer.WireGuard }

func (l *link) carries(block netip.Prefix) bool {
	if block.Addr().Is4() {
		return l.ipv4
	}
	return l.ipv6
}

// destination says where a packet for a network's target arrives. It is the
// gateway that translates, so a packet reaches a gateway as it was dialled.
func (l *link) destination(n network) destination {
	if l.kind == "" {
		return destination{l.host, target(n.mapped)}
	}
	return destination{l.host, target(n.remote)}
}

func (l *link) address() string {
	switch {
	case l.kind != peer.Route:
		return fmt.Sprint("192.0.2.", l.number)
	case l.ipv4:
		return fmt.Sprint("203.0.113.", l.number)
	}
	return fmt.Sprint("2001:db8:7::", l.number)
}

// spec returns the node's end of the link, with no name and no networks.
func (l *link) spec(farKey string) peer.Spec {
	switch l.kind {
	case peer.VXLAN, peer.WireGuard:
		return l.tunnelTo(l.address(), farKey)
	case peer.Route:
		return peer.Spec{Route: &peer.RouteSpec{Dev: "vpn0", Via: l.address()}}
	}
	spec := l.tunnelTo("198.51.100.9", "")
	spec.Gateways = []string{l.address()}
	return spec
}

func (l *link) tunnelTo(address, publicKey string) peer.Spec {
	endpoint := peer.EndpointSpec{Address: address}
	if l.kind == peer.WireGuard {
		return peer.Spec{WireGuard: &peer.WireGuardSpec{
			PrivateKeyFile: keyFile, ListenPort: 51820, Endpoints: []peer.WireGuardEndpointSpec{{PublicKey: publicKey, EndpointSpec: endpoint}},
		}}
	}
	return peer.Spec{VXLAN: &peer.VXLANSpec{VNI: 7000 + l.number, Endpoints: []peer.EndpointSpec{endpoint}}}
}

// A node is the node under test, or a fresh one to compare it with.
type node struct {
	*lab.Node
	network *lab.Network
	client  *lab.Pod
}

// newNode returns a node that has no peers file and no pod. connect plugs in one of its devices.
func newNode(l *lab.Lab, privateKey string, connect func(device string, port lab.Port)) *node {
	n := &node{Node: l.Node("node")}
	connect("eth0", n.Port("eth0", "192.0.2.1/24", "2001:db8::1/64"))
	connect("vpn0", n.Port("vpn0", "203.0.113.1/24", "2001:db8:7::1/64"))
	n.Route("0.0.0.0/0", "192.0.2.254")
	n.Route("::/0", "2001:db8::fe")
	n.Sh(prepareHost)
	n.WriteFile(keyFile, privateKey)
	n.network = n.Network(conflist)
	return n
}

func (n *node) apply() (output string, status int) {
	return n.Try("causeway", "apply", "--config", n.network.File)
}

// A world is the node among far hosts whose config never changes. Each far host
// has the target of every block, so it would accept a packet meant for another.
//
//	client -- node eth0 --+-- router, the default one
//	           vpn0       +-- vxlan-a, vxlan-b, wireguard, gateway
//	            +-- partner, partner6
type world struct {
	*lab.Lab
	node            *node
	far             map[*link]*lab.Node
	arrivals        map[string]*lab.Capture // by host, from before any filter of that host
	nodeKey, farKey string                  // the node's private key, and the far host's public one
}

func newWorld(t *testing.T) *world {
	lab.Need(t, "ip", "tc", "nft")
	w := &world{Lab: lab.New(t), far: map[*link]*lab.Node{}, arrivals: map[string]*lab.Capture{}}
	nodePrivate, nodePublic := w.WireGuardKey()
	farPrivate, farPublic := w.WireGuardKey()
	w.nodeKey, w.farKey = nodePrivate, farPublic

	router := w.Node("router")
	switches := map[string]*lab.Switch{"eth0": w.Switch(router.Port("eth0", "192.0.2.254/24", "2001:db8::fe/64")), "vpn0": w.Switch()}
	w.arrivals["router"] = router.Capture("eth0")
	w.node = newNode(w.Lab, w.nodeKey, func(device string, port lab.Port) { switches[device].Plug(port) })
	t.Cleanup(func() { endWireGuard(w.node.Node) })

	for _, l := range links {
		host, device := w.Node(l.host), "eth0"
		w.far[l] = host
		switch {
		case l.kind != peer.Route:
			switches["eth0"].Plug(host.Port("eth0", l.address()+"/24"))
			host.Route("10.127.66.0/24", "192.0.2.1")
		case l.ipv4:
			switches["vpn0"].Plug(host.Port("eth0", l.address()+"/24"))
		default:
			switches["vpn0"].Plug(host.Port("eth0", l.address()+"/64"))
		}
		for _, block := range blocks {
			host.Run("ip", "address", "add", target(block).String(), "dev", "lo")
		}
		if l.isTunnel() {
			host.WriteFile(keyFile, farPrivate)
			device = startFarEnd(t, host, l.tunnelTo("192.0.2.1", nodePublic))
		}
		host.Serve(80)
		w.arrivals[l.host] = host.Capture(device)
	}
	return w
}

// startFarEnd gives a far host its end of a tunnel, and returns the tunnel's device.
func startFarEnd(t *testing.T, host *lab.Node, spec peer.Spec) string {
	spec.Name = "node"
	spec.Networks = []peer.NetworkSpec{{Remote: podCIDRs[0].String(), Mapped: "10.71.0.0/16"}, {Remote: podCIDRs[1].String(), Mapped: "fd00:71::/48"}}
	data, err := json.Marshal(map[string]any{"name": "random", "localCIDRs": blocks, "peers": []peer.Spec{spec}})
	if err != nil {
		t.Fatal(err)
	}
	host.WriteFile("/etc/causeway/far.json", string(data))
	host.Run("causeway", "apply", "--config", "/etc/causeway/far.json")
	t.Cleanup(func() { endWireGuard(host) })
	devices := host.Links()
	return devices[len(devices)-1]
}

// endWireGuard deletes the host's tunnels, since a wireguard-go would outlive its test.
func endWireGuard(host *lab.Node) {
	host.Sh(`for path in /sys/class/net/cwp*; do [ ! -e $path ] || ip link delete ${path##*/}; done`)
}
