package nft

import "github.com/google/nftables/expr"

// NotMarked is "meta mark & MASK != VALUE".
func NotMarked(mask, value uint32) Expr {
	return raw(meta(expr.MetaKeyMARK), and(native32(mask)), cmp(expr.CmpOpNeq, native32(value)))
}
