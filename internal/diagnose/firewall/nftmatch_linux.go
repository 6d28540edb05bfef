package firewall

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
)

// selector returns the left side of a match as nft writes it, such as "udp dport".
func selector(left any) string {
	switch kind, body := only(left); kind {
	case "payload":
		return fmt.Sprint(field(body, "protocol"), " ", field(body, "field"))
	case "meta", "ct":
		return fmt.Sprint(kind, " ", field(body, "key"))
	case "fib":
		return fmt.Sprint("fib ", field(body, "flags"), " ", field(body, "result"))
	}
	return ""
}

// lacksHeader reports whether a match reads a header that the packet does not have.
// Such a match fails even if it is negated.
func (w *walk) lacksHeader(left any) bool {
	if parts, ok := field(left, "concat").([]any); ok {
		return slices.ContainsFunc(parts, w.lacksHeader)
	}
	switch protocol := field(field(left, "payload"), "protocol"); protocol {
	case "ip", "ip6":
		return (protocol == "ip6") != w.Dst.Addr().Is6()
	case "tcp", "udp", "icmp", "icmpv6", "igmp", "sctp", "dccp", "udplite", "esp", "ah":
		return w.isProtocol(fmt.Sprint(protocol)) == never
	}
	return false
}

// equals matches the left side against one value.
func (w *walk) equals(left, value any) truth {
	if inner := field(value, "elem"); inner != nil { // an element with a comment or a timeout
		value = field(inner, "val")
	}
	parts, _ := field(left, "concat").([]any)
	if values, _ := field(value, "concat").([]any); len(parts) > 0 && len(values) == len(parts) {
		t := always
		for i := range parts {
			t = min(t, w.equals(parts[i], values[i]))
		}
		return t
	}
	mask := float64(math.MaxUint32)
	if operands, _ := field(left, "&").([]any); len(operands) == 2 && selector(operands[0]) == "meta mark" {
		if number, ok := operands[1].(float64); ok {
			left, mask = operands[0], number
		}
	}
	switch name := selector(left); name {
	case "ip saddr", "ip6 saddr":
		return inAddresses(w.Src, value)
	case "ip daddr", "ip6 daddr":
		return inAddresses(w.Dst, value)
	case "tcp dport", "udp dport", "th dport":
		if first, last, ok := bounds[float64](value); ok {
			return w.inPorts(uint64(first), uint64(last))
		}
	case "tcp sport", "udp sport", "th sport":
		if first, last, ok := bounds[float64](value); ok {
			return w.inSourcePorts(uint64(first), uint64(last))
		}
	case "meta mark":
		if mark, ok := value.(float64); ok {
			return w.hasMark(uint64(mark), uint64(mask))
		}
	default:
		if text, ok := value.(string); ok {
			return w.equalsText(name, text)
		}
	}
	return maybe
}

func (w *walk) equalsText(selector, text string) truth {
	switch selector {
	case "meta iifname", "meta iif":
		return isDevice(w.In, text)
	case "meta oifname", "meta oif":
		return isDevice(w.Out, text)
	case "meta l4proto", "ip protocol", "ip6 nexthdr":
		return w.isProtocol(text)
	case "icmp type", "icmpv6 type":
		return w.isICMPType(text)
	case "meta nfproto":
		return truthOf((text == "ipv6") == w.Dst.Addr().Is6())
	case "meta pkttype":
		return truthOf(text == "host" || text == "unicast")
	case "ct state":
		return w.hasState(text)
	case "ct status":
		if text == "dnat" || text == "snat" {
			return never
		}
	case "fib [saddr] type", "fib [daddr] type":
		return w.hasAddressType(selector == "fib [saddr] type", text)
	}
	return maybe
}

// bounds returns the ends of a range, or a single value twice.
func bounds[T any](value any) (first, last T, ok bool) {
	ends, _ := field(value, "range").([]any)
	if len(ends) != 2 {
		ends = []any{value, value}
	}
	first, firstOK := ends[0].(T)
	last, lastOK := ends[1].(T)
	return first, last, firstOK && lastOK
}

// inAddresses takes an address, a prefix or a range.
func inAddresses(addrs netip.Prefix, value any) truth {
	if cidr := field(value, "prefix"); cidr != nil {
		return inCIDR(addrs, fmt.Sprint(field(cidr, "addr"), "/", field(cidr, "len")))
	}
	first, last, _ := bounds[string](value)
	return inRange(addrs, first+"-"+last)
}
