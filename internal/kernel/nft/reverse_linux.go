package nft

import "github.com/google/nftables/expr"

// NoRouteBack is "fib saddr . iif oif missing": a strict reverse path filter.
func NoRouteBack() Expr {
	return raw(&expr.Fib{Register: 1, FlagSADDR: true, FlagIIF: true, ResultOIF: true}, cmp(expr.CmpOpEq, native32(0)))
}
