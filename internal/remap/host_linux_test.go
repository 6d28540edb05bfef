package remap

import (
	"encoding/base64"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// This file makes the Settings and Facts of a node, without a kernel. Until a test changes it:
//
//	eth0     172.16.0.11/24  fd00:16::11/64   the default route, and the other nodes
//	cni0     10.42.0.1/24    fd00:42::1/64    the pods, in localCIDRs
//	tun0     192.168.9.2/24  fd00:9::2/64     a VPN with MTU 1400
//	docker0  no address
const (
	lo = iota + 1
	eth0
	cni0
	tun0
	docker0
)

// The addresses of this node and of two others.
const (
	thisNode, thisNode6 = "172.16.0.11", "fd00:16::11"
	nodeB, nodeB6       = "172.16.0.12", "fd00:16::12"
	nodeC               = "172.16.0.13"
	nodeOutOfReach      = "172.17.0.14"
)

// The mapped CIDRs that every peer has, unless a test gives it others.
const mappedPods, mappedServices, mappedPods6 = "10.71.0.0/16", "10.72.0.0/16", "fd00:71::/48"

var (
	allMapped  = []string{mappedPods, mappedServices, mappedPods6}
	localCIDRs = []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16"), netip.MustParsePrefix("fd00:42::/48")}

	ownKey, farKey, secondFarKey = [32]byte{1}, [32]byte{2}, [32]byte{3}
)

// networks reads pairs written as REMOTE=MAPPED, or REMOTE alone.
func networks(pairs ...string) (specs []peer.NetworkSpec) {
	for _, pair := range pairs {
		remote, mapped, _ := strings.Cut(pair, "=")
		specs = append(specs, peer.NetworkSpec{Remote: remote, Mapped: mapped})
	}
	return specs
}

func labPeer() peer.Spec {
	return peer.Spec{Name: "lab", Networks: networks("10.42.0.0/16="+mappedPods, "10.43.0.0/16="+mappedServices, "fd00:42::/48="+mappedPods6)}
}

func vxlanPeer(endpoints ...string) peer.Spec {
	p := labPeer()
	p.VXLAN = &peer.VXLANSpec{VNI: 7001}
	for _, address := range endpoints {
		p.VXLAN.Endpoints = append(p.VXLAN.Endpoints, peer.EndpointSpec{Address: address})
	}
	return p
}

// wireGuardPeer has an endpoint that dials in for each key.
func wireGuardPeer(keys ...[32]byte) peer.Spec {
	p := labPeer()
	p.WireGuard = &peer.WireGuardSpec{PrivateKeyFile: "/etc/causeway/wireguard.key", ListenPort: 51820}
	for _, key := range keys {
		p.WireGuard.Endpoints = append(p.WireGuard.Endpoints, peer.WireGuardEndpointSpec{PublicKey: base64.StdEncoding.EncodeToString(key[:])})
	}
	return p
}

func vpnPeer() peer.Spec {
	p := labPeer()
	p.Route = &peer.RouteSpec{Dev: "tun0"}
	return p
}

func routePeer(name string, route peer.RouteSpec, pairs ...string) peer.Spec {
	return peer.Spec{Name: name, Route: &route, Networks: networks(pairs...)}
}

func withGateways(p peer.Spec, gateways ...string) peer.Spec {
	p.Gateways = gateways
	return p
}

func withMTU(p peer.Spec, mtu int) peer.Spec {
	p.MTU = mtu
	return p
}

// bystanderPeer shares no device, gateway or CIDR with the other peers.
func bystanderPeer() peer.Spec {
	p := vxlanPeer("198.51.100.2")
	p.Name, p.VXLAN.VNI, p.Networks = "bystander", 7999, networks("10.42.0.0/16=100.64.0.0/16", "fd00:42::/48=fdbb::/48")
	return p
}

func settingsOf(t *testing.T, specs ...peer.Spec) Settings {
	t.Helper()
	s, err := NewSettings("test", localCIDRs, specs)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// hostChange is something that happens to the node.
type hostChange func(*Facts)

// factsOf returns what ReadFacts would find after the changes.
func factsOf(s Settings, changes ...hostChange) Facts {
	f := Facts{
		Sources: []netip.Addr{netip.MustParseAddr("10.42.0.1"), netip.MustParseAddr("fd00:42::1")},
		Devices: map[int]Device{
			lo:      {Name: "lo", Index: lo, MTU: 65536, Up: true, Loopback: true},
			eth0:    {Name: "eth0", Index: eth0, MTU: 1500, Up: true, Uplink: true, LocalCIDRs: slices.Clone(localCIDRs)},
			cni0:    {Name: "cni0", Index: cni0, MTU: 1500, Up: true, Bridge: true},
			tun0:    {Name: "tun0", Index: tun0, MTU: 1400, Up: true, PointToPoint: true},
			docker0: {Name: "docker0", Index: docker0, MTU: 1500, Up: true, Bridge: true},
		},
		Hops: map[GatewayFamily]primary.Hop{}, Tunnels: map[string]TunnelFacts{}, RouteDevices: map[string]int{},
	}
	gains(eth0, thisNode+"/24", thisNode6+"/64")(&f)
	gains(cni0, "10.42.0.1/24", "fd00:42::1/64")(&f)
	gains(tun0, "192.168.9.2/24", "fd00:9::2/64")(&f)
	for _, p := range s.Peers {
		if p.Kind != peer.Route {
			f.Tunnels[p.Name] = TunnelFacts{UnderlayMTU: 1500, PublicKey: ownKey}
		}
	}
	for _, change := range changes {
		change(&f)
	}
	slices.SortStableFunc(f.Addrs, func(a, b rtnl.Addr) int { return a.Addr().Compare(b.Addr()) })

	isOwn := func(addr netip.Addr) bool {
		return slices.ContainsFunc(f.Addrs, func(a rtnl.Addr) bool { return a.Addr() == addr })
	}
	onLink := func(device int, addr netip.Addr) bool {
		return slices.ContainsFunc(f.Addrs, func(a rtnl.Addr) bool { return a.Index == device && a.Contains(addr) })
	}
	for _, p := range s.Peers {
		for _, gateway := range p.Gateways {
			if onLink(eth0, gateway) && !isOwn(gateway) {
				f.Hops[GatewayFamily{gateway, gateway.Is6()}] = primary.Hop{Via: gateway, Dev: "eth0", MTU: f.Devices[eth0].MTU}
			}
		}
		if p.Kind != peer.Route || len(p.Gateways) > 0 && !slices.ContainsFunc(p.Gateways, isOwn) {
			continue
		}
		for index := lo; index <= docker0; index++ {
			if d, exists := f.Devices[index]; exists && (d.Name == p.Dev || p.Dev == "" && onLink(index, p.Via)) {
				f.RouteDevices[p.Name] = index
			}
		}
	}
	return f
}

func compileOn(t *testing.T, changes []hostChange, specs ...peer.Spec) *State {
	t.Helper()
	s := settingsOf(t, specs...)
	return Compile(s, factsOf(s, changes...))
}

func gains(device int, addrs ...string) hostChange {
	return func(f *Facts) {
		for _, addr := range addrs {
			f.Addrs = append(f.Addrs, rtnl.Addr{Prefix: netip.MustParsePrefix(addr), Index: device, Global: true})
		}
	}
}

func loses(addr string) hostChange {
	return func(f *Facts) {
		f.Addrs = slices.DeleteFunc(f.Addrs, func(a rtnl.Addr) bool { return a.Addr() == netip.MustParseAddr(addr) })
	}
}

func vpnGone(f *Facts) {
	delete(f.Devices, tun0)
	f.Addrs = slices.DeleteFunc(f.Addrs, func(a rtnl.Addr) bool { return a.Index == tun0 })
}

func editDevice(device int, edit func(*Device)) hostChange {
	return func(f *Facts) {
		if d, exists := f.Devices[device]; exists {
			edit(&d)
			f.Devices[device] = d
		}
	}
}

func deviceDown(device int) hostChange { return editDevice(device, func(d *Device) { d.Up = false }) }

func deviceMTU(device, mtu int) hostChange {
	return editDevice(device, func(d *Device) { d.MTU = mtu })
}

func tunnelHas(name string, facts TunnelFacts) hostChange {
	return func(f *Facts) { f.Tunnels[name] = facts }
}

func underlayHasMTU(name string, mtu int) hostChange {
	return tunnelHas(name, TunnelFacts{UnderlayMTU: mtu, PublicKey: ownKey})
}

// keyUnreadable takes the public key of the running device, which is zero if there is none.
func keyUnreadable(name string, running [32]byte) hostChange {
	return tunnelHas(name, TunnelFacts{UnderlayMTU: 1500, KeyError: fs.ErrNotExist, PublicKey: running})
}

// overlayReaches lets one family of packets reach a gateway through flannel's device.
func overlayReaches(gateway, via string) hostChange {
	return func(f *Facts) {
		hop := primary.Hop{Via: netip.MustParseAddr(via), Dev: "flannel.1", MTU: 1400}
		f.Hops[GatewayFamily{netip.MustParseAddr(gateway), hop.Via.Is6()}] = hop
	}
}

const kernelSays = "no buffer space available"

func kernelRefusesLink(name string) hostChange {
	return func(f *Facts) { f.Failures = append(f.Failures, Fault{Peer: name, Problem: kernelSays}) }
}

func kernelRefusesRoute(name, mapped string) hostChange {
	return func(f *Facts) {
		f.Failures = append(f.Failures, Fault{Peer: name, Mapped: netip.MustParsePrefix(mapped), Problem: kernelSays})
	}
}

func foreignRule(priority int, to string) hostChange {
	return func(f *Facts) {
		f.Rules = append(f.Rules, rtnl.ForeignRule{Priority: priority, To: netip.MustParsePrefix(to)})
	}
}
