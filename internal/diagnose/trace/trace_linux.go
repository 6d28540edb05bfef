package trace

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
	"github.com/causeway-cni/causeway/pkg/remap"
)

type tracer struct {
	Request
	Result
	config *remap.Config
	conn   *rtnl.Conn
	record *health.Record // nil without an agent

	from    sender   // whose packets are judged
	others  []sender // other pods, which tell one pod's fault from all pods'
	neutral sender   // under no network policy: the agent's probe pod, or else the node

	to          netip.Addr       // mapped: To, or the endpoint of the Service that To is
	backendPort uint16           // Port, or that of the endpoint
	before      remap.PeerStatus // of the peer that has it, before the probes
	drift       []string
	endpoint    netip.AddrPort // of this node's own tunnel; zero if it has none, or the far side dials in
	gateway     netip.Addr     // the next hop, if the packets go through a gateway

	local     bool // the fault is on this node
	linkWorks bool // something has come back from the far side

	mu  sync.Mutex
	err error // the first that kept a probe from being sent
}

func (t *tracer) step(name, format string, args ...any) {
	t.Steps = append(t.Steps, Step{name, fmt.Sprintf(format, args...)})
}

func (t *tracer) conclude(v Verdict, format string, args ...any) {
	t.Verdict, t.Reason, t.Cause, t.Fix = v, fmt.Sprintf(format, args...), causes[v], ""
}

// concludeWith takes the cause from the node's or the agent's verdict.
func (t *tracer) concludeWith(v Verdict, cause health.Verdict) {
	t.Verdict, t.Reason, t.Cause, t.Fix = v, cause.Message, cause.Reason, cause.Fix
}

// Run traces an address from this node. It changes nothing.
func Run(config *remap.Config, r Request) (Result, error) {
	t := &tracer{Request: r, Result: Result{Steps: []Step{}}, config: config, to: r.To, backendPort: r.Port}
	status, err := config.Status()
	if err != nil {
		return t.Result, err
	}
	if status.Refused != "" {
		t.step("config", "refused: %s", status.Refused)
	}
	if t.record, err = health.Read(config.Network); err != nil {
		t.step("agent", "%v", err)
	}
	if t.conn, err = rtnl.Open(); err != nil {
		return t.Result, err
	}
	defer t.conn.Close()
	if err := t.chooseSenders(); err != nil {
		return t.Result, err
	}
	if !t.translate(status) {
		return t.Result, t.err
	}
	if err := t.route(); err != nil {
		return t.Result, err
	}
	if t.Verdict == "" {
		t.probe()
	}
	t.shareAgentsVerdict()
	return t.Result, t.err
}

// translate reports whether the address leads to a peer.
func (t *tracer) translate(status remap.Status) bool {
	var peers []peer.Peer
	for _, s := range status.Peers {
		peers = append(peers, s.Peer)
	}
	owner := func(addr netip.Addr) int {
		return slices.IndexFunc(peers, func(p peer.Peer) bool { _, mapped := p.ToRemote(addr); return mapped })
	}
	if owner(t.to) < 0 {
		t.followService(peers, func(addr netip.Addr) bool { return owner(addr) >= 0 })
	}
	if t.Verdict != "" {
		return false
	}
	t.before, t.drift = status.Peers[owner(t.to)], status.Drift
	remote, _ := t.before.Peer.ToRemote(t.to)
	t.step("translation", "%s is %s at peer %s", t.to, remote, t.before.Name)
	t.step("source", "%s", t.from.introduction())
	for _, fault := range t.drift {
		t.step("drift", "%s", fault)
	}
	return true
}

// isFar reports whether an answer from addr has come over the link.
func (t *tracer) isFar(addr netip.Addr) bool {
	_, far := t.before.Peer.ToRemote(addr)
	return far || addr == t.To // the node gives an endpoint's answer the Service's address
}

// lookUp returns our route for the sender's packets if they take one, or else the node's own route.
func (t *tracer) lookUp() (rtnl.Route, bool, error) {
	if t.from.hostEnd != nil {
		if d, err := t.conn.Decide(t.from.flowTo(t.to)); err == nil && d.Ours && d.Routed {
			return d.Route, true, nil
		}
	}
	return t.conn.Lookup(t.to)
}

func (t *tracer) route() error {
	r, found, err := t.lookUp()
	if err != nil {
		return err
	}
	if link, _ := t.conn.LinkAt(r.Index); found && link != nil {
		r.Dev = link.Attrs().Name
		t.step("route", "%s", r)
	}
	e, served := nodefault.EndpointFor(t.before.Peer, t.to)
	if t.before.Device != "" {
		t.endpoint = e.Address
	}
	switch {
	case found && slices.Contains(t.before.Through, r.Via):
		t.gateway = r.Via
		t.step("gateway", "through %s, which holds the link", r.Via)
	case prefix.AnyContains(t.before.Closed, t.to):
		t.conclude(NoRoute, "%s", t.before.Fault)
	case !served && t.before.Device != "" && t.before.Kind != peer.Route:
		t.conclude(NoRoute, "no endpoint of peer %s serves this address: add it to an endpoint's subnets, or list an endpoint without subnets", t.before.Name)
		return nil
	case !found:
		t.conclude(NoRoute, "this node has no route to %s: run causeway apply", t.to)
		t.Fix = applyCommand
	case r.Dev != t.before.Device || r.Dst.Bits() == 0:
		t.conclude(NoRoute, "the route %s does not lead to the peer: run causeway apply, and delete that route if it still wins", r)
		t.Fix = applyCommand
	case t.endpoint.IsValid():
		t.step("endpoint", "%s to %s", t.before.Kind, t.endpoint)
	}
	if t.Verdict == "" {
		return nil
	}
	if f, found := t.inspect(t.from, "tcp"); found && (f.Reason == nodefault.ReasonUplinkDown || f.Reason == nodefault.ReasonRoutingRule) {
		t.local = true
		t.concludeWith(NoRoute, f.Verdict)
	}
	return nil
}
