package nft

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// The builders are made of these steps, all of which work on register 1.

func meta(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: 1} }

func immediate(data []byte) expr.Any { return &expr.Immediate{Register: 1, Data: data} }

func cmp(op expr.CmpOp, data []byte) expr.Any { return &expr.Cmp{Op: op, Register: 1, Data: data} }

func and(mask []byte) expr.Any { return bitwise(mask, make([]byte, len(mask))) }

func bitwise(mask, xor []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: xor}
}

func transport(offset, size uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: size}
}

func l4proto(proto byte) []expr.Any {
	return []expr.Any{meta(expr.MetaKeyL4PROTO), cmp(expr.CmpOpEq, []byte{proto})}
}

func (f Field) load(v6 bool) *expr.Payload {
	if v6 {
		return &expr.Payload{DestRegister: 1, Base: f.base, Offset: f.ipv6, Len: net.IPv6len}
	}
	return &expr.Payload{DestRegister: 1, Base: f.base, Offset: f.ipv4, Len: net.IPv4len}
}

// loadNetwork loads as many leading bits of the field as p has.
func (f Field) loadNetwork(p netip.Prefix) []expr.Any {
	if p.IsSingleIP() {
		return []expr.Any{f.load(p.Addr().Is6())}
	}
	return []expr.Any{f.load(p.Addr().Is6()), and(net.CIDRMask(p.Bits(), p.Addr().BitLen()))}
}

func (e Expr) lookup(s *set) Expr {
	e.set = s
	e.exprs = append(e.exprs, &expr.Lookup{SourceRegister: 1, SetName: s.name, IsDestRegSet: s.isMap()})
	return e
}

func forVersion(v6 bool, exprs ...expr.Any) Expr { return Expr{exprs: exprs, ip: nfproto(v6)} }

func ipVersion(family Family, version uint8) []expr.Any {
	if family != Netdev {
		return []expr.Any{meta(expr.MetaKeyNFPROTO), cmp(expr.CmpOpEq, []byte{version})}
	}
	etherType := uint16(unix.ETH_P_IP)
	if version == unix.NFPROTO_IPV6 {
		etherType = unix.ETH_P_IPV6
	}
	return []expr.Any{meta(expr.MetaKeyPROTOCOL), cmp(expr.CmpOpEq, binary.BigEndian.AppendUint16(nil, etherType))}
}

func nfproto(v6 bool) uint8 {
	if v6 {
		return unix.NFPROTO_IPV6
	}
	return unix.NFPROTO_IPV4
}

func addrType(v6 bool) keyType {
	if v6 {
		return typeIPv6
	}
	return typeIPv4
}

func zeroAddr(v6 bool) netip.Addr {
	if v6 {
		return netip.IPv6Unspecified()
	}
	return netip.IPv4Unspecified()
}

func native32(v uint32) []byte { return binary.NativeEndian.AppendUint32(nil, v) }
