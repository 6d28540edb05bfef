package tc

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// program is BPF code under construction. It stands in for cilium/ebpf's asm,
// which would add 700 kB and 70 packages to the start of every plugin.
type program struct {
	code   []instruction
	places []int // by label

	table     []tableEntry // the content of the program's hash map; see lookUp
	tableUses []int        // the instructions that need that map's file descriptor
	sets      uint8        // how many sets of prefixes share the map
}

type instruction struct {
	opcode    uint8
	registers uint8 // as a little-endian kernel packs them
	offset    int16 // in a jump, a label until bytes resolves it
	immediate int32
}

type (
	register uint8
	label    int16
)

// A helper call takes its arguments in r1 to r5 and overwrites them. It returns its
// result in r0, and preserves the other registers.
const (
	r0 register = iota
	r1
	r2
	r3
	r4
	r5
	r6
	r7
	r8
	r9
	stack
)

// The kernel's helpers, by their numbers in linux/bpf.h.
const (
	mapLookupElem = 1
	l4CsumReplace = 11
	skbLoadBytes  = 26
	skbChangeType = 32
	skbPullData   = 39
	csumUpdate    = 40

	skbLoadBytesRelative = 68
)

// Offsets in struct __sk_buff.
const (
	skbPacketType = 4
	skbProtocol   = 16
	skbPriority   = 32
	skbData       = 76
	skbDataEnd    = 80
)

// Verdicts.
const (
	nextFilter = -1 // TC_ACT_UNSPEC
	drop       = 2  // TC_ACT_SHOT, which the qdisc counts
	discard    = 4  // TC_ACT_STOLEN, which drops a packet without counting it
)

func (p *program) emit(opcode uint8, dst, src register, offset int16, immediate int32) {
	p.code = append(p.code, instruction{opcode, uint8(src<<4 | dst), offset, immediate})
}

func (p *program) label() label {
	p.places = append(p.places, 0)
	return label(len(p.places) - 1)
}

// at puts l before the next instruction.
func (p *program) at(l label) { p.places[l] = len(p.code) }

// op is "dst OP= value", on 32 bits.
func (p *program) op(op uint8, dst register, value uint32) {
	p.emit(unix.BPF_ALU|op|unix.BPF_K, dst, 0, 0, int32(value))
}

// opWith is "dst OP= src", on 64 bits, as pointers need.
func (p *program) opWith(op uint8, dst, src register) {
	p.emit(unix.BPF_ALU64|op|unix.BPF_X, dst, src, 0, 0)
}

func (p *program) set(dst register, value uint32) { p.op(unix.BPF_MOV, dst, value) }

func (p *program) move(dst, src register) { p.opWith(unix.BPF_MOV, dst, src) }

// point is "dst = src + offset".
func (p *program) point(dst, src register, offset int32) {
	p.move(dst, src)
	p.emit(unix.BPF_ALU64|unix.BPF_ADD|unix.BPF_K, dst, 0, 0, offset)
}

func (p *program) load(size uint8, dst, base register, offset int16) {
	p.emit(unix.BPF_LDX|unix.BPF_MEM|size, dst, base, offset, 0)
}

func (p *program) store(size uint8, base register, offset int16, src register) {
	p.emit(unix.BPF_STX|unix.BPF_MEM|size, base, src, offset, 0)
}

// when jumps if the low 32 bits of r compare so with value.
func (p *program) when(r register, is uint8, value uint32, to label) {
	p.emit(unix.BPF_JMP32|is|unix.BPF_K, r, 0, int16(to), int32(value))
}

func (p *program) whenBeyond(a, b register, to label) {
	p.emit(unix.BPF_JMP|unix.BPF_JGT|unix.BPF_X, a, b, int16(to), 0)
}

// unlessNull jumps if r holds a pointer.
func (p *program) unlessNull(r register, to label) {
	p.emit(unix.BPF_JMP|unix.BPF_JNE|unix.BPF_K, r, 0, int16(to), 0)
}

func (p *program) jump(to label) { p.emit(unix.BPF_JMP|unix.BPF_JA, 0, 0, int16(to), 0) }

// call passes the packet as the helper's first argument.
func (p *program) call(helper int32) {
	p.move(r1, skb)
	p.emit(unix.BPF_JMP|unix.BPF_CALL, 0, 0, 0, helper)
}

func (p *program) exit(verdict int32) {
	p.set(r0, uint32(verdict))
	p.emit(unix.BPF_JMP|unix.BPF_EXIT, 0, 0, 0, 0)
}

const instructionSize = 8

func (p *program) bytes() []byte {
	out, bigEndian := make([]byte, 0, instructionSize*len(p.code)), inMemory16(1) == 1
	for i, in := range p.code {
		class, op := in.opcode&0x07, in.opcode&0xf0
		if (class == unix.BPF_JMP || class == unix.BPF_JMP32) && op != unix.BPF_CALL && op != unix.BPF_EXIT {
			in.offset = int16(p.places[in.offset] - i - 1)
		}
		if bigEndian {
			in.registers = in.registers<<4 | in.registers>>4
		}
		out = binary.NativeEndian.AppendUint16(append(out, in.opcode, in.registers), uint16(in.offset))
		out = binary.NativeEndian.AppendUint32(out, uint32(in.immediate))
	}
	return out
}

// inMemory16 is what a load sees of a field that holds v in network byte order.
func inMemory16(v uint16) uint32 {
	return uint32(binary.NativeEndian.Uint16([]byte{byte(v >> 8), byte(v)}))
}
