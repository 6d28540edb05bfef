package remap_test

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/pkg/peer"
)

// otherTable fills table 7 as a VPN client or a cloud's CNI would: all but the
// node's own subnets goes to the router.
const otherTable = `
	ip route add default via 192.0.2.254 table 7; ip -6 route add default via 2001:db8::fe table 7
	for own in 192.0.2.0/24 203.0.113.0/30 10.127.66.0/24; do ip route add throw $own table 7; done
	for own in 2001:db8::/64 fd00:127:0:4a01::/64; do ip -6 route add throw $own table 7; done
	both() { ip -4 "$@"; ip -6 "$@"; }
`

func TestMappedTrafficKeepsItsLinkUnderOtherProgramsRouting(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		// takesOver is set if the rule comes before ours until the next ADD or apply.
		takesOver bool
	}{
		"a table for the pod": {script: `ip rule add priority 1536 from $1 lookup 7; ip -6 rule add priority 1536 from $2 lookup 7`},
		"a full-tunnel VPN":   {script: `both rule add priority 5270 lookup 7`},
		"BGP routes for the same prefixes": {script: `for cidr in 10.71.0.0/18 10.73.0.35/32; do ip route add $cidr via 192.0.2.254 proto bgp metric 20; done
			ip -6 route add fd00:71:0:1000::/53 via 2001:db8::fe proto bgp metric 20`},
		"BGP routes for longer prefixes": {script: `ip route add 10.71.8.0/24 via 192.0.2.254 proto bgp
			ip -6 route add fd00:71:0:1702::/64 via 2001:db8::fe proto bgp`},
		// A rule with no priority goes before all others but the local table's.
		"wg-quick":                   {`both rule add not fwmark 51820 lookup 7; both rule add lookup main suppress_prefixlength 0`, true},
		"an early table for the pod": {`ip rule add priority 9 from $1 lookup 7; ip -6 rule add priority 9 from $2 lookup 7`, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.partner([]string{"203.0.113.1/30"}, []string{"203.0.113.2/30"})
			p.harden()
			p.start()
			p.a.apply(p.toB, routePeer("partner", peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, clientAddr+"/32", dbMapped+"/32"))
			uplink := p.router.Capture("eth0")
			expectTraffic := func() {
				t.Helper()
				p.talks()
				p.a.Expect("tcp", web(serverMapped), "server", "10.71.2.1")
				p.client.Expect("tcp", web(dbMapped), "db", "203.0.113.1")
			}

			p.a.Sh(otherTable+c.script, clientAddr, clientAddr6)
			if c.takesOver {
				_ = p.client.ExpectNoAnswer("udp", port(serverMapped, 9))
			} else {
				expectTraffic()
			}
			p.a.addAndCheck("later", p.client)
			expectTraffic()
			expectNoLeak(t, uplink)
			p.a.expectNoFault()
			out, _ := p.a.tryApply()
			mustContain(t, "the next apply", out, "nothing to change")
		})
	}
}

func TestAWorkersPodWithATableOfItsOwnReachesThePeer(t *testing.T) {
	eachClusterNetwork(t, func(t *testing.T, g *gateways) {
		g.worker.Sh(`ip route add default via 172.16.0.254 table 7; ip rule add priority 1536 from $1 lookup 7`, clientAddr)
		carries(t, g.client.Host, g.server, serverMapped, clientMapped)
		carries(t, g.server.Host, g.client, clientMapped, serverMapped)
	})
}

func TestTheMainTableRefusesMappedTrafficWithoutOurRuleAndRuleset(t *testing.T) {
	p := newPair(t).start()
	for route := range strings.Lines(p.a.Sh(`ip -4 route show proto 202; ip -6 route show proto 202`)) {
		if !strings.HasPrefix(route, "unreachable ") {
			t.Errorf("the main table has the route %s", route)
		}
	}
	p.a.Sh(`nft flush ruleset; ip -4 rule delete priority 50; ip -6 rule delete priority 50`)
	uplink := p.router.Capture("eth0")
	_ = p.client.ExpectNoAnswer("udp", web(serverMapped))
	_ = p.client.ExpectNoAnswer("udp", web(serverMapped6))
	expectNoLeak(t, uplink)
	p.a.apply(p.toB)
	p.talks()
}
