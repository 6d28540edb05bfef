package nft

import (
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// EchoRequest is "icmp type echo-request", or icmpv6.
func EchoRequest(v6 bool) Expr { return icmpType(v6, 8, 128) }

// EchoReply is "icmp type echo-reply", or icmpv6.
func EchoReply(v6 bool) Expr { return icmpType(v6, 0, 129) }

func icmpType(v6 bool, inIPv4, inIPv6 byte) Expr {
	proto, kind := byte(unix.IPPROTO_ICMP), inIPv4
	if v6 {
		proto, kind = unix.IPPROTO_ICMPV6, inIPv6
	}
	return forVersion(v6, append(l4proto(proto), transport(0, 1), cmp(expr.CmpOpEq, []byte{kind}))...)
}
