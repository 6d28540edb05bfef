package firewall

import (
	"net/netip"

	"github.com/vishvananda/netlink"
)

// Route returns the device and the source address by which the node reaches addr.
// What it cannot tell is any device, or any address of the family.
func Route(addr netip.Addr) (device string, source netip.Prefix) {
	device, source = "*", netip.PrefixFrom(addr, 0).Masked()
	routes, err := netlink.RouteGet(addr.AsSlice())
	if err != nil || len(routes) == 0 {
		return device, source
	}
	if link, err := netlink.LinkByIndex(routes[0].LinkIndex); err == nil {
		device = link.Attrs().Name
	}
	if own, ok := netip.AddrFromSlice(routes[0].Src); ok {
		source = netip.PrefixFrom(own.Unmap(), own.Unmap().BitLen())
	}
	return device, source
}

// From returns a tunnel's UDP packet from an endpoint to a port of this node.
func From(endpoint netip.Addr, port uint16, state State) Packet {
	device, own := Route(endpoint)
	return Packet{Path: Input, Src: netip.PrefixFrom(endpoint, endpoint.BitLen()), Dst: own, In: device, Protocol: "udp", Port: port, State: state}
}

// To returns a tunnel's UDP packet from this node to a port of an endpoint.
func To(endpoint netip.Addr, port uint16, state State) Packet {
	device, own := Route(endpoint)
	return Packet{Path: Output, Src: own, Dst: netip.PrefixFrom(endpoint, endpoint.BitLen()), Out: device, Protocol: "udp", Port: port, State: state}
}

// FromAnywhere returns the first UDP packet of an endpoint that dials in.
func FromAnywhere(port uint16) Packet {
	all := netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	return Packet{Path: Input, Src: all, Dst: all, In: "*", Protocol: "udp", Port: port, State: New}
}
