package nft

import (
	"encoding/binary"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// PortRange holds the ports from First to Last, both included.
type PortRange struct{ First, Last uint16 }

var protocolNumbers = map[string]byte{"tcp": unix.IPPROTO_TCP, "udp": unix.IPPROTO_UDP, "sctp": unix.IPPROTO_SCTP}

// Ports is "tcp dport { 443, 8000-8100 }", or udp or sctp. It takes one or more ranges,
// which may overlap.
func Ports(protocol string, ranges []PortRange) Expr {
	var elements []element
	for _, r := range merge(ranges) {
		elements = append(elements, element{key: binary.BigEndian.AppendUint16(nil, r.First)})
		if r.Last < math.MaxUint16 { // an interval with no end takes all that follows
			elements = append(elements, element{key: binary.BigEndian.AppendUint16(nil, r.Last+1), end: true})
		}
	}
	return raw(append(l4proto(protocolNumbers[protocol]), transport(2, 2))...).lookup(newSet("ports", typePort, elements))
}

// merge sorts ranges and joins those that touch, since the kernel refuses intervals that overlap.
func merge(ranges []PortRange) (merged []PortRange) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b PortRange) int { return int(a.First) - int(b.First) }) {
		if last := len(merged) - 1; last >= 0 && int(r.First) <= int(merged[last].Last)+1 {
			merged[last].Last = max(merged[last].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}
