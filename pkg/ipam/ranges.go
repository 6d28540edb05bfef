package ipam

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

type rawRange struct {
	Subnet     string `json:"subnet"`
	RangeStart string `json:"rangeStart"`
	RangeEnd   string `json:"rangeEnd"`
	Gateway    string `json:"gateway"`
}

// addrRange is a stretch of a subnet. It may include the gateway.
type addrRange struct {
	Subnet
	span netipx.IPRange
	key  string // where the configuration has it
}

// rangeSet is ranges of one family, of which an attachment gets one address.
type rangeSet []addrRange

func parseSet(key string, raw []rawRange) (rangeSet, error) {
	if len(raw) == 0 {
		return nil, cnierr.Config(`%s is empty: remove it, or add a range such as {"subnet": "10.127.65.0/24"}`, key)
	}
	var set rangeSet
	for i := range raw {
		r, err := parseRange(fmt.Sprintf("%s[%d]", key, i), raw[i])
		if err != nil {
			return nil, err
		}
		set = append(set, r)
		if r.Prefix.Addr().Is4() != set.is4() {
			return nil, cnierr.Config("%s mixes families (%s and %s): give each family a list of its own", key, set[0].Prefix, r.Prefix)
		}
	}
	return set, nil
}

func parseRange(key string, raw rawRange) (addrRange, error) {
	subnet, err := prefix.Parse(raw.Subnet)
	if err != nil {
		return addrRange{}, cnierr.Config("%s.subnet: %w", key, err)
	}
	first, last, gateway := subnet.Addr(), netipx.PrefixLastIP(subnet), netip.Addr{}
	// One or two addresses leave no room for a network, broadcast or gateway address.
	tiny := first.BitLen()-subnet.Bits() < 2
	if !tiny {
		first = first.Next()
		gateway = first
		if last.Is4() {
			last = last.Prev()
		}
	}
	for _, field := range []struct {
		name, value string
		addr        *netip.Addr
		anywhere    bool
	}{
		{"rangeStart", raw.RangeStart, &first, false},
		{"rangeEnd", raw.RangeEnd, &last, false},
		{"gateway", raw.Gateway, &gateway, tiny},
	} {
		if field.value == "" {
			continue
		}
		addr, err := prefix.ParseAddr(field.value)
		if err != nil {
			return addrRange{}, cnierr.Config("%s.%s: %w", key, field.name, err)
		}
		if addr.Is4() != subnet.Addr().Is4() || !field.anywhere && !subnet.Contains(addr) {
			return addrRange{}, cnierr.Config("%s.%s: %s is outside the subnet: write an address in %s", key, field.name, addr, subnet)
		}
		*field.addr = addr
	}
	if last.Less(first) {
		return addrRange{}, cnierr.Config("%s: rangeStart %s comes after rangeEnd %s: put the lower address first", key, first, last)
	}
	return addrRange{Subnet{subnet, gateway, raw.RangeStart == "" && raw.RangeEnd == ""}, netipx.IPRangeFrom(first, last), key}, nil
}

func (s rangeSet) is4() bool { return s[0].Prefix.Addr().Is4() }

func (s rangeSet) rangeOf(addr netip.Addr) (addrRange, bool) {
	for _, r := range s {
		if r.span.Contains(addr) {
			return r, true
		}
	}
	return addrRange{}, false
}

func (s rangeSet) contains(addr netip.Addr) bool {
	_, ok := s.rangeOf(addr)
	return ok
}

func (s rangeSet) String() string {
	var parts []string
	for _, r := range s {
		parts = append(parts, fmt.Sprintf("%s (%s)", r.Prefix, r.span))
	}
	return strings.Join(parts, ", ")
}

// usable returns the stretches that can be given out, in the order of the set.
func (s rangeSet) usable(exclude *netipx.IPSet) []netipx.IPRange {
	var spans []netipx.IPRange
	for _, r := range s {
		spans = append(spans, r.usable(r.span, exclude)...)
	}
	return spans
}

func (r addrRange) usable(part netipx.IPRange, exclude *netipx.IPSet) []netipx.IPRange {
	if !part.IsValid() {
		return nil
	}
	var b netipx.IPSetBuilder
	b.AddRange(part)
	b.RemoveSet(exclude)
	if r.Gateway.IsValid() {
		b.Remove(r.Gateway)
	}
	set, _ := b.IPSet() // fails only for invalid input
	return set.Ranges()
}

// after yields each usable address once, from the one that follows cursor round
// to cursor itself. A cursor outside the set means from the beginning.
func (s rangeSet) after(cursor netip.Addr, exclude *netipx.IPSet) iter.Seq[netip.Addr] {
	var spans []netipx.IPRange
	if i := slices.IndexFunc(s, func(r addrRange) bool { return r.span.Contains(cursor) }); i < 0 {
		spans = s.usable(exclude)
	} else {
		r := s[i]
		spans = slices.Concat(
			r.usable(netipx.IPRangeFrom(cursor.Next(), r.span.To()), exclude),
			s[i+1:].usable(exclude),
			s[:i].usable(exclude),
			r.usable(netipx.IPRangeFrom(r.span.From(), cursor), exclude))
	}
	return func(yield func(netip.Addr) bool) {
		for _, span := range spans {
			for addr := span.From(); span.Contains(addr); addr = addr.Next() {
				if !yield(addr) {
					return
				}
			}
		}
	}
}
