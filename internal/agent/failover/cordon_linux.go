package failover

import (
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// method is how traffic is taken off a cordoned gateway. It is empty, and traffic stays, until
// an agent of the peer has been heard: nothing else would make the peer follow.
type method string

const (
	// All gateways of both sides can take part in a handover.
	byHandover method = "handover"
	// Some cannot. The cordoned gateway then plays dead, which every agent understands.
	byWithdrawal method = "withdrawal"
)

const (
	// noteLife is for how many ticks a note counts.
	noteLife = 10
	// withdrawalDelay is how long the peer takes to find a gateway down that has stopped answering.
	withdrawalDelay = 5 * ping.Tick
)

// cordonState is what a watched link keeps for the sake of cordoned gateways.
type cordonState struct {
	method   method
	cordoned sides
	stopped  sides
	legacy   bool   // this gateway has itself met an agent that cannot take part in a handover
	notes    []note // the peer's fresh ones

	planned  bool // the handover makes the choice, and not the chooser
	handover handover
	inForce  progress // the last of the handover's that the kernel has had

	withdrawnFor time.Duration
}

// Memory lets a monitor go on with a cordon as the last one did, even if no other agent is
// running to tell it of that.
type Memory struct {
	Method    method         `json:"method,omitempty"`
	Draining  mask           `json:"draining,omitempty"`
	Withdrawn bool           `json:"withdrawn,omitempty"`
	From      peering.Choice `json:"from,omitzero"` // zero unless the handover makes the choice
	To        peering.Choice `json:"to,omitzero"`
	Stage     stage          `json:"stage,omitempty"`
	// Endpoint is the one in use, unless it is the first, on a node whose choice names none. Without
	// it the node would start from a pair that the gateways hide, and might leave its gateway.
	Endpoint string `json:"endpoint,omitempty"`
}

// Memories returns, by peer, what to give to Set after a restart.
func (m *Monitor) Memories() map[string]Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	memories := map[string]Memory{}
	for name, w := range m.links {
		if memory := w.memory(); memory != (Memory{}) {
			memories[name] = memory
		}
	}
	return memories
}

func (w *watchedLink) memory() Memory {
	if w.own < 0 && w.current.endpoint > 0 {
		return Memory{Endpoint: peering.EndpointName(w.candidates[w.current.endpoint])}
	}
	if !w.canHandOver() {
		return Memory{}
	}
	m := Memory{Method: w.method, Draining: w.cordoned.endpoints, Withdrawn: w.withdrawnFor > 0}
	if w.planned {
		m.From, m.To, m.Stage = w.name(w.handover.from), w.name(w.handover.to), w.handover.stage
	}
	return m
}

func (w *watchedLink) recall(m Memory) {
	if w.own < 0 {
		w.current.endpoint = w.find(peering.Choice{Endpoint: m.Endpoint}).endpoint
	}
	if !w.canHandOver() {
		return
	}
	w.method, w.cordoned.endpoints = m.Method, m.Draining
	if m.Withdrawn {
		w.withdrawnFor = withdrawalDelay
	}
	from, to := w.find(m.From), w.find(m.To)
	if w.name(from) == m.From && w.name(to) == m.To && m.Stage <= steppedUp {
		w.planned, w.current, w.handover = true, from, handover{progress: progress{to, m.Stage}, from: from}
	}
	w.inForce = progress{to: w.current}
}

// canHandOver reports whether this node is a gateway, in a list that fits a mask.
func (w *watchedLink) canHandOver() bool {
	return w.own >= 0 && len(w.Gateways) > 0 && len(w.Gateways) <= maxEndpoints
}

// InForce says that the kernel has choices, and on which devices this node holds links.
func (m *Monitor) InForce(choices map[string]peering.Choice, devices map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inForce, m.devices = choices, devices
}

// Unanswered returns the mapped addresses whose pings this node must not answer, sorted.
// Moved is raised when they change.
func (m *Monitor) Unanswered() (addrs []netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.links {
		if w.withdrawnFor > 0 && w.Peer.Kind != peer.Route {
			for _, e := range w.probed() {
				addrs = append(addrs, m.target(w, e).To)
			}
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs
}

// readNotes takes in what the peer's endpoints have last sent by this gateway's link.
func (m *Monitor) readNotes(w *watchedLink) (heard bool) {
	w.notes, w.legacy = w.notes[:0], false
	for _, e := range w.probed() {
		request, found := m.prober.Heard(m.target(w, e).To, m.devices[w.Peer.Name])
		if !found || request.Source != e.Probe {
			continue
		}
		heard = true
		// A note names gateways by their places, which means nothing unless both sides' lists agree.
		n, ok := decodeNote(request.Note)
		ok = ok && int(n.Gateways) == len(w.candidates) && int(n.Endpoints) == len(w.Gateways) &&
			n.Sender < n.Gateways && w.candidates[n.Sender].Probe == e.Probe
		if !ok {
			w.legacy = true
		} else if request.Age <= noteLife {
			w.notes = append(w.notes, n)
		}
	}
	return heard
}

// followCordons updates which gateways are cordoned, and by which method traffic leaves them.
// All gateways of a side go by all their Node caches together, so that they agree.
func (m *Monitor) followCordons(w *watchedLink) {
	heard := m.readNotes(w) || w.Peer.Kind == peer.Route
	w.cordoned.gateways, w.stopped.gateways = w.cordonedNodes(), 0
	withdraw := false
	for i, g := range w.known {
		w.legacy = w.legacy || g.report != nil && !g.report.handsOver()
		if g.stale {
			w.stopped.gateways |= 1 << i
		}
		if d, ok := g.detail(w.id); ok {
			w.cordoned.gateways, withdraw = w.cordoned.gateways|d.cordoned.gateways, withdraw || d.legacy
		}
	}
	if len(w.notes) > 0 {
		w.cordoned.endpoints, w.stopped.endpoints = 0, 0
	} else if bestOf(w.truth.states[w.own]) == ping.Down {
		w.cordoned.endpoints = w.reportedDraining()
	}
	for _, n := range w.notes {
		w.cordoned.endpoints, w.stopped.endpoints, withdraw = w.cordoned.endpoints|n.Cordoned, w.stopped.endpoints|n.Stopped, withdraw || n.Legacy
	}
	switch {
	case withdraw || w.legacy:
		w.method = byWithdrawal
	case heard:
		w.method = byHandover
	}
}

// cordonedNodes returns the gateways that this node's own cache calls cordoned.
func (w *watchedLink) cordonedNodes() (cordoned mask) {
	for i, g := range w.Gateways {
		if g.Cordoned {
			cordoned |= 1 << i
		}
	}
	return cordoned
}

// reportedDraining returns the endpoints that are cordoned, by the word of gateways that reach one.
func (w *watchedLink) reportedDraining() (draining mask) {
	for _, g := range w.known {
		if d, ok := g.detail(w.id); ok && d.truth.up != 0 {
			draining |= d.cordoned.endpoints
		}
	}
	return draining
}

// stepHandover makes the choice and reports true, unless that is the chooser's to make.
func (w *watchedLink) stepHandover() bool {
	preferred, works := w.truth.best(ping.Up, -1)
	away := w.planned && (w.handover.stage != settled || works && preferred != w.current)
	joins := slices.ContainsFunc(w.notes, func(n note) bool { return n.Stage != settled }) || w.othersAreAt(proposed)
	if !w.planned {
		w.handover.settle(w.current)
	}
	w.planned = w.method == byHandover && !w.table.unconfirmed && (w.cordoned != sides{} || away || joins)
	if !w.planned {
		return false
	}
	goal := w.handover.progress
	ours, agreed := w.slowest()
	theirs := w.Peer.Kind == peer.Route || slices.ContainsFunc(w.notes, func(n note) bool { return n.Agreed && n.progress().reached(goal) })
	w.handover.step(plan{w.truth, w.cordoned, w.stopped, w.Peer.Kind == peer.WireGuard}, agreed && ours.reached(goal), theirs)
	w.chooser = chooser{current: w.handover.from}
	return true
}

// othersAreAt reports whether another of our gateways is in a handover, and at least at a stage.
func (w *watchedLink) othersAreAt(s stage) bool {
	return slices.ContainsFunc(w.known, func(g gatewayState) bool {
		d, ok := g.detail(w.id)
		return ok && d.stage >= s
	})
}

// slowest returns the progress of our side: the least among this gateway and those of the old
// and the new pair. It reports false unless they all have the same target.
func (w *watchedLink) slowest() (least progress, agreed bool) {
	least = w.inForce
	for _, i := range []int{w.current.gateway, least.to.gateway} {
		if i == w.own {
			continue
		}
		d, ok := w.known[i].detail(w.id)
		if !ok || d.to != least.to {
			return least, false
		}
		if d.stage != settled && least.reached(d.progress) {
			least = d.progress
		}
	}
	return least, true
}

// stepWithdrawal has a cordoned gateway play dead for as long as one that is not cordoned can
// do its work. It reports whether that has begun or ended.
func (w *watchedLink) stepWithdrawal() (changed bool) {
	was, replaced := w.withdrawnFor > 0, false
	for i, row := range w.truth.states {
		if state := bestOf(row); !w.cordoned.gateways.has(i) {
			replaced = replaced || state == ping.Up && !w.known[i].stale || was && state != ping.Down
		}
	}
	w.withdrawnFor = lasting(w.withdrawnFor, w.method == byWithdrawal && w.cordoned.gateways.has(w.own) && replaced)
	return was != (w.withdrawnFor > 0)
}

// report adds this gateway's entries for the link to own, given the states that it has found.
func (w *watchedLink) report(own linkReport, found endpointStates) {
	shown := found
	for e := range w.candidates {
		if w.withdrawnFor >= withdrawalDelay || w.planned && w.handover.hides(w.truth, pair{w.own, e}) {
			shown.set(e, ping.Down)
		}
	}
	own[w.id] = shown
	if w.planned || w.cordoned != (sides{}) {
		own.addDetail(w.id, detail{truth: found, cordoned: sides{w.cordonedNodes(), w.cordoned.endpoints}, progress: w.inForce, legacy: w.legacy})
	}
}

// note returns what this node tells the peer. One that cannot hand over lists no gateways.
func (w *watchedLink) note() note {
	if !w.canHandOver() {
		return note{}
	}
	p, agreed := w.slowest()
	return note{
		Gateways: uint8(len(w.Gateways)), Endpoints: uint8(len(w.candidates)), Sender: uint8(w.own),
		Cordoned: w.cordoned.gateways, Stopped: w.stopped.gateways, Legacy: w.legacy,
		Agreed: agreed, Gateway: uint8(p.to.gateway), Endpoint: uint8(p.to.endpoint), Stage: p.stage,
	}
}
