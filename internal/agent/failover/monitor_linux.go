package failover

import (
	"context"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Monitor keeps one node's choice for each peer.
type Monitor struct {
	// Moved is raised after a choice has changed.
	Moved loop.Signal

	self     string
	prober   *ping.Prober
	exchange *exchange

	mu                sync.Mutex
	links             map[string]*watchedLink
	sources           []netip.Addr
	held              map[string]bool // the peers whose link this node holds; nil until Applied is called
	readinessInterval time.Duration
	inForce           map[string]peering.Choice // see InForce
	devices           map[string]string
}

// watchedLink is a link and the state of its choice.
type watchedLink struct {
	peering.Link
	id         peerID
	candidates []peer.Endpoint
	own        int            // this node's place among the gateways, or -1
	pending    bool           // the link has changed, and has not been applied to the kernel yet
	known      []gatewayState // of each gateway
	table      table          // as the gateways show it
	truth      table          // as they have found it
	chooser
	cordonState
	busyFor   time.Duration // for how long a handover has been under way
	choice    peering.Choice
	confirmed string // see Monitor.Confirmed
}

// NewMonitor returns the monitor of the node self. Gateways and nodes talk on a
// UDP port, from addresses in cluster.
func NewMonitor(self string, prober *ping.Prober, port uint16, cluster []netip.Prefix) *Monitor {
	return &Monitor{Moved: loop.NewSignal(), self: self, prober: prober, exchange: newExchange(port, cluster)}
}

// Loops returns the loop that ticks the prober, and the one that makes the choices
// after each tick. Neither has a least interval or a backoff.
func (m *Monitor) Loops() []loop.Loop {
	const stuckAfter = 30 * time.Second // they wait for no file, program or request
	ticked := loop.NewSignal()
	probe := func(context.Context) error {
		m.prober.Tick()
		ticked.Raise()
		return nil
	}
	choose := func(context.Context) error {
		m.exchange.tick(m.step())
		return nil
	}
	return []loop.Loop{
		{Name: "prober", Pass: probe, Resync: loop.Every(ping.Tick), StuckAfter: stuckAfter},
		{Name: "failover", Pass: choose, Triggers: []loop.Trigger{{Signal: ticked}}, StuckAfter: stuckAfter},
	}
}

// Close stops listening on the gateways' port.
func (m *Monitor) Close() { _ = m.exchange.listen(netip.Addr{}) } // closing cannot fail

// Set replaces the links. Each starts from its choice in start, as far as that
// still exists, and from earlier results of Confirmed and Memories. readinessInterval is
// the time between the probes that only show readiness.
func (m *Monitor) Set(links []peering.Link, start map[string]peering.Choice, confirmed map[string]string, memories map[string]Memory, readinessInterval time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.links
	m.links, m.readinessInterval = map[string]*watchedLink{}, readinessInterval
	for _, l := range links {
		w := old[l.Peer.Name]
		if w == nil || !reflect.DeepEqual(uncordoned(w.Link), uncordoned(l)) {
			memory := memories[l.Peer.Name]
			if w != nil {
				memory = w.memory()
			}
			w = m.watch(l, start[l.Peer.Name], memory)
			w.confirmed = confirmed[l.Peer.Name]
		}
		w.Link = l
		m.links[l.Peer.Name] = w
	}
}

// uncordoned returns l without its cordons, whose change leaves all that is known of it true.
func uncordoned(l peering.Link) peering.Link {
	l.Gateways = slices.Clone(l.Gateways)
	for i := range l.Gateways {
		l.Gateways[i].Cordoned = false
	}
	return l
}

func (m *Monitor) watch(l peering.Link, start peering.Choice, memory Memory) *watchedLink {
	w := &watchedLink{Link: l, id: idOf(l.Peer.Name), candidates: candidatesOf(l), pending: true}
	for _, g := range l.Gateways {
		w.table.gateways = append(w.table.gateways, g.Public)
	}
	w.own = slices.IndexFunc(l.Gateways, func(g peering.Gateway) bool { return g.Name == m.self })
	if len(l.Gateways) == 0 {
		w.own, w.table.gateways = 0, []netip.Addr{{}}
	}
	for _, e := range w.candidates {
		w.table.endpoints = append(w.table.endpoints, e.Address.Addr())
	}
	w.current = w.find(start)
	w.recall(memory)
	w.choice = w.name(w.current)
	if w.planned && w.handover.stage >= prepared {
		w.choice = w.name(w.handover.choiceOf(w.own))
	}
	return w
}

// find returns the pair that c names, with the first gateway or endpoint for one that is gone.
func (w *watchedLink) find(c peering.Choice) pair {
	return pair{
		max(0, slices.IndexFunc(w.Gateways, func(g peering.Gateway) bool { return g.Name == c.Gateway })),
		max(0, slices.IndexFunc(w.candidates, func(e peer.Endpoint) bool { return peering.EndpointName(e) == c.Endpoint })),
	}
}

// candidatesOf returns the endpoints that can stand in for each other. A link with none
// gets one that is never probed, so that its gateways can still fail over.
func candidatesOf(l peering.Link) []peer.Endpoint {
	candidates := slices.DeleteFunc(slices.Clone(l.Peer.Endpoints), func(e peer.Endpoint) bool { return len(e.Subnets) > 0 })
	if len(candidates) == 0 {
		return []peer.Endpoint{{}}
	}
	return candidates[:min(len(candidates), maxEndpoints)]
}

// name returns the choice of a pair. It leaves the endpoint out on a node that does not
// hold the link, where the order of endpoints has no effect.
func (w *watchedLink) name(p pair) (c peering.Choice) {
	if len(w.Gateways) > 0 {
		c.Gateway = w.Gateways[p.gateway].Name
	}
	if w.own >= 0 && len(w.candidates) > 1 {
		c.Endpoint = peering.EndpointName(w.candidates[p.endpoint])
	}
	return c
}

// Applied says that the kernel has the links that were last set, which of them
// this node holds, and the node's addresses among the pods. It fails if the
// gateways' port is taken, and failover then follows dead gateways only.
func (m *Monitor) Applied(sources []netip.Addr, held map[string]bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources, m.held = sources, held
	targets, gateways, talks := map[ping.Target]time.Duration{}, []netip.Addr{}, false
	for _, w := range m.links {
		talks = talks || len(w.Gateways) > 0
		for _, e := range w.probed() {
			targets[m.target(w, e)] = m.readinessInterval
			if w.own >= 0 && w.hasChoice() && len(e.Subnets) == 0 && w.Peer.Kind != peer.Route {
				targets[m.target(w, e)] = ping.Tick
			}
			if w.pending {
				m.prober.Forget(m.target(w, e))
			}
		}
		for i, g := range w.Gateways {
			if i != w.own {
				targets[m.liveness(g)], gateways = ping.Tick, append(gateways, g.Source)
			}
		}
		w.pending = false
	}
	m.prober.Watch("failover", targets)
	m.exchange.follow(slices.DeleteFunc(gateways, func(a netip.Addr) bool { return !a.IsValid() }))
	if !talks || len(sources) == 0 {
		return m.exchange.listen(netip.Addr{})
	}
	return m.exchange.listen(sources[0])
}

func (w *watchedLink) hasChoice() bool { return len(w.Gateways) > 1 || len(w.candidates) > 1 }

// probed returns the endpoints that have a probe address; a route peer counts as one.
func (w *watchedLink) probed() []peer.Endpoint {
	all := append(slices.Clone(w.Peer.Endpoints), peer.Endpoint{Probe: w.Probe})
	return slices.DeleteFunc(all, func(e peer.Endpoint) bool { return !e.Probe.IsValid() })
}

func (m *Monitor) from(to netip.Addr) ping.Target {
	return ping.Target{To: to, From: prefix.OfFamily(m.sources, to.Is6())}
}

func (m *Monitor) target(w *watchedLink, e peer.Endpoint) ping.Target {
	mapped, _ := w.Peer.ToMapped(e.Probe)
	return m.from(mapped)
}

func (m *Monitor) liveness(g peering.Gateway) ping.Target {
	if g.Source.IsValid() {
		return m.from(g.Source)
	}
	return ping.Target{To: g.Addrs[0]}
}

// step makes each choice once, and returns this node's report.
func (m *Monitor) step() linkReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held == nil {
		return nil
	}
	own, notes := linkReport{handsOverID: {}}, map[ping.Target][]byte{}
	for name, w := range m.links {
		if m.held[name] {
			own[w.id] = m.probeEndpoints(w)
		}
		m.observe(w, m.gatewayStates(w, own))
		chosen := m.choose(w)
		if c := w.name(chosen); c != w.choice {
			w.choice = c
			m.Moved.Raise()
		}
		if m.inForce[name] == w.choice {
			w.inForce = progress{to: w.current}
			if w.planned {
				w.inForce = w.handover.progress
			}
		}
		if found, holds := own[w.id]; holds && w.own >= 0 {
			found.using = uint8(chosen.endpoint)
			w.report(own, found)
			note := w.note().encode()
			for _, e := range w.probed() {
				notes[m.target(w, e)] = note
			}
		}
	}
	m.prober.Tell(notes)
	return own
}

// observe updates a link's tables from what is known of its gateways.
func (m *Monitor) observe(w *watchedLink, gateways []gatewayState) {
	w.known = gateways
	w.table.states = pairStates(w.id, gateways, len(w.candidates))
	w.table.unconfirmed = gateways[w.current.gateway].report == nil && !m.trustsSilentGateway(w)
	w.truth = w.table
	if found, differs := unhidden(w.id, gateways); differs {
		w.truth.states = pairStates(w.id, found, len(w.candidates))
	}
}

// choose updates a link's current pair. It returns the gateway that this node's own pods go
// through, and the endpoint of its own link.
func (m *Monitor) choose(w *watchedLink) pair {
	if w.canHandOver() {
		m.followCordons(w)
		if w.stepWithdrawal() {
			m.Moved.Raise()
		}
	} else {
		w.cordoned.endpoints = w.reportedDraining()
	}
	if !w.canHandOver() || !w.stepHandover() {
		w.step(w.chooserTable())
	}
	w.busyFor = lasting(w.busyFor, w.planned && w.handover.stage >= prepared || w.othersAreAt(prepared))
	_, holds := w.known[w.current.gateway].report[w.id]
	if holds && len(w.Gateways) > 0 {
		w.confirmed = w.Gateways[w.current.gateway].Name
	}
	switch {
	case w.planned && w.handover.stage >= prepared:
		return w.handover.choiceOf(w.own)
	case w.own >= 0 && m.held[w.Peer.Name]:
		return pair{w.current.gateway, w.endpointFor(w.truth, w.own)}
	}
	return w.current
}

// chooserTable returns the pairs as the gateways show them, or as they are if that leaves none.
func (w *watchedLink) chooserTable() table {
	shown := w.table
	if w.withdrawnFor >= withdrawalDelay {
		shown.states = slices.Clone(shown.states)
		shown.states[w.own] = slices.Repeat([]ping.State{ping.Down}, len(w.candidates))
	}
	if bestOf(slices.Concat(shown.states...)) == ping.Down {
		return w.truth
	}
	return shown
}

// trustsSilentGateway reports whether the current gateway, of which there is no report,
// is taken to hold the link still. It must have been confirmed, and must not be losing
// this node's probes. A standby's probes say nothing of it, as they take its own link.
func (m *Monitor) trustsSilentGateway(w *watchedLink) bool {
	probe := m.target(w, w.candidates[w.current.endpoint])
	losesProbes := w.own < 0 && m.prober.State(probe) == ping.Down
	return w.confirmed == w.Gateways[w.current.gateway].Name && !losesProbes
}

// probeEndpoints returns the states of the endpoints on this node's own link. It
// assumes that an endpoint with no probe address is up.
func (m *Monitor) probeEndpoints(w *watchedLink) (r endpointStates) {
	for i, e := range w.candidates {
		if e.Probe.IsValid() {
			r.set(i, m.prober.State(m.target(w, e)))
		} else {
			r.set(i, ping.Up)
		}
	}
	return r
}

func (m *Monitor) gatewayStates(w *watchedLink, own linkReport) []gatewayState {
	all := make([]gatewayState, len(w.table.gateways))
	for i := range all {
		if i == w.own {
			all[i] = gatewayState{alive: ping.Up, report: own}
			continue
		}
		v, unanswered := m.exchange.last(w.Gateways[i].Source)
		all[i] = gatewayState{m.prober.State(m.liveness(w.Gateways[i])), v, unanswered > staleAfter}
	}
	return all
}

// Choices returns the choice for each peer.
func (m *Monitor) Choices() map[string]peering.Choice {
	m.mu.Lock()
	defer m.mu.Unlock()
	choices := make(map[string]peering.Choice, len(m.links))
	for name, w := range m.links {
		choices[name] = w.choice
	}
	return choices
}

// Confirmed returns, for each peer, the last chosen gateway whose agent reported that
// it holds the link. A monitor that starts while that agent is stopped needs this, to
// tell the gateway from one that has never run an agent.
func (m *Monitor) Confirmed() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	confirmed := map[string]string{}
	for name, w := range m.links {
		if w.confirmed != "" {
			confirmed[name] = w.confirmed
		}
	}
	return confirmed
}

// SilentGateways returns the gateways that answer a ping while their agents have been
// silent for longer than a restart takes.
func (m *Monitor) SilentGateways() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	silent := map[string]bool{}
	for _, w := range m.links {
		for _, g := range w.Gateways {
			if _, unanswered := m.exchange.last(g.Source); unanswered > 10*staleAfter && m.prober.State(m.liveness(g)) == ping.Up {
				silent[g.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(silent))
}
