package podprobe

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/pkg/peer"
)

func cidrs(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// fitting returns a side with two gateways in the subnet own, whose Peer lists those in other.
func fitting(own, other string) *Side {
	local := cidrs("10.244.0.0/16", "10.96.0.0/16")
	mapped := cidrs("10.71.0.0/16", "10.72.0.0/16")
	s := &Side{CIDRs: local, Expose: local, Networks: []peer.Network{{Remote: local[0], Mapped: mapped[0]}, {Remote: local[1], Mapped: mapped[1]}}}
	for i := 1; i <= 2; i++ {
		s.Holders = append(s.Holders, Holder{fmt.Sprint("gw-", i), []netip.Addr{netip.MustParseAddr(fmt.Sprint(own, i))}, cidrs(fmt.Sprintf("10.244.%d.1/32", i))})
		s.Endpoints = append(s.Endpoints, Endpoint{Address: netip.MustParseAddr(fmt.Sprint(other, i)), Probe: netip.MustParseAddr(fmt.Sprintf("10.244.%d.1", i))})
	}
	return s
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(ours, theirs *Side)
		want   string // each mismatch's state and reason
		says   string
	}{
		{"sides that fit", func(_, _ *Side) {}, "", ""},
		{"a remote that is wider", func(ours, _ *Side) { ours.Networks[1].Remote = cidrs("10.96.0.0/12")[0] }, "", ""},
		{"a remote that is too narrow", func(_, theirs *Side) {
			theirs.CIDRs = cidrs("10.244.0.0/16", "10.96.0.0/12")
			theirs.Expose = theirs.CIDRs
		}, "degraded WrongRemote", "all of 10.96.0.0/12"},
		{"a narrow remote for a narrow expose", func(_, theirs *Side) { theirs.CIDRs = cidrs("10.244.0.0/16", "10.96.0.0/12") }, "", ""},
		{"our wrong remote", func(ours, _ *Side) { ours.Networks[1].Remote = cidrs("10.97.0.0/16")[0] }, "broken WrongRemote", "nothing answers in 10.72.0.0/16"},
		{"their wrong remote", func(_, theirs *Side) { theirs.Networks[1].Remote = cidrs("10.97.0.0/16")[0] }, "degraded WrongRemote", "in the peer's cluster"},
		{"a host behind the peer that it exposes", func(ours, theirs *Side) {
			theirs.Expose = cidrs("172.16.5.0/24")
			ours.Networks = append(ours.Networks, peer.Network{Remote: theirs.Expose[0], Mapped: theirs.Expose[0]})
		}, "", ""},
		{"nothing exposed", func(_, theirs *Side) { theirs.Expose = nil }, "", ""},
		{"they expose a mapped CIDR", func(_, theirs *Side) { theirs.Expose = cidrs("10.71.3.0/24") }, "broken ExposeOutside", "maps 10.244.3.0/24"},
		{"one of their entries is wrong", func(_, theirs *Side) { theirs.Expose = cidrs("10.244.0.0/16", "10.1.0.0/24") }, "degraded ExposeOutside", "10.1.0.0/24"},
		{"we expose a mapped CIDR", func(ours, _ *Side) { ours.Expose = cidrs("10.71.0.0/16") }, "degraded ExposeOutside", "kubectl edit peer west"},
		{"their chart is wrong", func(_, theirs *Side) { theirs.CIDRs, theirs.Expose, theirs.Fault = theirs.CIDRs[:1], nil, "WrongCIDRs" }, "degraded FarSideFault", "WrongCIDRs"},
		{"an unlisted node", func(ours, _ *Side) { ours.Endpoints = ours.Endpoints[:1] }, "degraded EndpointMissing", "gw-2"},
		{"a gateway that is down", func(ours, _ *Side) { ours.Endpoints[1].Down = true }, "", ""},
		{"a deleted gateway", func(ours, theirs *Side) { ours.Endpoints[1].Down, theirs.Holders = true, theirs.Holders[:1] }, "degraded EndpointDeleted", "203.0.113.2"},
		{"our deleted gateway", func(ours, theirs *Side) { theirs.Endpoints[0].Down, ours.Holders = true, ours.Holders[1:] }, "degraded EndpointDeleted", "192.0.2.1"},
		{"gateways behind NAT whose probe addresses are not known", func(_, theirs *Side) {
			for i := range theirs.Holders {
				theirs.Holders[i].Addresses, theirs.Holders[i].Pods = nil, nil
			}
		}, "", ""},
		{"a side that has not read its cluster", func(ours, theirs *Side) { ours.Endpoints[1].Down, theirs.Holders = true, nil }, "", ""},
	} {
		ours, theirs := fitting("192.0.2.", "203.0.113."), fitting("203.0.113.", "192.0.2.")
		c.change(ours, theirs)
		var got []string
		var text string
		for _, m := range Compare("west", ours, theirs).Mismatches {
			got, text = append(got, fmt.Sprint(m.State, " ", m.Reason)), text+m.String()
		}
		if strings.Join(got, ", ") != c.want || !strings.Contains(text, c.says) {
			t.Errorf("%s: got %q, want %q with %q: %s", c.name, got, c.want, c.says, text)
		}
	}
}
