package failover

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
)

// worker stands for any node of a simSide that is not one of its two gateways.
const worker = 2

// simSide is a model of one cluster. Its nodes put choices in force, and hear of each other,
// after random delays.
type simSide struct {
	plan
	far       *simSide
	handovers [2]handover
	chooser   chooser     // the worker's
	kernel    [3]pair     // each node's choice in force
	told      [2]handover // what each gateway has in force, and the others have heard
}

func newSimulation(keyed bool) (ours, theirs *simSide) {
	a, b := addrs("192.0.2.1", "192.0.2.2"), addrs("203.0.113.1", "203.0.113.2")
	ours = &simSide{plan: plan{table: table{states: states("UU UU"), gateways: a, endpoints: b}, keyed: keyed}}
	theirs = &simSide{plan: plan{table: table{states: states("UU UU"), gateways: b, endpoints: a}, keyed: keyed}, far: ours}
	ours.far = theirs
	return ours, theirs
}

func (s *simSide) cordon(c sides) { s.cordoned, s.far.cordoned = c, sides{c.endpoints, c.gateways} }

func (s *simSide) reached(goal progress) bool {
	return s.told[0].reached(goal) && s.told[1].reached(goal)
}

// step is one node's tick.
func (s *simSide) step(node int, slow func() bool) {
	if node == worker {
		shown := table{states: states("UU UU"), gateways: s.gateways, endpoints: s.endpoints}
		for g, row := range shown.states {
			for e := range row {
				if s.told[g].hides(s.table, pair{g, e}) {
					row[e] = ping.Down
				}
			}
		}
		s.chooser.step(shown)
		if !slow() {
			s.kernel[worker] = s.chooser.current
		}
		return
	}
	h := &s.handovers[node]
	h.step(s.plan, s.reached(h.progress), s.far.reached(progress{pair{h.to.endpoint, h.to.gateway}, h.stage}))
	if slow() {
		return
	}
	s.kernel[node] = h.choiceOf(node)
	if !slow() {
		s.told[node] = *h
	}
}

// delivers reports whether a packet gets from a pod on one of s's nodes to one on a far node.
func (s *simSide) delivers(from, to int) bool {
	exit := s.kernel[from].gateway
	entry := s.kernel[exit].endpoint
	if s.keyed && s.far.kernel[entry].endpoint != exit {
		return false // WireGuard refuses the source
	}
	active := to != worker && s.far.kernel[to].gateway == to
	return !active || entry == to // or strict rp_filter does
}

// run lets some time pass, and returns for how long each flow, named "FROM>TO", has lost packets.
func (s *simSide) run(d time.Duration, random *rand.Rand) map[string]time.Duration {
	lost, slow := map[string]time.Duration{}, func() bool { return random.IntN(3) == 0 }
	for range d / ping.Tick {
		for _, i := range random.Perm(6) {
			[]*simSide{s, s.far}[i/3].step(i%3, slow)
			for from := range 3 {
				for to := range 3 {
					if !s.delivers(from, to) || !s.far.delivers(to, from) {
						lost[fmt.Sprint(from, ">", to)] += ping.Tick / 6
					}
				}
			}
		}
	}
	return lost
}

func TestHandoversLoseOnlyWhatTheyMust(t *testing.T) {
	type move struct {
		cordoned sides
		want     pair
		abrupt   bool
	}
	const first, second, both mask = 1, 2, 3
	for keyed, moves := range map[bool][]move{
		false: {
			{cordoned: sides{second, 0}, want: pair{0, 0}},
			{cordoned: sides{first, 0}, want: pair{1, 0}},
			{cordoned: sides{0, first}, want: pair{0, 1}},
			{cordoned: sides{both, 0}, want: pair{0, 0}},
			{cordoned: sides{first, first}, want: pair{1, 1}},
			{want: pair{0, 0}},
		},
		true: {
			{cordoned: sides{second, 0}, want: pair{0, 0}},
			{cordoned: sides{first, 0}, want: pair{1, 1}},
			{cordoned: sides{0, first}, want: pair{1, 1}},
			{cordoned: sides{0, second}, want: pair{0, 0}},
			{cordoned: sides{first, both}, want: pair{1, 1}},
			{want: pair{0, 0}},
			{cordoned: sides{first, second}, want: pair{1, 0}, abrupt: true},
			{want: pair{0, 0}, abrupt: true},
		},
	} {
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			s, far := newSimulation(keyed)
			for _, m := range moves {
				s.cordon(m.cordoned)
				lost := s.run(40*time.Second, random)
				if keyed { // between pods on gateways that change their roles together
					delete(lost, "0>0")
					delete(lost, "1>1")
				}
				for _, d := range lost {
					if !m.abrupt || d >= holdDown { // which a node has then waited for
						t.Fatalf("WireGuard %t, seed %d, %+v: lost %v", keyed, seed, m, lost)
					}
				}
				theirs := pair{m.want.endpoint, m.want.gateway}
				if s.kernel != [3]pair{m.want, m.want, m.want} || far.kernel != [3]pair{theirs, theirs, theirs} {
					t.Fatalf("WireGuard %t, seed %d, %+v: our nodes use %v and theirs %v", keyed, seed, m, s.kernel, far.kernel)
				}
			}
		}
	}
}

func TestBothSidesAgreeHoweverCordonsComeAndGo(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, _ := newSimulation(seed%2 == 0)
		for range 10 {
			s.cordon(sides{mask(random.IntN(4)), mask(random.IntN(4))})
			s.run(time.Duration(random.IntN(60))*ping.Tick, random)
		}
		s.run(time.Minute, random)
		want, _ := s.wanted(ping.Up, pair{})
		if lost := s.run(time.Second, random); len(lost) > 0 || s.kernel[worker] != want {
			t.Fatalf("seed %d: with %+v cordoned, our nodes use %v and theirs %v, and lose %v", seed, s.cordoned, s.kernel, s.far.kernel, lost)
		}
	}
}

func TestAFailureEndsAHandoverAtOnce(t *testing.T) {
	for _, c := range []struct {
		why, states string
		want        pair
	}{
		{"the new pair dies", "UU DD", pair{0, 0}},
		{"the old pair dies", "DD UU", pair{1, 1}},
		{"only the cordoned gateway's other link is left", "DU DD", pair{0, 1}},
		{"a pair in doubt beats a dead one", "DD ?D", pair{1, 0}},
	} {
		s, _ := newSimulation(true)
		s.states, s.cordoned = states(c.states), sides{gateways: 1}
		h := handover{progress: progress{pair{1, 1}, steppedDown}}
		h.step(s.plan, false, false)
		if h.stage != settled || h.from != c.want {
			t.Errorf("%s: got %+v, want to have settled on %v", c.why, h, c.want)
		}
	}
}

func TestAHandoverWaitsForEveryGatewayAndAvoidsAStoppedAgent(t *testing.T) {
	s, _ := newSimulation(true)
	s.cordoned, s.stopped = sides{gateways: 1}, sides{endpoints: 2}
	var h handover
	for range time.Minute / ping.Tick {
		h.step(s.plan, true, false)
	}
	if want := (progress{pair{1, 0}, proposed}); h.progress != want || h.choiceOf(0) != (pair{}) || h.choiceOf(1) != (pair{}) {
		t.Errorf("got %+v, want %+v and no change", h, want)
	}
}
