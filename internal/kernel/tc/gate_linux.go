package tc

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// Gate labels every packet that arrives as meant for another host, so that the IP
// stack drops it, and gives it tag as its priority. By that nftables rules know
// the packet, and take the label off. A firewall reload that flushes those rules
// leaves tc alone, and so shuts the link.
//
// A routing rule for each device would stop only what is forwarded, and every
// route lookup on the node would walk a list as long as that of the peers.
func Gate(tag uint32) Filter {
	p := begin()
	p.shut(tag)
	return p.filter("gate")
}

func (p *program) shut(tag uint32) {
	p.set(r2, tag)
	p.store(unix.BPF_W, skb, skbPriority, r2)
	p.setPacketType(unix.PACKET_OTHERHOST)
	p.exit(nextFilter)
}

// Source says whether a gate is for the packets from a prefix.
type Source struct {
	netip.Prefix
	Gated bool
}

// GateFor is a Gate for a device of any type that carries other traffic too. The
// first of sources that holds a packet's decides. Neighbour discovery passes.
func GateFor(tag uint32, sources []Source) Filter {
	if len(sources) == 0 {
		return Filter{}
	}
	p := begin()
	ours := p.label()
	p.load(unix.BPF_W, r2, skb, skbPacketType)
	p.when(r2, unix.BPF_JNE, unix.PACKET_OTHERHOST, ours)
	p.exit(nextFilter)
	p.at(ours)
	p.passNeighbourDiscovery()
	p.copyAddress(ipv4.source, ipv6.source)
	for _, s := range sources {
		p.ifCopyIn(s.Prefix, func() {
			if s.Gated {
				p.shut(tag)
			} else {
				p.exit(nextFilter)
			}
		})
	}
	p.exit(nextFilter)
	return p.filter("gate")
}

func (p *program) passNeighbourDiscovery() {
	const nextHeader, icmpType, first, last = 6, 40, 133, 137
	other := p.label()
	read := func(offset uint32) {
		p.set(r2, offset)
		p.point(r3, stack, scratch)
		p.set(r4, 1)
		p.copyFromIP(other)
		p.load(unix.BPF_B, r2, stack, scratch)
	}
	p.unlessFamily(ipv6, other)
	read(nextHeader)
	p.when(r2, unix.BPF_JNE, unix.IPPROTO_ICMPV6, other)
	read(icmpType)
	p.when(r2, unix.BPF_JLT, first, other)
	p.when(r2, unix.BPF_JGT, last, other)
	p.exit(nextFilter)
	p.at(other)
}

// copyFromIP copies r4 bytes to r3, from the offset r2 behind the IP header's start.
func (p *program) copyFromIP(truncated label) {
	p.set(r5, unix.BPF_HDR_START_NET)
	p.call(skbLoadBytesRelative)
	p.when(r0, unix.BPF_JNE, 0, truncated)
}

// Fence drops what leaves a device of any type for one of destinations.
func Fence(destinations []netip.Prefix) Filter {
	if len(destinations) == 0 {
		return Filter{}
	}
	p := begin()
	p.copyAddress(ipv4.destination, ipv6.destination)
	for _, cidr := range destinations {
		p.ifCopyIn(cidr, func() { p.exit(drop) })
	}
	p.exit(nextFilter)
	return p.filter("fence")
}

// copyAddress points header at a copy of an address of the IP header, wherever the
// device has that. It ends the program for a packet that has none.
func (p *program) copyAddress(in4, in6 int16) {
	load, copied, other := p.label(), p.label(), p.label()
	p.point(header, stack, -16)
	p.set(r2, 0)
	p.store(unix.BPF_DW, header, 0, r2)
	p.store(unix.BPF_DW, header, 8, r2)
	p.load(unix.BPF_W, protocol, skb, skbProtocol)
	p.set(r2, uint32(in4-ethernet))
	p.set(r4, 4)
	p.when(protocol, unix.BPF_JEQ, inMemory16(ipv4.etherType), load)
	p.set(r2, uint32(in6-ethernet))
	p.set(r4, 16)
	p.when(protocol, unix.BPF_JNE, inMemory16(ipv6.etherType), other)
	p.at(load)
	p.move(r3, header)
	p.copyFromIP(other)
	p.jump(copied)
	p.at(other)
	p.exit(nextFilter)
	p.at(copied)
}

// ifCopyIn emits then for a packet whose copied address lies in cidr. It makes
// short jumps only, so there may be any number of these.
func (p *program) ifCopyIn(cidr netip.Prefix, then func()) {
	f, next := ipv4, p.label()
	if cidr.Addr().Is6() {
		f = ipv6
	}
	p.when(protocol, unix.BPF_JNE, inMemory16(f.etherType), next)
	p.unlessIn(0, cidr, next)
	then()
	p.at(next)
}
