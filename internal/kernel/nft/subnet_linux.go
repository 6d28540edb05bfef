package nft

import (
	"net"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// IfInOwnSubnet returns rules for a NAT chain that apply then to a packet whose address f,
// Saddr or Daddr, lies in a subnet that this host has at that moment. It finds IPv4 subnets
// from /shortest to /30, and IPv6 subnets of /shortest or of a longer multiple of 8.
// then must drop the packet.
//
// nftables cannot ask for that directly. But for each subnet the kernel's local table holds
// a broadcast address (IPv4) or a subnet-router anycast address (IPv6). So the rules turn the
// packet's address into that of ever wider subnets, and ask "fib daddr type" each time. The
// last rule restores the address from the conntrack entry, so no checksum has to change.
func (f Field) IfInOwnSubnet(v6 bool, shortest int, then ...Expr) []Rule {
	longest, kind, size := 30, uint32(unix.RTN_BROADCAST), 32
	if v6 {
		longest, kind, size = 120, unix.RTN_ANYCAST, 128
	}
	write := f.load(v6)
	write.OperationType, write.SourceRegister, write.DestRegister = expr.PayloadWrite, 1, 0
	addressType := &expr.Fib{Register: 1, FlagSADDR: f == Saddr, FlagDADDR: f == Daddr, ResultADDRTYPE: true}
	// A firewall's TCP reset passes NAT chains as a reply, and the last rule would swap its addresses.
	rules := []Rule{{Reply(), Return()}}
	for bits := longest; bits >= shortest; bits-- {
		if v6 && bits%8 != 0 && bits != shortest {
			continue
		}
		mask, hostBits := net.CIDRMask(bits, size), make([]byte, size/8)
		for i := 0; i < len(mask) && !v6; i++ {
			hostBits[i] = ^mask[i]
		}
		test := forVersion(v6, f.load(v6), bitwise(mask, hostBits), write, addressType, cmp(expr.CmpOpEq, native32(kind)))
		rules = append(rules, append(Rule{test}, then...))
	}
	// A packet's destination is the source of its reply, whatever DNAT has done.
	tracked := &expr.Ct{Register: 1, Key: unix.NFT_CT_SRC_IP}
	if v6 {
		tracked.Key = unix.NFT_CT_SRC_IP6
	}
	if f == Daddr {
		tracked.Direction = 1
	}
	return append(rules, Rule{forVersion(v6, tracked, write)})
}
