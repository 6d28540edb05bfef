package tc

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

const tag = 0xca123456

// packet describes a frame. Its checksums are computed whole, never by difference.
type packet struct {
	src, dst netip.Addr
	protocol byte
	extra    int    // words of IPv4 options, or IPv6 destination headers
	fragment string // "", "first" or "later"
	unsummed bool   // UDP with no checksum
	id       uint16
	body     []byte // 20 bytes or more, from the transport header on
}

func checksum(parts ...[]byte) uint16 {
	var sum uint32
	for i, b := range slices.Concat(parts...) {
		sum += uint32(b) << (8 * (1 - i%2))
	}
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}

func (p packet) frame() []byte {
	be, body := binary.BigEndian, bytes.Clone(p.body)
	at, summed := map[byte]int{unix.IPPROTO_TCP: 16, unix.IPPROTO_UDP: 6, unix.IPPROTO_ICMPV6: 2}[p.protocol]
	if summed && p.fragment != "later" {
		be.PutUint16(body[at:], 0)
		sum := checksum(p.src.AsSlice(), p.dst.AsSlice(), be.AppendUint16([]byte{0, p.protocol}, uint16(len(body))), body)
		if p.protocol == unix.IPPROTO_UDP && sum == 0 {
			sum = 0xffff
		}
		if !p.unsummed {
			be.PutUint16(body[at:], sum)
		}
	}
	if p.src.Is4() {
		ip := slices.Concat([]byte{0x45 + byte(p.extra), 0, 0, 0, 0, 0, 0, 0, 64, p.protocol, 0, 0}, p.src.AsSlice(), p.dst.AsSlice(), bytes.Repeat([]byte{1}, 4*p.extra))
		be.PutUint16(ip[2:], uint16(len(ip)+len(body)))
		be.PutUint16(ip[4:], p.id)
		be.PutUint16(ip[6:], map[string]uint16{"": 0x4000, "first": 0x2000, "later": 0x0100}[p.fragment])
		be.PutUint16(ip[10:], checksum(ip))
		return slices.Concat(be.AppendUint16(make([]byte, 12), unix.ETH_P_IP), ip, body)
	}
	next := p.protocol
	if p.fragment != "" {
		offset := map[string]uint16{"first": 1, "later": 0x0800}[p.fragment]
		body, next = slices.Concat(be.AppendUint16([]byte{next, 0}, offset), make([]byte, 4), body), unix.IPPROTO_FRAGMENT
	}
	for i := range p.extra {
		body, next = slices.Concat([]byte{next, byte(i)}, make([]byte, 6+8*i), body), unix.IPPROTO_DSTOPTS
	}
	ip := append(be.AppendUint16([]byte{0x60, 0, 0, 0}, uint16(len(body))), next, 64)
	return slices.Concat(be.AppendUint16(make([]byte, 12), unix.ETH_P_IPV6), ip, p.src.AsSlice(), p.dst.AsSlice(), body)
}

// sentFrame is the frame as Outbound releases it.
func (p packet) sentFrame() []byte {
	frame := p.frame()
	frame[1] = MACTranslated
	return frame
}

type outcome struct {
	dropped  bool
	priority uint32
	frame    []byte
}

// runner has the kernel run f on a frame, which goes nowhere.
func runner(t *testing.T, f Filter) func(frame []byte, priority uint32) outcome {
	fd, err := f.load()
	if err != nil {
		t.Fatalf("load %s: %v", f.name, err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	// With this the kernel also checks the sum that a card would have made.
	flags := uint32(unix.BPF_F_TEST_SKB_CHECKSUM_COMPLETE)
	return func(frame []byte, priority uint32) outcome {
		t.Helper()
		out, context := make([]byte, len(frame)), make([]byte, 256)
		binary.NativeEndian.PutUint32(context[skbPriority:], priority)
		var pinned runtime.Pinner
		defer pinned.Unpin()
		address := func(b []byte) uint64 {
			pinned.Pin(&b[0])
			return uint64(uintptr(unsafe.Pointer(&b[0])))
		}
		attr := struct {
			program, verdict, sizeIn, sizeOut               uint32
			in, out                                         uint64
			repeat, duration, contextSizeIn, contextSizeOut uint32
			contextIn, contextOut                           uint64
			flags, _                                        uint32
		}{
			program: uint32(fd), sizeIn: uint32(len(frame)), sizeOut: uint32(len(out)), in: address(frame), out: address(out),
			contextSizeIn: skbPriority + 4, contextSizeOut: uint32(len(context)), contextIn: address(context), contextOut: address(context),
		}
		for {
			attr.flags = flags
			_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_TEST_RUN, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
			switch {
			case errno == 0:
				return outcome{attr.verdict == drop || attr.verdict == discard, binary.NativeEndian.Uint32(context[skbPriority:]), out}
			case errno == unix.EINVAL && flags != 0: // before Linux 6.11
				flags = 0
			case errno != unix.EINTR:
				t.Fatalf("run %s on %x: %v", f.name, frame, errno)
			}
		}
	}
}

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func randomAddr(r *rand.Rand, size int) netip.Addr {
	a, _ := netip.AddrFromSlice(randomBytes(r, size))
	return a
}

// through returns where the first of the mappings that holds a takes it.
func through(mappings []Mapping, a netip.Addr) (netip.Addr, bool) {
	for _, m := range mappings {
		if m.From.Contains(a) {
			return prefix.Translate(a, m.To), true
		}
	}
	return a, false
}

func TestFiltersGiveThePacketThatWouldBeBuiltAnew(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 130 {
		var mappings []Mapping
		for i := range []int{1, 2, 3, 12, 300}[round%5] {
			size := 4 + 12*r.IntN(2)
			bits := (round + 37*i) % (8*size + 1)
			m := Mapping{netip.PrefixFrom(randomAddr(r, size), bits).Masked(), netip.PrefixFrom(randomAddr(r, size), bits).Masked()}
			if !slices.ContainsFunc(mappings, func(other Mapping) bool { return other.From.Overlaps(m.From) }) {
				mappings = append(mappings, m)
			}
		}
		in, out := runner(t, Inbound(tag, mappings)), runner(t, Outbound(mappings))
		for range 100 {
			from := mappings[r.IntN(len(mappings))].From
			size := from.Addr().BitLen() / 8
			p := packet{
				src: randomAddr(r, size), dst: randomAddr(r, size), extra: r.IntN(4), id: uint16(r.Uint32()), body: randomBytes(r, 20+r.IntN(40)),
				protocol: []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_SCTP, map[int]byte{4: unix.IPPROTO_ICMP, 16: unix.IPPROTO_ICMPV6}[size]}[r.IntN(4)],
				fragment: []string{"", "", "first", "later"}[r.IntN(4)],
			}
			p.body[0], p.unsummed = 128, p.protocol == unix.IPPROTO_UDP && r.IntN(3) == 0 // 128 is no ICMP error
			if r.IntN(5) > 0 {
				p.src, p.dst = prefix.Translate(p.src, from), prefix.Translate(p.dst, from)
			}
			arrived, left, known := p, p, false
			arrived.src, known = through(mappings, p.src)
			translated, mapped := through(mappings, p.dst)
			left.dst = translated
			if got := in(p.frame(), tag); got.dropped == known || known && (got.priority != 0 || !bytes.Equal(got.frame, arrived.frame())) {
				t.Fatalf("inbound %+v with %v:\ngot  %v\nwant %v", p, mappings, got, arrived.frame())
			}
			if got := out(p.frame(), 7); got.dropped == mapped || mapped && (got.priority != 7 || !bytes.Equal(got.frame, left.sentFrame())) {
				t.Fatalf("outbound %+v with %v:\ngot  %v\nwant %v", p, mappings, got, left.sentFrame())
			}
		}
	}
}

var both = []Mapping{
	{netip.MustParsePrefix("10.127.64.0/18"), netip.MustParsePrefix("10.71.0.0/18")},
	{netip.MustParsePrefix("fd00:127::/53"), netip.MustParsePrefix("fd00:71::/53")},
}

func TestEveryChecksumValueSurvives(t *testing.T) {
	out := runner(t, Outbound(both))
	for n := range 1 << 16 {
		p := packet{src: both[0].To.Addr(), dst: both[0].From.Addr(), protocol: unix.IPPROTO_UDP, id: uint16(n), body: binary.BigEndian.AppendUint16(make([]byte, 18), uint16(n))}
		got := out(p.frame(), 0)
		if p.dst = both[0].To.Addr(); !bytes.Equal(got.frame, p.sentFrame()) {
			t.Fatalf("got  %x\nwant %x", got.frame, p.sentFrame())
		}
	}
}

func TestInboundLeavesOrDropsWhatItCannotTranslate(t *testing.T) {
	in := runner(t, Inbound(tag, both))
	for i, icmp := range []byte{unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6} {
		ours, stranger := both[i].From.Addr(), both[i].To.Addr()
		tcp := packet{src: ours, dst: ours, protocol: unix.IPPROTO_TCP, body: make([]byte, 20)}.frame()
		icmpError := func(from netip.Addr, fragment string) []byte {
			return packet{src: from, dst: ours, protocol: icmp, extra: 1, fragment: fragment, body: append([]byte{3}, make([]byte, 55)...)}.frame()
		}
		for name, c := range map[string]struct {
			frame    []byte
			priority uint32
			dropped  bool
		}{
			"no tag":                 {tcp, 0, false},
			"another peer's tag":     {tcp, tag + 1, false},
			"ICMP error":             {icmpError(ours, ""), tag, false},
			"ICMP error of a router": {icmpError(stranger, ""), tag, false},
			"fragmented ICMP error":  {icmpError(ours, "first"), tag, true},
			"not IP":                 {slices.Concat(tcp[:12], []byte{0x08, 0x06}, tcp[14:]), tag, true},
			"endless headers":        {packet{src: both[1].From.Addr(), dst: both[1].From.Addr(), extra: maxExtensions, protocol: unix.IPPROTO_TCP, body: make([]byte, 20)}.frame(), tag, true},
		} {
			got := in(c.frame, c.priority)
			if got.dropped != c.dropped || !c.dropped && (got.priority != c.priority || !bytes.Equal(got.frame, c.frame)) {
				t.Errorf("%s, from %s: got %v", name, ours, got)
			}
		}
	}
}
