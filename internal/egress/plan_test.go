package egress

import (
	"maps"
	"net/netip"
	"slices"
	"testing"
)

func TestEachNodeHasANumberOfItsOwnThatANewerNodeDoesNotTake(t *testing.T) {
	host := func(name, addr string) Host { return Host{name, []netip.Addr{netip.MustParseAddr(addr)}} }
	p := Plan{
		Cluster: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")},
		Nodes:   map[string][]netip.Prefix{"cidr": {netip.MustParsePrefix("10.244.8.0/24")}, "old": {netip.MustParsePrefix("172.16.0.0/24")}},
		Hosts: []Host{
			host("old", "10.0.0.7"), host("cidr", "10.0.0.1"), host("new", "10.0.64.7"), {Name: "unaddressed"},
			host("last", "2001:db8::3fff"), host("wrapped", "2001:db8::7fff"),
		},
	}
	if got, want := p.numbers(), map[string]int{"old": 7, "cidr": 8, "new": 9, "last": 16383, "wrapped": 0}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPodCIDRsWithTheSameIndexGiveDifferentNumbers(t *testing.T) {
	cidr := func(text string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(text)} }
	host := func(name, addr string) Host { return Host{name, []netip.Addr{netip.MustParseAddr(addr)}} }
	p := Plan{
		Cluster: slices.Concat(cidr("10.244.0.0/16"), cidr("10.250.0.0/16")),
		Nodes:   map[string][]netip.Prefix{"old": cidr("10.244.8.0/24"), "another range": cidr("10.250.8.0/24"), "another size": cidr("10.244.4.0/25")},
		Hosts:   []Host{host("old", "10.0.0.1"), host("another range", "10.0.0.2"), host("another size", "10.0.0.3")},
	}
	if got, want := p.numbers(), map[string]int{"old": 8, "another range": 2, "another size": 3}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
