package agent

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/agent/podprobe"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
	"github.com/causeway-cni/causeway/internal/remap"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// farSideLife is how long what the far side has said counts after its responder has gone. It
// outlasts a restart of that agent, which must not make a mismatch look repaired.
const farSideLife = 10 * time.Minute

// mostWhileFailing bounds the pause between rounds in a large cluster, so that a repair shows.
const mostWhileFailing = time.Minute

// probeResult is what a round of probes has shown.
type probeResult struct {
	path health.Verdict
	podprobe.Comparison
	target    netip.Addr
	byOwnLink bool          // the probes had the node's address, so on a standby they did not go as its pods' packets do
	roundTrip time.Duration // 0 if the ping was lost
}

// situation is what a result depends on, besides the peer's settings.
type situation struct {
	gateway, endpoint string
	quick             ping.State
	mtu               int
}

// memory is what one round leaves for the next.
type memory struct {
	far     *podprobe.Side
	digest  string
	heardAt time.Time  // zero if the far side has never had a responder
	proven  netip.Addr // the probe pod's address when its ping was last answered
}

// probedPeer is the state of one peer's probes. The probeLoop's lock guards it.
type probedPeer struct {
	view failover.View
	situation
	memory

	ours        *podprobe.Side
	describedAt time.Time

	result  *probeResult
	suspect bool // the last round has found a new fault, which the next must confirm
	running bool
	due     time.Time
	turn    int                           // how many rounds have been recorded
	paths   map[netip.Addr]health.Verdict // the latest of each target, of which a mesh has many
}

// edited returns the state for new settings. p is nil for a new peer.
func (p *probedPeer) edited() *probedPeer {
	if p == nil {
		return &probedPeer{}
	}
	return &probedPeer{memory: memory{proven: p.proven, heardAt: p.heardAt}}
}

// follow takes in a view, and reports whether the situation has changed. A good result
// then stands until the next, so that a failover does not make the peer look unknown. That
// round is put off by spread, since a failover changes the situation of every node at once.
func (p *probedPeer) follow(v failover.View, mtu int, spread time.Duration) (changed bool) {
	now := situation{v.Gateway, v.Endpoint, v.State, mtu}
	if changed = now != p.situation; changed {
		p.suspect, p.paths, p.due = false, nil, time.Now().Add(spread)
		if !p.holdsFor(v) {
			p.result, p.due = nil, time.Time{}
		}
	}
	p.view, p.situation = v, now
	return changed
}

// nextOf takes the targets in turn. While one of them fails, every other round goes to that.
func (p *probedPeer) nextOf(targets []netip.Addr) netip.Addr {
	maps.DeleteFunc(p.paths, func(to netip.Addr, _ health.Verdict) bool { return !slices.Contains(targets, to) })
	failing := slices.IndexFunc(targets, func(to netip.Addr) bool { return p.paths[to].State != "" && p.paths[to].State != health.Healthy })
	switch {
	case failing < 0:
		return targets[p.turn%len(targets)]
	case p.turn%2 == 0:
		return targets[failing]
	}
	return targets[p.turn/2%len(targets)]
}

// holdsFor reports whether the result says something about the peer as v shows it.
func (p *probedPeer) holdsFor(v failover.View) bool {
	if p.result == nil || v.State != p.quick || !reflect.DeepEqual(v.Peer, p.view.Peer) {
		return false
	}
	return p.result.path.State == health.Healthy || v.Gateway == p.gateway && v.Endpoint == p.endpoint
}

// record takes a round's result, unless the situation has changed while it ran. A fault that
// the quick probes do not share counts only if two rounds in a row find it.
func (p *probedPeer) record(r round, o roundOutcome, every time.Duration) {
	if r.situation != p.situation || p.view.HandingOver {
		return
	}
	p.memory = o.memory
	isNew := o.path.State != health.Healthy && p.paths[r.target].Reason != o.path.Reason
	if p.suspect = isNew && !p.suspect && p.quick == ping.Up; p.suspect {
		return
	}
	if p.paths == nil {
		p.paths = map[netip.Addr]health.Verdict{}
	}
	p.paths[r.target] = o.path
	for _, to := range slices.SortedFunc(maps.Keys(p.paths), netip.Addr.Compare) {
		if other := p.paths[to]; other.State != health.Healthy || other.Untested != "" {
			o.path = health.Worst(other, o.path)
		}
	}
	if o.path.State != health.Healthy {
		every = min(every, mostWhileFailing)
	}
	p.result, p.due, p.turn = &o.probeResult, time.Now().Add(every), p.turn+1
}

// faultToTell returns the reason that the far side should hear of. It leaves out what came
// from there, which would echo back and forth.
func faultToTell(r *probeResult, wrongCIDRs error) string {
	switch {
	case wrongCIDRs != nil:
		return health.ReasonWrongCIDRs
	case r != nil && r.path.State == health.Broken:
		return r.path.Reason
	}
	return ""
}

// round is one probing of a peer, in each family. It runs with no lock held.
type round struct {
	node   string
	pod    *podprobe.Pod
	plan   podprobe.Plan
	link   *remap.Link
	local  []netip.Prefix
	target netip.Addr
	ours   *podprobe.Side
	situation
	memory
}

type roundOutcome struct {
	probeResult
	memory
}

func (l *probeLoop) newRound(p *probedPeer, link *remap.Link, applied *appliedState, target netip.Addr) round {
	return round{l.options.NodeName, l.pod, *l.plan, link, applied.engine.Local, target, p.ours, p.situation, p.memory}
}

func (r round) run() roundOutcome {
	path, first := r.probe(r.target)
	result := probeResult{path: path, target: r.target, byOwnLink: !r.plan.AddressFor(r.target).Routable}
	if first.Ping.Outcome == probe.Answered {
		result.roundTrip = first.Ping.Took
	}
	if first.Digest != "" { // the node that has answered has told its address in the other family
		for _, source := range r.far.Sources {
			if mapped, carried := r.link.ToMapped(source); carried && mapped.Is6() != r.target.Is6() && r.plan.AddressFor(mapped).IsValid() {
				other, _ := r.probe(mapped)
				result.path = health.Worst(result.path, other)
			}
		}
	}
	if r.far != nil && time.Since(r.heardAt) < farSideLife {
		result.Comparison = podprobe.Compare(r.link.Name, r.ours, r.far)
	}
	return roundOutcome{result, r.memory}
}

func (r *round) probe(to netip.Addr) (health.Verdict, podprobe.Observation) {
	target := podprobe.Target{To: to, MTU: podMTU(r.link, to), PingOnly: r.link.Kind == peer.Route, Known: r.digest}
	seen, err := r.pod.Observe(target)
	if err != nil {
		return health.Unknown.Because(health.ReasonCannotProbe, "the node %s cannot send its probes: %v", r.node, err), seen
	}
	if seen.Side != nil {
		r.far = seen.Side
	}
	if seen.Digest != "" {
		r.digest, r.heardAt = seen.Digest, time.Now()
	}
	from := r.plan.AddressFor(to)
	if seen.Ping.Outcome == probe.Answered && to == r.target {
		r.proven = from.Addr
	}
	return podprobe.Case{
		Node: r.node, Peer: r.link.Name, Target: target, Observation: seen, Responded: !r.heardAt.IsZero(),
		PodProven: from.Routable || r.proven == r.plan.AddressFor(r.target).Addr,
		LocalCause: func(protocol string) (health.Verdict, bool) {
			return nodefault.Find(nodefault.Query{
				Source: from.Addr, InDevice: podprobe.Device, Destination: to, Protocol: protocol, Port: kernel.ProbePort,
				Peer: r.link.Peer, Device: r.link.Device, LocalCIDRs: r.local,
			})
		},
	}.Verdict(), seen
}
