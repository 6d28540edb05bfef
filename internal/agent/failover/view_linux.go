package failover

import (
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// longestHandover is for how long a handover excuses lost probes. One that takes longer is stuck.
const longestHandover = 15 * time.Second

// View is how a peer looks from this node.
type View struct {
	peering.Link
	Gateway      string       // empty if every node holds the link
	GatewayState ping.State   // whether that node answers
	Endpoint     string       // empty if there is none that serves all of the peer
	Pair         ping.State   // what the gateway says of its own link to the endpoint
	Serving      []string     // the probe addresses that readiness rests on, as mapped
	State        ping.State   // the worst of theirs
	Endpoints    []ping.State // of each of the peer's, if this node holds the link

	Ours   []GatewayView  // in order of preference; none if every node holds the link
	Theirs []EndpointView // the endpoints that can stand in for each other, in order of preference
	// HandingOver says that a planned move is under way. Under WireGuard a gateway's own
	// packets can be lost meanwhile, and so can probes, although pods' packets are not.
	HandingOver bool
}

// GatewayView is what a node knows of one of our gateways.
type GatewayView struct {
	Name     string
	State    ping.State // whether the node answers
	Heard    bool       // its agent has reported, so Holds is known
	Silent   bool       // its agent does not report any more, or never has
	Holds    bool       // it holds the link
	Cordoned bool
	Reaches  ping.State // the best state of its link to any endpoint
}

// EndpointView is what a node knows of one of the peer's endpoints.
type EndpointView struct {
	Name     string     // see peering.EndpointName
	State    ping.State // the best state of the link to it from any of our gateways
	Draining bool       // the peer has cordoned it, which leaves State as it is
}

// Views returns a view of each peer that is in force.
func (m *Monitor) Views() map[string]View {
	m.mu.Lock()
	defer m.mu.Unlock()
	views := make(map[string]View, len(m.links))
	for name, w := range m.links {
		if !w.pending && w.table.states != nil {
			views[name] = m.view(w)
		}
	}
	return views
}

func (m *Monitor) view(w *watchedLink) View {
	active := w.candidates[w.current.endpoint]
	v := View{Link: w.Link, Gateway: w.name(w.current).Gateway, GatewayState: ping.Up, Pair: w.truth.at(w.current), State: ping.Up}
	v.Ours, v.Theirs = w.gatewayViews(), w.endpointViews()
	v.HandingOver = w.busyFor > 0 && w.busyFor <= longestHandover
	if w.current.gateway != w.own {
		v.GatewayState = m.prober.State(m.liveness(w.Gateways[w.current.gateway]))
	}
	if isNamed(active) {
		v.Endpoint = peering.EndpointName(active)
	}
	for _, e := range w.probed() {
		if len(e.Subnets) == 0 && e.Probe != active.Probe && e.Probe != w.Probe {
			continue
		}
		switch t := m.target(w, e); {
		case m.prober.State(t) == ping.Down:
			if v.State != ping.Down {
				v.State, v.Serving = ping.Down, nil
			}
			v.Serving = append(v.Serving, t.To.String())
		case v.State != ping.Down:
			v.Serving = append(v.Serving, t.To.String())
			if m.prober.State(t) == ping.Unknown {
				v.State = ping.Unknown
			}
		}
	}
	if len(v.Serving) == 0 {
		v.State = ping.Unknown
	}
	// A standby gateway probes through its own link, but its pods use the active gateway's.
	// So the active gateway's report overrides a probe that the standby has lost.
	if w.own != w.current.gateway && m.held[w.Peer.Name] && v.State == ping.Down && len(v.Serving) == 1 && active.Probe.IsValid() && m.prober.State(m.target(w, active)) == ping.Down {
		if _, unanswered := m.exchange.last(w.Gateways[w.current.gateway].Source); v.Pair == ping.Up && unanswered <= staleAfter {
			v.State = ping.Up
		}
	}
	for _, e := range w.Peer.Endpoints {
		if m.held[w.Peer.Name] {
			v.Endpoints = append(v.Endpoints, m.prober.State(m.target(w, e)))
		}
	}
	return v
}

// gatewayViews returns View.Ours.
func (w *watchedLink) gatewayViews() (views []GatewayView) {
	for i, g := range w.Gateways {
		known := w.known[i]
		_, holds := known.report[w.id]
		views = append(views, GatewayView{
			Name: g.Name, State: known.alive, Heard: known.report != nil, Silent: known.stale,
			Holds: holds, Cordoned: g.Cordoned, Reaches: bestOf(w.truth.states[i]),
		})
	}
	return views
}

// endpointViews returns View.Theirs. It leaves out what a gateway with a stopped agent last
// reported, unless there is no other.
func (w *watchedLink) endpointViews() (views []EndpointView) {
	for i, e := range w.candidates {
		if !isNamed(e) {
			continue
		}
		var fresh, all []ping.State
		for g, known := range w.known {
			all = append(all, w.truth.at(pair{g, i}))
			if _, holds := known.report[w.id]; holds && !known.stale && known.alive != ping.Down {
				fresh = append(fresh, all[g])
			}
		}
		if len(fresh) == 0 {
			fresh = all
		}
		views = append(views, EndpointView{Name: peering.EndpointName(e), State: bestOf(fresh), Draining: w.cordoned.endpoints.has(i)})
	}
	return views
}

// isNamed is false for the stand-in that candidatesOf gives a link with no candidates.
func isNamed(e peer.Endpoint) bool { return e.Address.IsValid() || e.PublicKey != [32]byte{} }

// bestOf returns the state that is nearest to Up.
func bestOf(states []ping.State) ping.State {
	for _, s := range []ping.State{ping.Up, ping.Suspect, ping.Unknown} {
		if slices.Contains(states, s) {
			return s
		}
	}
	return ping.Down
}
