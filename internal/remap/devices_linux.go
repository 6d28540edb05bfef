package remap

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// tunnelTag is the priority that endpointRules give a VXLAN packet from one of the link's
// endpoints, and that stays on the packet inside. The device's ingress filter admits no
// packet without it, so the link closes when the ruleset is missing.
func (l *Link) tunnelTag() uint32 {
	return kernel.TagTunnel | uint32(hash(l.ID))&^kernel.PriorityTagMask
}

// gateTag is the priority of a packet whose type a gate filter has set to PACKET_OTHERHOST.
// Our netdev table changes the type to PACKET_MULTICAST, which reaches the inet table but
// cannot be forwarded, and the inet table changes it to PACKET_HOST. So the link closes when
// either table is missing.
func (s *State) gateTag() uint32 { return kernel.TagGate | uint32(networkID(s.Network)) }

// gated reports whether nftables translates for the link's device. tc does that only for
// VXLAN, since the other links have no outer packet by which the ruleset could tag them.
func (l *Link) gated() bool { return l.Device != "" && l.Kind != peer.VXLAN }

// ownsDevice returns a test for the tunnel of one of the network's peers, present or past.
func (s *State) ownsDevice() func(netlink.Link) bool {
	planned := s.byDevice((*Link).hasTunnel)
	return func(device netlink.Link) bool {
		attrs := device.Attrs()
		named := strings.HasPrefix(attrs.Name, devicePrefix) || strings.HasPrefix(attrs.Name, primary.AddressedDevicePrefix)
		return planned[attrs.Name] != nil || named && strings.HasPrefix(attrs.Alias, aliasPrefix(s.Network))
	}
}

// sharedDevices returns the devices that serve all peers.
func (s *State) sharedDevices() (devices []tunnel.Device) {
	if s.Detour != nil {
		devices = s.detourDevices()
	}
	if s.Transit != nil {
		devices = append(devices, s.transitDevice())
	}
	if len(s.Borrowed) > 0 {
		devices = append(devices, s.sourceDevice())
	}
	return devices
}

// DevicePattern matches the link's device in Cilium's list of devices. For a tunnel it matches all of ours.
func (l *Link) DevicePattern() string {
	if l.hasTunnel() {
		return devicePrefix + "+"
	}
	return l.Device
}

// vxlan returns nil for a link of another kind.
func (l *Link) vxlan() *tunnel.VXLAN {
	if l.Kind != peer.VXLAN {
		return nil
	}
	return tunnel.NewVXLAN(l.VNI, l.Port, endpointAddrs(l.Peer))
}

// tunnelDevice returns the device of a link that has a tunnel. previous is the peer as it
// was last in force.
func (s *State) tunnelDevice(l *Link, previous peer.Peer) tunnel.Device {
	d := tunnel.Device{Name: l.Device, Alias: alias(s.Network, l.Name), MTU: l.MTU, IPv6: l.Paths.V6.Direct, Down: l.UnderCilium}
	switch {
	case s.leavesUnchecked(l):
		d.SourceCheck = tunnel.Unchecked
	case l.redundant():
		d.SourceCheck = tunnel.Loose
	}
	if l.Kind == peer.WireGuard {
		d.Kind, d.Filters = l.wireGuard(previous), tc.Filters{In: tc.Gate(s.gateTag()), Out: tc.Fence()}
		return d
	}
	if l.NoChecksumOffload || previous.NoChecksumOffload { // otherwise the operator's own setting stays
		d.ChecksumOffload = new(!l.NoChecksumOffload)
	}
	var in, out []tc.Mapping
	for _, n := range l.directNetworks() {
		in, out = append(in, tc.Mapping{From: n.Remote, To: n.Mapped}), append(out, tc.Mapping{From: n.Mapped, To: n.Remote})
	}
	d.Kind, d.Filters = l.vxlan(), tc.Filters{In: tc.Inbound(l.tunnelTag(), in), Out: tc.Outbound(out)}
	return d
}

// leavesUnchecked reports whether l's tunnel goes without a reverse path filter. The loose one
// needs an address on the device, which Cilium would then take over.
func (s *State) leavesUnchecked(l *Link) bool {
	return l.hasTunnel() && l.redundant() && s.Cilium.Present
}

func (l *Link) wireGuard(previous peer.Peer) *tunnel.WireGuard {
	allowed := map[[32]byte][]netip.Prefix{}
	for _, share := range l.Shares() {
		key := l.Endpoints[share.Endpoint].PublicKey
		allowed[key] = append(allowed[key], share.Remote)
	}
	// The default endpoint may send from any routed address, so that an ICMP error
	// from a router behind it arrives. Our ruleset checks the sources, and counts.
	// ::/0 would also carry the device's own link-local chatter.
	if i := slices.IndexFunc(l.Endpoints, func(e peer.Endpoint) bool { return len(e.Subnets) == 0 }); i >= 0 {
		key := l.Endpoints[i].PublicKey
		allowed[key] = append(allowed[key], netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("2000::/3"), netip.MustParsePrefix("fc00::/7"))
	}
	// An endpoint that has roamed keeps its address, unless the config has changed that.
	configured := map[[32]byte]netip.AddrPort{}
	for _, e := range previous.Endpoints {
		configured[e.PublicKey] = e.Address
	}
	w := &tunnel.WireGuard{PrivateKey: l.Key, ListenPort: l.Port, Keepalive: time.Duration(l.Keepalive) * time.Second}
	listed := map[[32]byte]bool{}
	for _, e := range l.Endpoints {
		if !listed[e.PublicKey] {
			listed[e.PublicKey] = true
			w.Peers = append(w.Peers, tunnel.WireGuardPeer{
				PublicKey: e.PublicKey, Endpoint: e.Address, Allowed: allowed[e.PublicKey], Redial: configured[e.PublicKey] != e.Address,
			})
		}
	}
	return w
}

// guestFilters are for the device of links, which are route peers.
func (s *State) guestFilters(links []*Link) tc.Filters {
	foreign, gated := links[0].Foreign, s.impostors(links[0])
	var fenced []netip.Prefix
	for _, l := range links {
		for _, n := range l.Networks {
			// A gate on addresses that our own pods use here would cut those off at a flush.
			if !l.Foreign.Shared || !foreign.Cluster {
				gated = append(gated, n.Remote)
			}
			if n.translated() && len(n.Subnets) == 0 {
				fenced = append(fenced, n.Mapped)
			}
		}
	}
	if foreign.Bridge { // br_netfilter runs prerouting before the gate, so no rule could open it
		gated = nil
	}
	// The gate spares the device's own subnets, so that a reload cannot lock the operator out.
	return tc.Filters{In: tc.GateFor(s.gateTag(), gated, foreign.OnLink), Out: tc.FenceFor(fenced)}
}

// byDevice groups the links that have a device and pass a test.
func (s *State) byDevice(test func(*Link) bool) map[string][]*Link {
	groups := map[string][]*Link{}
	for _, l := range s.Links {
		if l.Device != "" && test(l) {
			groups[l.Device] = append(groups[l.Device], l)
		}
	}
	return groups
}
