package mesh

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func node(name, text string) Node {
	n := Node{Name: name}
	for field := range strings.FieldsSeq(text) {
		if cidr, err := netip.ParsePrefix(field); err == nil {
			n.PodCIDRs = append(n.PodCIDRs, cidr)
		} else {
			n.Addrs = append(n.Addrs, netip.MustParseAddr(field))
		}
	}
	return n
}

func TestRouteToEachPodCIDR(t *testing.T) {
	for _, c := range []struct {
		name       string
		mode       Mode
		node, want string
	}{
		{"shared subnet", Auto, "192.0.2.2 2001:db8::2 10.244.2.0/24 fd00:0:0:2::/64", "eth0>192.0.2.2 eth0>2001:db8::2"},
		{"other subnet", Auto, "198.51.100.2 2001:db8:1::2 10.244.2.0/24 fd00:0:0:2::/64", "cwnodes>198.51.100.2 cwnodes>198.51.100.2"},
		{"IPv6 pods on an IPv4 machine", Auto, "192.0.2.2 10.244.2.0/24 fd00:0:0:2::/64", "eth0>192.0.2.2 cwnodes>192.0.2.2"},
		{"always", Always, "192.0.2.2 10.244.2.0/24", "cwnodes>192.0.2.2"},
		{"never", Never, "198.51.100.2 10.244.2.0/24", ""},
		{"no address yet", Auto, "10.244.2.0/24", ""},
		{"outside the cluster", Auto, "192.0.2.2 203.0.113.0/24", ""},
		{"over our own pods", Auto, "192.0.2.2 10.244.1.128/25", ""},
		{"our own address", Auto, "192.0.2.1 10.244.2.0/24", ""},
	} {
		p := planner{
			Config:  Config{Mode: c.mode, Cluster: node("", "10.244.0.0/16 fd00::/56").PodCIDRs},
			self:    node("self", "192.0.2.1 2001:db8::1 10.244.1.0/24 fd00:0:0:1::/64"),
			subnets: []subnet{{netip.MustParsePrefix("192.0.2.0/24"), "eth0"}, {netip.MustParsePrefix("2001:db8::/64"), "eth0"}},
		}
		var got []string
		for _, r := range p.planRoutes(node("other", c.node)) {
			got = append(got, fmt.Sprint(r.Dev, ">", r.Host))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
