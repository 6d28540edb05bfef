package remap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// randomNode is a valid config, and what has happened to the host since it was accepted.
type randomNode struct {
	*rand.Rand
	specs []peer.Spec
	host  []hostChange
}

// newRandomNode returns equal nodes, which share no memory, for equal seeds.
func newRandomNode(seed uint64) *randomNode {
	n := &randomNode{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range 1 + n.IntN(5) {
		n.specs = append(n.specs, n.randomPeer(i))
	}
	for range n.IntN(5) {
		if n.IntN(2) == 0 {
			n.host = append(n.host, n.changeOfNode())
		} else {
			n.host = append(n.host, n.changeOfPeer(n.IntN(len(n.specs))))
		}
	}
	return n
}

// forRandomNodes checks a property. The name of a failed subtest is the seed that repeats it.
func forRandomNodes(t *testing.T, check func(t *testing.T, seed uint64)) {
	for seed := uint64(0); seed < 500 && !t.Failed(); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, seed) })
	}
}

func oneOf[T any](n *randomNode, choices ...T) T { return choices[n.IntN(len(choices))] }

func shuffled[T any](n *randomNode, values []T) []T {
	values = slices.Clone(values)
	n.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values
}

// someOf returns at least one of the choices, in any order.
func someOf[T any](n *randomNode, choices ...T) []T {
	return shuffled(n, choices)[:1+n.IntN(len(choices))]
}

// randomPeer maps the ith peer to CIDRs of its own. Its remote CIDRs may be ours, another
// peer's, or the mapped CIDRs of the first peer.
func (n *randomNode) randomPeer(i int) peer.Spec {
	own := func(format string) string { return fmt.Sprintf(format, 100+i) }
	pairs := []string{
		oneOf(n, "10.42.0.0/16", "10.43.0.0/16", "10.100.0.0/16") + own("=10.%d.0.0/16"),
		own("172.20.%d.0/24"),
		oneOf(n, "fd00:42::/48", "fd00:43::/48") + own("=fd00:%d::/48"),
	}
	var p peer.Spec
	switch n.IntN(5) {
	case 0:
		p = vxlanPeer(oneOf(n, someOf(n, "192.0.2.2", "192.0.2.3", thisNode), someOf(n, "2001:db8::2", "2001:db8::3"))...)
		p.VXLAN.VNI += i
	case 1:
		p = wireGuardPeer(someOf(n, farKey, secondFarKey, ownKey)...)
		p.WireGuard.ListenPort += i
	case 2:
		p = vpnPeer()
	default:
		p.Route = &peer.RouteSpec{Via: oneOf(n, "192.168.9.1", "172.16.0.1"), SNAT: oneOf(n, "", "192.168.9.7", "172.16.0.99")}
		pairs = pairs[:2] // via is of one family
	}
	p.Name, p.Networks, p.MTU = own("peer%d"), networks(someOf(n, pairs...)...), oneOf(n, 0, 0, 1300)
	p.Expose = oneOf(n, nil, []string{}, []string{"10.42.5.0/24"})
	if n.IntN(2) == 0 {
		p.Gateways = someOf(n, thisNode, thisNode6, nodeB, nodeB6, nodeC, nodeOutOfReach)
	}
	return p
}

func (n *randomNode) changeOfNode() hostChange {
	return oneOf(n,
		vpnGone, deviceDown(tun0), deviceDown(docker0), deviceMTU(tun0, 1200), deviceMTU(eth0, 1300),
		loses("192.168.9.2"), loses("fd00:9::2"), loses(thisNode), loses(thisNode6),
		gains(eth0, "172.16.0.99/24"), gains(docker0, "10.96.0.1/12"),
		overlayReaches(nodeOutOfReach, "10.42.1.0"), overlayReaches(nodeB, "fd00:42:0:1::"),
		foreignRule(n.IntN(60), "0.0.0.0/0"),
	)
}

// changeOfPeer returns a change that concerns one network or the tunnel of the ith peer.
func (n *randomNode) changeOfPeer(i int) hostChange {
	spec := n.specs[i]
	network := oneOf(n, spec.Networks...)
	mapped := netip.MustParsePrefix(cmp.Or(network.Mapped, network.Remote))
	inside := netip.PrefixFrom(mapped.Addr().Next(), mapped.Bits()+n.IntN(5))
	changes := []hostChange{
		gains(oneOf(n, docker0, lo), inside.String()), kernelRefusesRoute(spec.Name, mapped.String()), foreignRule(1+n.IntN(60), mapped.String()),
	}
	if spec.Route == nil {
		changes = append(changes, kernelRefusesLink(spec.Name), underlayHasMTU(spec.Name, oneOf(n, 0, 1200, 9000)))
	}
	if spec.WireGuard != nil {
		changes = append(changes, keyUnreadable(spec.Name, oneOf(n, ownKey, [32]byte{})))
	}
	return oneOf(n, changes...)
}

func (n *randomNode) compile(t *testing.T) *State { return compileOn(t, n.host, n.specs...) }

func asJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCompileForgetsNothingAndExplainsWhatItCloses(t *testing.T) {
	forRandomNodes(t, func(t *testing.T, seed uint64) {
		n := newRandomNode(seed)
		s, peers := n.compile(t), settingsOf(t, n.specs...).Peers
		if len(s.Links) != len(peers) {
			t.Fatalf("%d links for %d peers", len(s.Links), len(peers))
		}
		for i, l := range s.Links {
			if l.Name != peers[i].Name || !slices.EqualFunc(l.Networks, peers[i].Networks, func(a Network, b peer.Network) bool { return a.Network == b }) {
				t.Errorf("link %s has %v, want peer %s with %v", l.Name, l.Networks, peers[i].Name, peers[i].Networks)
			}
			for _, network := range l.Networks {
				explains := func(f Fault) bool { return f.Peer == l.Name && (!f.Mapped.IsValid() || f.Mapped == network.Mapped) }
				if network.Closed && !slices.ContainsFunc(l.Faults, explains) {
					t.Errorf("%s is closed, and none of %q says why", network.Mapped, l.Faults)
				}
			}
		}
	})
}

func TestAMappedCIDRGoesToItsPeerOrIsUnreachable(t *testing.T) {
	forRandomNodes(t, func(t *testing.T, seed uint64) {
		s := newRandomNode(seed).compile(t)
		planned := s.routes()
		for _, l := range s.Links {
			for _, n := range l.Networks {
				for _, table := range []int{mainTable, s.mappedTable()} {
					if !slices.ContainsFunc(planned.unreachable, func(r rtnl.Route) bool { return r.Unreachable && r.Table == table && r.Dst == n.Mapped }) {
						t.Errorf("%s has no unreachable route in table %d", n.Mapped, table)
					}
				}
				routed := slices.ContainsFunc(planned.toPeers, func(r plannedRoute) bool { return r.Dst.Overlaps(n.Mapped) })
				if routed == n.Closed {
					t.Errorf("%s is closed: %t, and has a route to the peer: %t", n.Mapped, n.Closed, routed)
				}
				if got := ruleFor(s, "lo", n.Mapped.Addr().String()); got != "mapped" {
					t.Errorf("the node's packets of the family of %s meet the rule %s, want mapped", n.Mapped, got)
				}
			}
		}
		for _, r := range allRoutes(s) {
			if r.Table == mainTable && !r.Unreachable {
				t.Errorf("the main table has %v", r)
			}
		}
		for _, r := range s.rules() {
			if r.Priority < 0 || r.Priority > s.RulePriority {
				t.Errorf("rule %v is outside the priorities 0 to %d", r, s.RulePriority)
			}
		}
	})
}

func TestCompileIsPure(t *testing.T) {
	forRandomNodes(t, func(t *testing.T, seed uint64) {
		inputs := func() (Settings, Facts) {
			n := newRandomNode(seed)
			s := settingsOf(t, n.specs...)
			return s, factsOf(s, n.host...)
		}
		settings, facts := inputs()
		a, b := Compile(settings, facts), Compile(inputs())
		if !reflect.DeepEqual(a, b) || asJSON(t, a) != asJSON(t, b) {
			t.Errorf("equal inputs give two states:\n%s\n%s", asJSON(t, a), asJSON(t, b))
		}
		if !reflect.DeepEqual(a.tables(), b.tables()) {
			t.Error("equal states give two rulesets")
		}
		if !slices.Equal(allRoutes(a), allRoutes(b)) || !slices.Equal(a.rules(), b.rules()) || !slices.Equal(a.accepts(), b.accepts()) {
			t.Error("equal states give different routes, routing rules or firewall rules")
		}
		freshSettings, freshFacts := inputs()
		if !reflect.DeepEqual(settings, freshSettings) {
			t.Errorf("the settings have become\n%+v\nfrom\n%+v", settings, freshSettings)
		}
		if !reflect.DeepEqual(facts, freshFacts) {
			t.Errorf("the facts have become\n%+v\nfrom\n%+v", facts, freshFacts)
		}
	})
}

func TestAChangeToOnePeerLeavesTheOtherLinksAlone(t *testing.T) {
	forRandomNodes(t, func(t *testing.T, seed uint64) {
		n := newRandomNode(seed)
		before, changed := n.compile(t), n.IntN(len(n.specs))
		n.host = append(n.host, n.changeOfPeer(changed))
		for i, l := range n.compile(t).Links {
			if i != changed && !reflect.DeepEqual(l, before.Links[i]) {
				t.Errorf("a change to %s has made %s\n%s\nfrom\n%s", n.specs[changed].Name, l.Name, asJSON(t, l), asJSON(t, before.Links[i]))
			}
		}
	})
}

func TestAFailoverLeavesTheRulesetAlone(t *testing.T) {
	forRandomNodes(t, func(t *testing.T, seed uint64) {
		before, n := newRandomNode(seed).compile(t), newRandomNode(seed)
		for i, spec := range n.specs {
			n.specs[i].Gateways = shuffled(n, spec.Gateways)
			if spec.VXLAN != nil {
				spec.VXLAN.Endpoints = shuffled(n, spec.VXLAN.Endpoints)
			}
			if spec.WireGuard != nil {
				spec.WireGuard.Endpoints = shuffled(n, spec.WireGuard.Endpoints)
			}
		}
		after := n.compile(t)
		if !reflect.DeepEqual(before.tables(), after.tables()) || !slices.Equal(before.accepts(), after.accepts()) {
			t.Errorf("the ruleset or the firewall rules differ between\n%s\nand\n%s", asJSON(t, before.Specs), asJSON(t, after.Specs))
		}
	})
}
