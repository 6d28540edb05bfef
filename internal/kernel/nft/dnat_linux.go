package nft

import (
	"net/netip"

	"github.com/google/nftables/expr"
)

// DNAT is "dnat to ADDRESS".
func DNAT(to netip.Addr) Expr {
	return forVersion(to.Is6(), immediate(to.AsSlice()), &expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(nfproto(to.Is6())), RegAddrMin: 1})
}
