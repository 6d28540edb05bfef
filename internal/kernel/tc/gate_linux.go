package tc

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
)

// The filters in this file guard links whose addresses nftables translates. A firewall
// reload flushes those rules but leaves tc alone, so these filters then close the link.

// Gate sets the type of every packet that arrives to PACKET_OTHERHOST, so that the IP
// stack drops it, and sets its priority to tag. Our nftables rules recognise the packet
// by the tag, and restore its type.
//
// A routing rule for each device would stop only what is forwarded, and every
// route lookup on the node would walk a list as long as that of the peers.
func Gate(tag uint32) Filter {
	p := begin()
	p.hold(tag)
	return p.filter("gate")
}

func (p *program) hold(tag uint32) {
	p.set(r2, tag)
	p.store(unix.BPF_W, skb, skbPriority, r2)
	p.setPacketType(unix.PACKET_OTHERHOST)
	p.exit(nextFilter)
}

// RequireTag drops every packet that arrives without tag as its priority, and clears that on the others.
func RequireTag(tag uint32) Filter {
	p := begin()
	untagged := p.label()
	p.load(unix.BPF_W, r2, skb, skbPriority)
	p.when(r2, unix.BPF_JNE, tag, untagged)
	p.set(r2, 0)
	p.store(unix.BPF_W, skb, skbPriority, r2)
	p.exit(nextFilter)
	p.at(untagged)
	p.exit(drop)
	return p.filter("tagged")
}

// GateFor is a Gate for a device that carries other traffic too. It acts on packets whose
// source is in gated and not in spared, and never on neighbour discovery.
func GateFor(tag uint32, gated, spared []netip.Prefix) Filter {
	if len(gated) == 0 {
		return Filter{}
	}
	p := begin()
	forThisHost := p.label()
	p.load(unix.BPF_W, r2, skb, skbPacketType)
	p.when(r2, unix.BPF_JNE, unix.PACKET_OTHERHOST, forThisHost)
	p.exit(nextFilter)
	p.at(forThisHost)
	p.passNeighbourDiscovery()
	p.copyAddress(ipv4.source, ipv6.source)
	p.ifCopyIn(spared, func() { p.exit(nextFilter) })
	p.ifCopyIn(gated, func() { p.hold(tag) })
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

// Fence discards every packet that leaves without kernel.TagOutbound, which our nftables
// rules set once they have translated it.
func Fence() Filter {
	p := begin()
	p.passTagged()
	p.exit(discard)
	return p.filter("fence")
}

// FenceFor is a Fence for a device that carries other traffic too. It drops only
// packets for destinations.
func FenceFor(destinations []netip.Prefix) Filter {
	if len(destinations) == 0 {
		return Filter{}
	}
	p := begin()
	p.passTagged()
	p.copyAddress(ipv4.destination, ipv6.destination)
	p.ifCopyIn(destinations, func() { p.exit(drop) })
	p.exit(nextFilter)
	return p.filter("fence")
}

// passTagged ends the program for a packet with kernel.TagOutbound, and clears that.
func (p *program) passTagged() {
	untagged := p.label()
	p.load(unix.BPF_W, r2, skb, skbPriority)
	p.move(r3, r2)
	p.op(unix.BPF_AND, r3, kernel.PriorityTagMask)
	p.when(r3, unix.BPF_JNE, kernel.TagOutbound, untagged)
	p.op(unix.BPF_XOR, r2, kernel.TagOutbound)
	p.store(unix.BPF_W, skb, skbPriority, r2)
	p.exit(nextFilter)
	p.at(untagged)
}

// copyAddress points header at a copy of an address of the IP header, wherever the
// device has that. It ends the program for a packet that has none.
func (p *program) copyAddress(in4, in6 int16) {
	load, done, other := p.label(), p.label(), p.label()
	p.point(header, stack, copied)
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
	p.jump(done)
	p.at(other)
	p.exit(nextFilter)
	p.at(done)
}

// ifCopyIn emits then, which must end the program, for a packet whose copied address
// lies in one of cidrs.
func (p *program) ifCopyIn(cidrs []netip.Prefix, then func()) {
	for _, f := range []family{ipv4, ipv6} {
		ofFamily := slices.DeleteFunc(slices.Clone(cidrs), func(c netip.Prefix) bool { return c.Addr().Is6() != f.v6 })
		if len(ofFamily) == 0 {
			continue
		}
		inside, outside := p.label(), p.label()
		p.when(protocol, unix.BPF_JNE, inMemory16(f.etherType), outside)
		p.whenInAny(0, ofFamily, inside)
		p.jump(outside)
		p.at(inside)
		then()
		p.at(outside)
	}
}
