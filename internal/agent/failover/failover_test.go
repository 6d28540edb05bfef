package failover

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
)

// states reads rows such as "UD ?U".
func states(text string) (all [][]ping.State) {
	for row := range strings.FieldsSeq(text) {
		var cells []ping.State
		for _, c := range row {
			cells = append(cells, map[rune]ping.State{'U': ping.Up, 'D': ping.Down}[c])
		}
		all = append(all, cells)
	}
	return all
}

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func TestBothSidesChooseTheSamePair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var pool []netip.Addr
		for _, i := range random.Perm(8) {
			pool = append(pool, netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}))
		}
		ours := table{gateways: pool[:1+random.IntN(4)], endpoints: pool[4 : 5+random.IntN(4)]}
		theirs := table{gateways: ours.endpoints, endpoints: ours.gateways, states: make([][]ping.State, len(ours.endpoints))}
		ours.states = make([][]ping.State, len(ours.gateways))
		for g := range ours.gateways {
			for e := range ours.endpoints {
				s := []ping.State{ping.Up, ping.Down}[random.IntN(2)]
				ours.states[g], theirs.states[e] = append(ours.states[g], s), append(theirs.states[e], s)
			}
		}
		// Whatever each side used before.
		a := chooser{current: pair{random.IntN(len(ours.gateways)), random.IntN(len(ours.endpoints))}}
		b := chooser{current: pair{random.IntN(len(theirs.gateways)), random.IntN(len(theirs.endpoints))}}
		for range holdDown/ping.Tick + 2 {
			a.step(ours)
			b.step(theirs)
		}
		if _, works := ours.best(ping.Up, -1); works && (ours.at(a.current) != ping.Up || a.current != pair{b.current.endpoint, b.current.gateway}) {
			t.Fatalf("%+v: we chose %v and they chose %v", ours, a.current, b.current)
		}
	}
}

func TestChooserLeavesADeadPairAtOnceAndAWorkingOneSlowly(t *testing.T) {
	c := chooser{}
	for _, step := range []struct {
		why, states string
		lasts       time.Duration
		want        pair
	}{
		{"a doubt moves nothing", "?U UU", time.Minute, pair{0, 0}},
		{"the gateway dies", "DD UU", ping.Tick, pair{1, 0}},
		{"it is back, but only just", "UU UU", holdDown / 2, pair{1, 0}},
		{"it wavers", "?? UU", ping.Tick, pair{1, 0}},
		{"so its time starts anew", "UU UU", holdDown * 3 / 4, pair{1, 0}},
		{"until it has lasted", "UU UU", holdDown / 2, pair{0, 0}},
		{"a pair that answers beats one in doubt", "D? ?U", ping.Tick, pair{1, 1}},
		{"nothing works", "DD DD", time.Minute, pair{1, 1}},
		{"a pair in doubt beats a dead one", "D? DD", ping.Tick, pair{0, 1}},
	} {
		for range step.lasts / ping.Tick {
			c.step(table{states: states(step.states), gateways: addrs("192.0.2.1", "192.0.2.2"), endpoints: addrs("203.0.113.1", "203.0.113.2")})
		}
		if c.current != step.want {
			t.Fatalf("%s: chose %v, want %v", step.why, c.current, step.want)
		}
	}
}

func TestTableFollowsWhatIsKnownOfGateways(t *testing.T) {
	const id = 7
	says := func(text string) linkReport {
		var r endpointStates
		for e, s := range states(text)[0] {
			r.set(e, s)
		}
		v, ok := decodeReport(linkReport{id: r, 8: {1, 2, 3}}.encode())
		if !ok {
			t.Fatal("a report does not decode")
		}
		return v
	}
	for _, c := range []struct {
		name        string
		first       gatewayState
		other, want string
	}{
		{"it tells", gatewayState{ping.Up, says("UD"), false}, "UU", "UD UU"},
		{"it is dead", gatewayState{ping.Down, says("UU"), false}, "UU", "DD UU"},
		{"it wavers", gatewayState{ping.Suspect, says("UD"), false}, "UU", "?D UU"},
		{"it was never heard", gatewayState{ping.Up, nil, true}, "UU", "?? UU"},
		{"it lacks the link", gatewayState{ping.Up, linkReport{}, false}, "UU", "DD UU"},
		{"its agent has stopped", gatewayState{ping.Up, says("UU"), true}, "UU", "UD UU"},
		{"and then its endpoint dies", gatewayState{ping.Up, says("UU"), true}, "DU", "DD DU"},
	} {
		if got := pairStates(id, []gatewayState{c.first, {ping.Up, says(c.other), false}}, 2); !reflect.DeepEqual(got, states(c.want)) {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestExchangeHeedsOnlyAnswersToItsOwnQuestions(t *testing.T) {
	ip := addrs("10.244.1.1", "10.244.2.1", "10.71.0.1")
	x := newExchange(9652, []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")})
	x.follow(ip[:1])
	x.tick(linkReport{})
	body := linkReport{1: {up: 1}}.encode()
	x.handle(ip[0], kindReply, token{}, body)
	x.handle(ip[0], kindReply, x.token, body[1:])
	x.handle(ip[1], kindReply, x.token, body)
	if v, _ := x.last(ip[0]); v != nil {
		t.Errorf("took %v from a wrong token, a cut message or another sender", v)
	}
	x.handle(ip[0], kindReply, x.token, body)
	if v, unanswered := x.last(ip[0]); v[1].up != 1 || unanswered != 0 {
		t.Errorf("a true answer left %v and %d open questions", v, unanswered)
	}
	x.handle(ip[1], kindRequest, token{}, nil)
	x.handle(ip[2], kindRequest, token{}, nil)
	if _, ours := x.subscribers[ip[1]]; !ours || len(x.subscribers) != 1 {
		t.Errorf("tells %v, want only the node of our cluster", x.subscribers)
	}
}
