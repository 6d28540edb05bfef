package firewall

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// Path is the way that a packet takes through the node.
type Path int

// A packet is for the node, from the node, or routed by it.
const (
	Input Path = iota
	Output
	Forward
)

// hooks returns the netfilter hooks on the path, in order.
func (p Path) hooks() []string {
	return [][]string{
		Input:   {"ingress", "prerouting", "input"},
		Output:  {"output", "postrouting", "egress"},
		Forward: {"prerouting", "forward", "postrouting"},
	}[p]
}

// State is a packet's conntrack state, as nft spells it.
type State string

// The states that our packets have.
const (
	New         State = "new"
	Established State = "established"
	Untracked   State = "untracked"
)

// Packet describes a kind of unicast packet.
type Packet struct {
	Path     Path
	Src, Dst netip.Prefix // of one family
	// In and Out are devices. A name that ends in "*" stands for any with that prefix.
	In, Out  string
	Protocol string // "tcp", "udp", or "icmp" for a ping of either family and its reply
	Port     uint16 // the destination's; 0 means any
	// SourcePort is 0 if the sender's kernel chooses it.
	SourcePort uint16
	State      State
}

// truth says whether a match holds for none, some or all packets of a kind.
type truth int

const (
	never truth = iota
	maybe
	always
)

func truthOf(b bool) truth {
	if b {
		return always
	}
	return never
}

func (t truth) negatedIf(negated bool) truth {
	if negated {
		return always - t
	}
	return t
}

func anyOf[T any](values []T, match func(T) truth) (t truth) {
	for _, v := range values {
		t = max(t, match(v))
	}
	return t
}

// inCIDR matches addresses against a CIDR or an address.
func inCIDR(addrs netip.Prefix, text string) truth {
	cidr, err := netip.ParsePrefix(text)
	if addr, notOne := netip.ParseAddr(text); notOne == nil {
		cidr, err = addr.Prefix(addr.BitLen())
	}
	switch {
	case err != nil:
		return maybe
	case !cidr.Overlaps(addrs):
		return never
	case cidr.Bits() <= addrs.Bits():
		return always
	}
	return maybe
}

// isDevice matches a packet's device against a rule's. Either may end in "*".
func isDevice(device, pattern string) truth {
	device, anyDevice := strings.CutSuffix(device, "*")
	pattern, wild := strings.CutSuffix(pattern, "*")
	switch {
	case wild && strings.HasPrefix(device, pattern), !anyDevice && device == pattern:
		return always
	case anyDevice && pattern != "lo" && strings.HasPrefix(pattern, device):
		return maybe
	}
	return never
}

func (p Packet) inPorts(first, last uint64) truth {
	if p.Port == 0 {
		return maybe
	}
	return truthOf(first <= uint64(p.Port) && uint64(p.Port) <= last)
}

// inSourcePorts relies on VXLAN and a TCP client sending from an unprivileged port.
// WireGuard may send from any.
func (p Packet) inSourcePorts(first, last uint64) truth {
	const unprivileged = 1024
	switch {
	case p.SourcePort != 0:
		return truthOf(first <= uint64(p.SourcePort) && uint64(p.SourcePort) <= last)
	case p.State != Untracked && (p.Protocol != "tcp" || p.State != New):
		return maybe
	case last < unprivileged:
		return never
	case first <= unprivileged && last == math.MaxUint16:
		return always
	}
	return maybe
}

// inRange matches addresses against FIRST-LAST.
func inRange(addrs netip.Prefix, text string) truth {
	span, err := netipx.ParseIPRange(text)
	if err != nil {
		return maybe
	}
	return anyOf(span.Prefixes(), func(p netip.Prefix) truth { return inCIDR(addrs, p.String()) })
}

// isProtocol takes a protocol's name or number.
func (p Packet) isProtocol(text string) truth {
	names := map[string][]string{"tcp": {"tcp", "6"}, "udp": {"udp", "17"}, "icmp": {"icmp", "1"}}[p.Protocol]
	if p.Protocol == "icmp" && p.Dst.Addr().Is6() {
		names = []string{"icmpv6", "ipv6-icmp", "58"}
	}
	return truthOf(slices.Contains(names, text))
}

// isICMPType takes a type's name or number, of either family.
func (p Packet) isICMPType(text string) truth {
	names := []string{"any", "echo-reply", "0", "129"}
	if p.State == New {
		names = []string{"any", "echo-request", "8", "128"}
	}
	kind, _, _ := strings.Cut(text, "/")
	return truthOf(slices.Contains(names, kind))
}

// hasTCPFlags takes iptables' lists of the flags to look at, and of those that are set.
func (p Packet) hasTCPFlags(mask, set string) truth {
	if p.State != New {
		return maybe
	}
	if slices.Contains(strings.Split(mask, ","), "SYN") {
		return truthOf(set == "SYN")
	}
	return truthOf(set == "NONE")
}

// hasAddressType matches the type of route that the source or the destination has.
func (p Packet) hasAddressType(source bool, name string) truth {
	if p.Path == Input && !source || p.Path == Output && source {
		return truthOf(strings.EqualFold(name, "local"))
	}
	return truthOf(strings.EqualFold(name, "unicast"))
}
