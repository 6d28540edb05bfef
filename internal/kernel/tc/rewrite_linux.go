package tc

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Mapping takes the addresses of one prefix to another of the same length.
type Mapping struct{ From, To netip.Prefix }

// MaxMappings is the most that a filter takes. It tries them one by one.
const MaxMappings = 64

// Inbound translates the source of what arrives on an Ethernet device, and drops
// packets from other sources.
//
// It admits only packets whose priority is tag, which it takes off. The others
// it labels as another host's. An ICMP error it leaves as it is, tag included, for
// a rule that can judge it by the packet it quotes.
func Inbound(tag uint32, mappings []Mapping) Filter {
	p := begin()
	shut, pass, refuse := p.label(), p.label(), p.label()
	p.load(unix.BPF_W, r2, skb, skbPriority)
	p.when(r2, unix.BPF_JNE, tag, shut)
	p.setPacketType(unix.PACKET_HOST) // whatever MAC the sender made up
	p.eachFamily(mappings, func(f family, mappings []Mapping) {
		p.openHeader(f, refuse)
		p.findTransport(f, refuse)
		p.divertICMPErrors(f, pass, refuse)
		p.set(r2, 0)
		p.store(unix.BPF_W, skb, skbPriority, r2)
		p.rewrite(f, f.source, mappings, refuse, refuse)
		p.jump(pass)
	})
	p.at(refuse)
	p.exit(drop)
	p.at(shut)
	p.setPacketType(unix.PACKET_OTHERHOST)
	p.at(pass)
	p.exit(nextFilter)
	return p.filter("in")
}

// Outbound translates the destination of what leaves by an Ethernet device.
// Packets for other destinations pass as they are.
func Outbound(mappings []Mapping) Filter {
	if len(mappings) == 0 {
		return Filter{}
	}
	p := begin()
	pass, refuse := p.label(), p.label()
	p.eachFamily(mappings, func(f family, mappings []Mapping) {
		p.openHeader(f, refuse)
		p.findTransport(f, refuse)
		p.rewrite(f, f.destination, mappings, pass, refuse)
		p.jump(pass)
	})
	p.at(pass)
	p.exit(nextFilter)
	p.at(refuse)
	p.exit(drop)
	return p.filter("out")
}

// eachFamily emits a branch, which must not fall through, for each family that
// has mappings. Other packets go on after it.
func (p *program) eachFamily(all []Mapping, branch func(family, []Mapping)) {
	for _, f := range []family{ipv4, ipv6} {
		if mappings := slices.DeleteFunc(slices.Clone(all), func(m Mapping) bool { return m.From.Addr().Is6() != f.v6 }); len(mappings) > 0 {
			other := p.label()
			p.unlessFamily(f, other)
			branch(f, mappings)
			p.at(other)
		}
	}
}

// divertICMPErrors refuses one in fragments, which could not be put together
// with only some of them translated.
func (p *program) divertICMPErrors(f family, to, refuse label) {
	isError, other := p.label(), p.label()
	p.when(protocol, unix.BPF_JNE, f.icmp, other)
	p.peek(1, refuse)
	p.load(unix.BPF_B, r2, stack, scratch)
	for _, kind := range f.icmpErrors {
		p.when(r2, unix.BPF_JEQ, kind, isError)
	}
	p.jump(other)
	p.at(isError)
	p.load(unix.BPF_DW, r2, stack, fragmented)
	p.when(r2, unix.BPF_JNE, 0, refuse)
	p.jump(to)
	p.at(other)
}

// rewrite translates the address at offset, and updates the checksums that cover it.
// The host bits stay, so what a mapping adds to a checksum is a constant.
func (p *program) rewrite(f family, offset int16, mappings []Mapping, unmapped, truncated label) {
	const added = r4 // the argument of l4CsumReplace
	rewritten := p.label()
	for _, m := range mappings {
		next := p.label()
		p.unlessIn(offset, m.From, next)
		from, to := words(m.From.Addr().AsSlice()), words(prefix.Translate(m.From.Addr(), m.To).AsSlice())
		var sum uint64
		for i := range from {
			if from[i] != to[i] {
				p.load(unix.BPF_W, r2, header, offset+int16(4*i))
				p.op(unix.BPF_XOR, r2, from[i]^to[i])
				p.store(unix.BPF_W, header, offset+int16(4*i), r2)
				sum += uint64(^from[i]) + uint64(to[i])
			}
		}
		p.set(added, uint32(sum%0xffff))
		p.jump(rewritten)
		p.at(next)
	}
	p.jump(unmapped)

	p.at(rewritten)
	if f.v6 {
		// No header checksum cancels the change in the sum that a card made of the packet.
		p.store(unix.BPF_DW, stack, scratch, added)
		p.move(r2, added)
		p.call(csumUpdate)
		p.load(unix.BPF_DW, added, stack, scratch)
	} else {
		p.addToChecksum(ethernet+10, added)
	}
	p.updateTransportChecksum(f, truncated)
}

// addToChecksum is equation 3 of RFC 1624, for a sum of 16 bits.
func (p *program) addToChecksum(offset int16, sum register) {
	p.load(unix.BPF_H, r2, header, offset)
	p.op(unix.BPF_XOR, r2, 0xffff)
	p.opWith(unix.BPF_ADD, r2, sum)
	p.move(r3, r2)
	p.op(unix.BPF_RSH, r3, 16)
	p.opWith(unix.BPF_ADD, r2, r3)
	p.op(unix.BPF_XOR, r2, 0xffff)
	p.store(unix.BPF_H, header, offset, r2)
}

// updateTransportChecksum adds r4 to the checksum of a protocol that sums the addresses.
func (p *program) updateTransportChecksum(f family, truncated label) {
	type checksum struct{ protocol, offset, flags uint32 }
	checksums := []checksum{
		{unix.IPPROTO_TCP, 16, 0},
		{unix.IPPROTO_UDP, 6, unix.BPF_F_MARK_MANGLED_0}, // where 0 means none
		{unix.IPPROTO_UDPLITE, 6, unix.BPF_F_MARK_MANGLED_0},
	}
	if f.v6 {
		checksums = append(checksums, checksum{unix.IPPROTO_ICMPV6, 2, 0})
	}
	update, done := p.label(), p.label()
	for _, c := range checksums {
		p.set(r2, c.offset)
		p.set(r5, c.flags|unix.BPF_F_PSEUDO_HDR)
		p.when(protocol, unix.BPF_JEQ, c.protocol, update)
	}
	p.jump(done)
	p.at(update)
	p.opWith(unix.BPF_ADD, r2, transport)
	p.set(r3, 0)
	p.call(l4CsumReplace)
	p.when(r0, unix.BPF_JNE, 0, truncated)
	p.at(done)
}
