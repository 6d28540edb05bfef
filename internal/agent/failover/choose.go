// Package failover chooses, for each peer, the pair of one of our gateways and
// one of its endpoints that traffic takes. It needs no API server.
//
// Each gateway probes each endpoint by its own link, and tells the other nodes
// what answers. Each node probes the gateways. So every node of both clusters
// comes to have the same table of pairs, and one rule picks the same pair from
// it, whichever side reads it.
//
// While a gateway is cordoned the gateways of both clusters choose together, by notes
// in their probes, and lead the other nodes by what they report: see stage.
package failover

import (
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
)

// holdDown is how long a preferred pair must have worked before traffic leaves
// a working one for it.
const holdDown = 3 * time.Second

// unconfirmedHoldDown takes the place of holdDown for leaving a gateway that is not
// confirmed. It gives the agent of a new gateway the time to make its first report.
const unconfirmedHoldDown = 2 * holdDown

// pair is a gateway and an endpoint, as indexes into a table.
type pair struct{ gateway, endpoint int }

// table holds the state of each pair, by gateway and then by endpoint.
type table struct {
	states              [][]ping.State
	gateways, endpoints []netip.Addr // as the other side dials them
	// unconfirmed says that nothing shows that the current gateway holds the link. It
	// may answer ping for ever, and never have run an agent.
	unconfirmed bool
}

func (t table) at(p pair) ping.State { return t.states[p.gateway][p.endpoint] }

// before orders pairs alike on both sides, although one side's gateways are the
// other's endpoints.
func (t table) before(a, b pair) bool {
	if x, y := a.gateway+a.endpoint, b.gateway+b.endpoint; x != y {
		return x < y
	}
	lowest := func(p pair) netip.Addr {
		return slices.MinFunc([]netip.Addr{t.gateways[p.gateway], t.endpoints[p.endpoint]}, netip.Addr.Compare)
	}
	return lowest(a).Less(lowest(b))
}

// best returns the first pair in a state, among those of one gateway or, if only
// is negative, of all.
func (t table) best(state ping.State, only int) (pair, bool) { return t.first(state, only, t.before) }

// first is best for another order.
func (t table) first(state ping.State, only int, before func(a, b pair) bool) (best pair, found bool) {
	for g, row := range t.states {
		for e, s := range row {
			if p := (pair{g, e}); s == state && (only < 0 || g == only) && (!found || before(p, best)) {
				best, found = p, true
			}
		}
	}
	return best, found
}

// chooser remembers the pair in use.
type chooser struct {
	current, better pair
	betterFor       time.Duration // for how long better has been the best
}

// step is called once a tick. It leaves a dead pair at once, and one that is not
// known to be dead only for a working pair that has been better for a while. Any
// working pair is better than one on an unconfirmed gateway.
func (c *chooser) step(t table) {
	best, found := t.best(ping.Up, -1)
	preferred := found && t.before(best, c.current)
	switch {
	case t.at(c.current) == ping.Down:
		if !found {
			best, found = t.best(ping.Unknown, -1)
		}
		c.betterFor = 0
		if found {
			c.current = best
		}
	case !found, !preferred && !t.unconfirmed:
		c.betterFor = 0
	case best != c.better:
		c.better, c.betterFor = best, 0
	default:
		c.betterFor += ping.Tick
		if preferred && c.betterFor >= holdDown || c.betterFor >= unconfirmedHoldDown {
			c.current, c.betterFor = best, 0
		}
	}
}

// endpointFor returns the endpoint for a gateway's own link. A standby needs a working
// one too, since other nodes may fail over to it before it has noticed the failure.
func (c *chooser) endpointFor(t table, gateway int) int {
	if gateway != c.current.gateway && t.at(pair{gateway, c.current.endpoint}) == ping.Down {
		if p, found := t.best(ping.Up, gateway); found {
			return p.endpoint
		}
	}
	return c.current.endpoint
}
