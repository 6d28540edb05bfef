package random_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/peer"
)

// prepareHost makes what host changes and damage use: a bridge, and a routing
// table that sends all but the node's own subnets to the router. The bridge gets an
// MTU of its own, so that it does not follow its ports'.
const prepareHost = `
	echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter
	ip link add docker0 type bridge; ip link set docker0 mtu 1501
	echo 0 > /proc/sys/net/ipv6/conf/docker0/accept_dad; ip link set docker0 up
	ip route add default via 192.0.2.254 table 7; ip -6 route add default via 2001:db8::fe table 7
	for own in 192.0.2.0/24 203.0.113.0/24 10.127.66.0/24; do ip route add throw $own table 7; done
	for own in 2001:db8::/64 2001:db8:7::/64 fd00:127:0:66::/64; do ip -6 route add throw $own table 7; done`

// A hostChange is something that another program does to the node, and later undoes.
type hostChange struct {
	// aspect names what is changed. Only one change of an aspect is in force at a time.
	aspect   string
	do, undo string
	// closes says which networks must stop. It is nil if all must go on.
	closes func(*link, network) bool
	// bypasses holds the guards that the change gets around while it is in force,
	// and outruns those that it gets around until the next repair.
	bypasses, outruns guards
}

var hostChanges = slices.Concat(subnetChanges(), bgpChanges(), []*hostChange{
	{
		aspect: "VPN", do: `ip link set vpn0 down`, undo: `ip link set vpn0 up; ip address replace 2001:db8:7::1/64 dev vpn0 nodad`,
		closes: func(l *link, _ network) bool { return l.kind == peer.Route },
	},
	{
		aspect: "VPN", do: `ip address delete 203.0.113.1/24 dev vpn0`, undo: `ip address add 203.0.113.1/24 dev vpn0`,
		closes: func(l *link, _ network) bool { return l.kind == peer.Route && l.ipv4 },
	},
	{
		aspect: "MTU", do: `ip link set eth0 mtu 1300`, undo: `ip link set eth0 mtu 1500`,
		closes: func(l *link, n network) bool { return l.isTunnel() && n.mapped.Addr().Is6() },
	},
	{aspect: "MTU", do: `ip link set eth0 mtu 1400`, undo: `ip link set eth0 mtu 1500`},
	ruleChange("priority 1536 from "+clientAddrs[0], "priority 1536 from "+clientAddrs[1], 0),
	ruleChange("priority 5270", "priority 5270", 0),
	ruleChange("priority 20", "priority 20", ownTable),
})

// subnetChanges give the node a subnet inside a block, beside the block's target.
func subnetChanges() (changes []*hostChange) {
	for _, address := range []string{"10.40.5.1/24", "10.41.5.1/24", "fd00:40:0:5::1/64"} {
		subnet := netip.MustParsePrefix(address)
		changes = append(changes, &hostChange{
			aspect: "subnet", do: "ip address add dev docker0 " + address, undo: "ip address flush dev docker0 scope global",
			closes: func(_ *link, n network) bool { return n.mapped.Overlaps(subnet) },
		})
	}
	return changes
}

func bgpChanges() (changes []*hostChange) {
	for _, block := range []netip.Prefix{blocks[0], blocks[2], blocks[6]} {
		route := fmt.Sprintf("%s via %s proto bgp metric 20", block, byFamily{"192.0.2.254", "2001:db8::fe"}.like(block.Addr()))
		changes = append(changes, &hostChange{aspect: "BGP", do: "ip route add " + route, undo: "ip route delete " + route, bypasses: mainTable})
	}
	return changes
}

func ruleChange(rule4, rule6 string, outruns guards) *hostChange {
	script := func(verb string) string {
		return fmt.Sprintf("ip -4 rule %s %s lookup 7; ip -6 rule %[1]s %[3]s lookup 7", verb, rule4, rule6)
	}
	return &hostChange{aspect: "rule", do: script("add"), undo: script("delete"), bypasses: mainTable, outruns: outruns}
}

// A hostState holds the changes in force, by aspect.
type hostState map[string]*hostChange

func (h hostState) changes() (changes []*hostChange) {
	for _, aspect := range slices.Sorted(maps.Keys(h)) {
		changes = append(changes, h[aspect])
	}
	return changes
}

func (h hostState) closes(l *link, n network) bool {
	return slices.ContainsFunc(h.changes(), func(c *hostChange) bool { return c.closes != nil && c.closes(l, n) })
}

func (h hostState) closesPartOf(c config) bool {
	return slices.ContainsFunc(c, func(p peerConfig) bool {
		return slices.ContainsFunc(p.networks, func(n network) bool { return h.closes(p.link, n) })
	})
}

func (h hostState) bypasses() (bypassed guards) {
	for _, change := range h {
		bypassed |= change.bypasses
	}
	return bypassed
}
