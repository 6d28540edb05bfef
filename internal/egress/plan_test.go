package egress

import (
	"maps"
	"net/netip"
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
