package prefixmap

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestOverlappingAgreesWithALinearSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func() netip.Prefix {
		if r.IntN(2) == 0 {
			return netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, 0, byte(r.IntN(256)), 1}), 18+r.IntN(15))
		}
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(r.IntN(256)), 1}), 18+r.IntN(15))
	}
	for range 50 {
		var disjoint []netip.Prefix
		for range 40 {
			if p := draw().Masked(); !slices.ContainsFunc(disjoint, p.Overlaps) {
				disjoint = append(disjoint, p)
			}
		}
		m := New(disjoint, func(p netip.Prefix) netip.Prefix { return p })
		slices.SortFunc(disjoint, netip.Prefix.Compare)
		for range 100 {
			p := draw() // with host bits, as an address of the node has
			want := slices.DeleteFunc(slices.Clone(disjoint), func(other netip.Prefix) bool { return !other.Overlaps(p) })
			if got := m.Overlapping(p); !slices.Equal(got, want) {
				t.Fatalf("%s in %v: got %v, want %v", p, disjoint, got, want)
			}
		}
	}
}
