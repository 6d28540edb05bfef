package tc

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Mapping takes the addresses of one prefix to another of the same length.
type Mapping struct{ From, To netip.Prefix }

// Inbound translates the source of what arrives on a VXLAN device, and drops packets
// from other sources. The From prefixes of mappings must not overlap.
//
// It admits only packets whose priority is tag, and clears that. For the others it sets
// the packet type to PACKET_OTHERHOST, so that the IP stack drops them. An ICMP error
// passes unchanged and still tagged, to an nftables rule that checks the packet it quotes.
func Inbound(tag uint32, mappings []Mapping) Filter {
	p := begin()
	untagged, pass, refuse := p.label(), p.label(), p.label()
	p.load(unix.BPF_W, r2, skb, skbPriority)
	p.when(r2, unix.BPF_JNE, tag, untagged)
	p.setPacketType(unix.PACKET_HOST) // the destination MAC is a synthetic one, not this device's
	p.eachFamily(mappings, func(f family, mappings []Mapping) {
		p.openHeader(f, refuse)
		p.findTransport(f, refuse)
		p.divertICMPErrors(f, pass, refuse)
		p.set(r2, 0)
		p.store(unix.BPF_W, skb, skbPriority, r2)
		p.rewrite(f, f.source, mappings, refuse)
		p.updateChecksums(f, refuse)
		p.jump(pass)
	})
	p.at(refuse)
	p.exit(drop)
	p.at(untagged)
	p.setPacketType(unix.PACKET_OTHERHOST)
	p.at(pass)
	p.exit(nextFilter)
	return p.filter("in")
}

// The second byte of a frame's destination MAC says whether Outbound has translated it.
// The device's neighbour entries hold the first value and its FDB only the second, so
// a device that has lost its filter finds no endpoint for any frame.
const (
	MACUntranslated = 0xcb
	MACTranslated   = 0xca
)

// Outbound translates the destination of what leaves by a VXLAN device, and marks the
// frame with MACTranslated. It discards packets for other destinations. The From
// prefixes of mappings must not overlap.
func Outbound(mappings []Mapping) Filter {
	p := begin()
	refuse := p.label()
	p.eachFamily(mappings, func(f family, mappings []Mapping) {
		p.openHeader(f, refuse)
		p.findTransport(f, refuse)
		p.rewrite(f, f.destination, mappings, refuse)
		p.set(r2, MACTranslated)
		p.store(unix.BPF_B, header, 1, r2)
		p.updateChecksums(f, refuse)
		p.exit(nextFilter)
	})
	p.at(refuse)
	p.exit(discard) // the device's own router solicitations end here, and are no fault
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

// divertICMPErrors jumps for an ICMP error. It refuses a fragmented one, which could not
// be reassembled with only some of its fragments translated.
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

// added is the register in which rewrite leaves what it has added to the checksums. It is
// where l4CsumReplace expects that.
const added = r4

// difference returns the XOR mask that translates an address by m, and what that adds to
// a checksum. The host bits do not change, so both are constants.
func (m Mapping) difference() (xor []uint32, sum uint32) {
	from, to := words(m.From.Addr().AsSlice()), words(prefix.Translate(m.From.Addr(), m.To).AsSlice())
	var total uint64
	for i := range from {
		xor = append(xor, from[i]^to[i])
		total += uint64(^from[i]) + uint64(to[i])
	}
	return xor, uint32(total % 0xffff)
}

// rewrite translates the address at offset, or jumps if no mapping holds it.
func (p *program) rewrite(f family, offset int16, mappings []Mapping, unmapped label) {
	if len(mappings) > maxCompared {
		p.rewriteByTable(f, offset, mappings, unmapped)
		return
	}
	rewritten := p.label()
	for _, m := range mappings {
		next := p.label()
		p.unlessIn(offset, m.From, next)
		xor, sum := m.difference()
		for i, bits := range xor {
			if bits != 0 {
				p.load(unix.BPF_W, r2, header, offset+int16(4*i))
				p.op(unix.BPF_XOR, r2, bits)
				p.store(unix.BPF_W, header, offset+int16(4*i), r2)
			}
		}
		p.set(added, sum)
		p.jump(rewritten)
		p.at(next)
	}
	p.jump(unmapped)
	p.at(rewritten)
}

func (p *program) rewriteByTable(f family, offset int16, mappings []Mapping, unmapped label) {
	prefixes, values := make([]netip.Prefix, len(mappings)), make([]tableValue, len(mappings))
	for i, m := range mappings {
		xor, sum := m.difference()
		prefixes[i], values[i].sum = m.From, sum
		copy(values[i].xor[:], xor)
	}
	found := p.label()
	p.lookUp(offset, prefixes, values, found)
	p.jump(unmapped)
	p.at(found)
	for at := int16(0); at < f.addressSize(); at += 4 {
		p.load(unix.BPF_W, r2, header, offset+at)
		p.load(unix.BPF_W, r3, r0, at)
		p.opWith(unix.BPF_XOR, r2, r3)
		p.store(unix.BPF_W, header, offset+at, r2)
	}
	p.load(unix.BPF_W, added, r0, tableValueSum)
}

// updateChecksums corrects the checksums, and must follow rewrite.
func (p *program) updateChecksums(f family, truncated label) {
	if f.v6 {
		// IPv6 has no header checksum to cancel the change in the sum that a NIC made of the packet.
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
