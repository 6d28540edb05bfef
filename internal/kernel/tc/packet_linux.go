package tc

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The uses of the callee-saved registers, which a helper call preserves.
const (
	skb       = r6
	header    = r7 // the packet's first byte; invalid after a helper has written to the packet
	transport = r8 // the offset of the transport header; 0 in a later fragment, which has none
	protocol  = r9 // that header's protocol
)

// Offsets of variables on the BPF stack.
const (
	scratch    = -8
	fragmented = -16 // nonzero in the first fragment of several
	copied     = -32 // an address that was copied out of the packet
	lookupKey  = -56 // a tableKey
)

// family is the layout of an IP version behind an Ethernet header.
type family struct {
	v6                  bool
	etherType           uint16
	source, destination int16
	end                 int32 // of the fixed header
	icmp                uint32
	icmpErrors          []uint32
}

const ethernet = 14

var (
	ipv4 = family{false, unix.ETH_P_IP, ethernet + 12, ethernet + 16, ethernet + 20, unix.IPPROTO_ICMP, []uint32{3, 11, 12}}
	ipv6 = family{true, unix.ETH_P_IPV6, ethernet + 8, ethernet + 24, ethernet + 40, unix.IPPROTO_ICMPV6, []uint32{1, 2, 3, 4}}
)

func (f family) addressSize() int16 { return f.destination - f.source }

// unlessFamily jumps if the packet is not of f.
func (p *program) unlessFamily(f family, to label) {
	p.load(unix.BPF_W, r2, skb, skbProtocol)
	p.when(r2, unix.BPF_JNE, inMemory16(f.etherType), to)
}

// openHeader points header at the packet, so that the fixed IP header can be read and
// written directly. It first pulls that header into the skb's linear data if necessary.
func (p *program) openHeader(f family, truncated label) {
	reach := func(otherwise label) {
		p.load(unix.BPF_W, header, skb, skbData)
		p.load(unix.BPF_W, r3, skb, skbDataEnd)
		p.point(r2, header, f.end)
		p.whenBeyond(r2, r3, otherwise)
	}
	paged, open := p.label(), p.label()
	reach(paged)
	p.jump(open)
	p.at(paged)
	p.set(r2, uint32(f.end))
	p.call(skbPullData)
	reach(truncated)
	p.at(open)
}

// peek copies bytes from the offset in transport to scratch.
func (p *program) peek(size uint32, truncated label) {
	p.move(r2, transport)
	p.point(r3, stack, scratch)
	p.set(r4, size)
	p.call(skbLoadBytes)
	p.when(r0, unix.BPF_JNE, 0, truncated)
}

// findTransport sets transport, protocol and fragmented.
func (p *program) findTransport(f family, malformed label) {
	later, found := p.label(), p.label()
	if f.v6 {
		p.skipExtensions(later, found, malformed)
	} else {
		p.load(unix.BPF_B, protocol, header, ethernet+9)
		p.load(unix.BPF_B, transport, header, ethernet)
		p.op(unix.BPF_AND, transport, 0x0f)
		p.op(unix.BPF_LSH, transport, 2)
		p.op(unix.BPF_ADD, transport, ethernet)
		p.load(unix.BPF_H, r2, header, ethernet+6)
		p.when(r2, unix.BPF_JSET, inMemory16(0x1fff), later)
		p.op(unix.BPF_AND, r2, inMemory16(0x2000))
		p.store(unix.BPF_DW, stack, fragmented, r2)
		p.jump(found)
	}
	p.at(later)
	p.set(transport, 0)
	p.set(protocol, unix.IPPROTO_NONE)
	p.store(unix.BPF_DW, stack, fragmented, transport)
	p.at(found)
}

// maxExtensions is one more than the IPv6 headers that RFC 8200 puts before the
// transport's, IPsec's aside.
const maxExtensions = 6

func (p *program) skipExtensions(later, found, malformed label) {
	p.load(unix.BPF_B, protocol, header, ethernet+6)
	p.set(transport, uint32(ipv6.end))
	p.set(r2, 0)
	p.store(unix.BPF_DW, stack, fragmented, r2)
	for range maxExtensions {
		extension, options, next := p.label(), p.label(), p.label()
		for _, kind := range []uint32{unix.IPPROTO_HOPOPTS, unix.IPPROTO_ROUTING, unix.IPPROTO_DSTOPTS} {
			p.when(protocol, unix.BPF_JEQ, kind, extension)
		}
		p.when(protocol, unix.BPF_JNE, unix.IPPROTO_FRAGMENT, found)
		p.at(extension)
		p.peek(4, malformed)
		p.when(protocol, unix.BPF_JNE, unix.IPPROTO_FRAGMENT, options)
		p.load(unix.BPF_H, r2, stack, scratch+2)
		p.when(r2, unix.BPF_JSET, inMemory16(0xfff8), later)
		p.store(unix.BPF_DW, stack, fragmented, protocol)
		p.jump(next)
		p.at(options)
		p.load(unix.BPF_B, r2, stack, scratch+1)
		p.op(unix.BPF_LSH, r2, 3)
		p.opWith(unix.BPF_ADD, transport, r2)
		p.at(next)
		p.op(unix.BPF_ADD, transport, 8)
		p.load(unix.BPF_B, protocol, stack, scratch)
	}
	p.jump(malformed)
}

// words returns an address as 32-bit loads see it.
func words(b []byte) []uint32 {
	out := make([]uint32, len(b)/4)
	for i := range out {
		out[i] = binary.NativeEndian.Uint32(b[4*i:])
	}
	return out
}

// unlessIn jumps if the address at offset in header lies outside cidr.
func (p *program) unlessIn(offset int16, cidr netip.Prefix, to label) {
	network := words(cidr.Addr().AsSlice())
	for i, mask := range words(net.CIDRMask(cidr.Bits(), cidr.Addr().BitLen())) {
		if mask != 0 || i == 0 { // the kernel refuses code that no jump leads to
			p.load(unix.BPF_W, r2, header, offset+int16(4*i))
			p.op(unix.BPF_AND, r2, mask)
			p.when(r2, unix.BPF_JNE, network[i], to)
		}
	}
}

// setPacketType sets skb->pkt_type to a unix.PACKET_ constant.
func (p *program) setPacketType(t uint32) {
	p.set(r2, t)
	p.call(skbChangeType)
}
