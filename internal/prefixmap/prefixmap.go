// Package prefixmap finds values by the prefixes that they cover, in logarithmic time.
package prefixmap

import (
	"net/netip"
	"slices"
)

// Map holds values whose prefixes do not overlap. The zero Map is empty.
type Map[T any] struct {
	sorted []T
	key    func(T) netip.Prefix
}

// New returns a Map of values, each under the prefix that key gives it.
func New[T any](values []T, key func(T) netip.Prefix) Map[T] {
	return Map[T]{slices.SortedFunc(slices.Values(values), func(a, b T) int { return key(a).Compare(key(b)) }), key}
}

// Overlapping returns the values whose prefixes overlap p, in the order of their addresses.
func (m Map[T]) Overlapping(p netip.Prefix) []T {
	first, _ := slices.BinarySearchFunc(m.sorted, p, func(value T, p netip.Prefix) int {
		if m.key(value).Overlaps(p) {
			return 0
		}
		return m.key(value).Addr().Compare(p.Addr())
	})
	end := first
	for end < len(m.sorted) && m.key(m.sorted[end]).Overlaps(p) {
		end++
	}
	return m.sorted[first:end]
}

// Find returns the value whose prefix contains addr.
func (m Map[T]) Find(addr netip.Addr) (value T, found bool) {
	if values := m.Overlapping(netip.PrefixFrom(addr, addr.BitLen())); len(values) > 0 {
		return values[0], true
	}
	return value, false
}
