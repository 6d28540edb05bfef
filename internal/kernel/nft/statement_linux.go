package nft

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Accept is "accept".
func Accept() Expr { return raw(&expr.Verdict{Kind: expr.VerdictAccept}) }

// Drop is "drop".
func Drop() Expr { return raw(&expr.Verdict{Kind: expr.VerdictDrop}) }

// Return is "return".
func Return() Expr { return raw(&expr.Verdict{Kind: expr.VerdictReturn}) }

// Jump is "jump CHAIN".
func Jump(chain string) Expr { return raw(&expr.Verdict{Kind: expr.VerdictJump, Chain: chain}) }

// Goto is "goto CHAIN": a Jump that does not come back.
func Goto(chain string) Expr { return raw(&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain}) }

// Prohibit is "reject with icmpx admin-prohibited".
func Prohibit() Expr {
	return raw(&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_ADMIN_PROHIBITED})
}

// Reset is "reject with tcp reset".
func Reset() Expr { return raw(&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}) }

// Count is "counter name NAME". The counter keeps its value for as long as a
// rule of the table names it.
func Count(name string) Expr {
	return Expr{exprs: []expr.Any{&expr.Objref{Type: unix.NFT_OBJECT_COUNTER, Name: name}}, counter: name}
}

// Notrack is "notrack".
func Notrack() Expr { return raw(&expr.Notrack{}) }

// Masquerade is "masquerade".
func Masquerade() Expr { return raw(&expr.Masq{}) }

// SNAT is "snat to ADDRESS".
func SNAT(to netip.Addr) Expr { return forVersion(to.Is6(), immediate(to.AsSlice()), snat(to.Is6())) }

// KeepSource is "snat to ip saddr". It changes nothing, but it settles the
// connection's NAT, so that no later chain masquerades it; accept would not.
func KeepSource(v6 bool) Expr { return forVersion(v6, Saddr.load(v6), snat(v6)) }

func snat(v6 bool) expr.Any {
	return &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(nfproto(v6)), RegAddrMin: 1}
}

// SetPacketType is "meta pkttype set TYPE", with a unix.PACKET_ constant.
func SetPacketType(t byte) Expr {
	return raw(immediate([]byte{t}), &expr.Meta{Key: expr.MetaKeyPKTTYPE, SourceRegister: true, Register: 1})
}

// ClampMSS is "tcp option maxseg size set MSS", which only ever lowers it.
func ClampMSS(mss uint16) Expr {
	return raw(immediate(binary.BigEndian.AppendUint16(nil, mss)),
		&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: 2, Offset: 2, Len: 2})
}

// Translate is "ip daddr set ip daddr & hostmask | network". It derives both operands
// from prefix.Translate's results for the all-zeros and the all-ones address.
func (f Field) Translate(to netip.Prefix) Expr {
	v6 := to.Addr().Is6()
	ones, _ := netip.AddrFromSlice(bytes.Repeat([]byte{0xff}, to.Addr().BitLen()/8))
	network, hostmask := prefix.Translate(zeroAddr(v6), to).AsSlice(), prefix.Translate(ones, to).AsSlice()
	for i := range hostmask {
		hostmask[i] ^= network[i]
	}
	return forVersion(v6, f.load(v6), bitwise(hostmask, network), f.store(v6))
}

// Set is "ip saddr set ADDRESS".
func (f Field) Set(to netip.Addr) Expr {
	return forVersion(to.Is6(), immediate(to.AsSlice()), f.store(to.Is6()))
}

// Copy is "ip saddr set FIELD".
func (f Field) Copy(from Field, v6 bool) Expr { return forVersion(v6, from.load(v6), f.store(v6)) }

// store writes register 1 to the field and updates the checksums that cover it.
// That of a quoted IPv4 header stays stale: the kernel accepts no offset for it.
func (f Field) store(v6 bool) expr.Any {
	p := f.load(v6)
	p.OperationType, p.SourceRegister, p.DestRegister = expr.PayloadWrite, 1, 0
	switch {
	case f.base == expr.PayloadBaseTransportHeader:
		p.CsumType, p.CsumOffset = expr.CsumTypeInet, 2
	case v6:
		p.CsumFlags = unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR
	default:
		p.CsumType, p.CsumOffset, p.CsumFlags = expr.CsumTypeInet, 10, unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR
	}
	return p
}
