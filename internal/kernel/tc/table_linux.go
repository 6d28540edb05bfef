package tc

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// maxCompared is the most prefixes that a filter compares with an address one by one.
// Beyond that it looks the address up in a hash map, once for each prefix length in
// use, so that a packet's cost does not grow with the number of prefixes.
const maxCompared = 8

// tableEntry is an element of a filter's hash map. The map is filled before the
// filter is attached and never changes, so replacing the filter replaces both at once.
type tableEntry struct {
	key   tableKey
	value tableValue
}

type tableKey struct {
	network [4]uint32 // the words that an IPv4 prefix lacks are zero
	scope   uint32    // the set's number and the prefix length
}

// tableValue is the result of difference for one Mapping.
type tableValue struct {
	xor [4]uint32
	sum uint32
}

// The offsets of tableKey.scope and tableValue.sum.
const tableKeyScope, tableValueSum = 16, 16

func (e tableEntry) appendTo(b []byte) []byte {
	for _, word := range slices.Concat(e.key.network[:], []uint32{e.key.scope}, e.value.xor[:], []uint32{e.value.sum}) {
		b = binary.NativeEndian.AppendUint32(b, word)
	}
	return b
}

// whenInAny jumps if the address at offset in header lies in one of prefixes, which are
// of one family.
func (p *program) whenInAny(offset int16, prefixes []netip.Prefix, to label) {
	if len(prefixes) > maxCompared {
		p.lookUp(offset, prefixes, make([]tableValue, len(prefixes)), to)
		return
	}
	for _, cidr := range prefixes {
		next := p.label()
		p.unlessIn(offset, cidr, next)
		p.jump(to)
		p.at(next)
	}
}

// lookUp is whenInAny by the hash map. It jumps with r0 pointing at the prefix's value.
func (p *program) lookUp(offset int16, prefixes []netip.Prefix, values []tableValue, found label) {
	p.sets++
	scope := func(bits int) uint32 { return uint32(p.sets)<<8 | uint32(bits) }
	var lengths []int
	for i, cidr := range prefixes {
		key := tableKey{scope: scope(cidr.Bits())}
		copy(key.network[:], words(cidr.Addr().AsSlice()))
		p.table = append(p.table, tableEntry{key, values[i]})
		lengths = append(lengths, cidr.Bits())
	}
	slices.Sort(lengths)
	for _, bits := range slices.Compact(lengths) {
		var mask [4]uint32
		copy(mask[:], words(net.CIDRMask(bits, prefixes[0].Addr().BitLen())))
		for i, word := range mask {
			if word == 0 {
				p.set(r2, 0)
			} else {
				p.load(unix.BPF_W, r2, header, offset+int16(4*i))
				p.op(unix.BPF_AND, r2, word)
			}
			p.store(unix.BPF_W, stack, lookupKey+int16(4*i), r2)
		}
		p.set(r2, scope(bits))
		p.store(unix.BPF_W, stack, lookupKey+tableKeyScope, r2)
		p.callMapLookup()
		p.unlessNull(r0, found)
	}
}

func (p *program) callMapLookup() {
	p.tableUses = append(p.tableUses, len(p.code))
	p.emit(unix.BPF_LD|unix.BPF_IMM|unix.BPF_DW, r1, unix.BPF_PSEUDO_MAP_FD, 0, 0)
	p.emit(0, 0, 0, 0, 0) // the second half of that 64-bit load
	p.point(r2, stack, lookupKey)
	p.emit(unix.BPF_JMP|unix.BPF_CALL, 0, 0, 0, mapLookupElem)
}
