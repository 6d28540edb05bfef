package nft

import (
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// EchoReply is "icmp type echo-reply", or icmpv6.
func EchoReply(v6 bool) Expr {
	proto, kind := byte(unix.IPPROTO_ICMP), byte(0)
	if v6 {
		proto, kind = unix.IPPROTO_ICMPV6, 129
	}
	return forVersion(v6, append(l4proto(proto), transport(0, 1), cmp(expr.CmpOpEq, []byte{kind}))...)
}
