package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel/probe"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
	"github.com/causeway-cni/causeway/pkg/remap"
)

// Verdict is the outcome of a trace. docs/troubleshooting.md explains each.
type Verdict string

// The verdicts. Healthy means that a full-sized probe was answered through the
// translation, and that the node has no drift.
const (
	Healthy     Verdict = "healthy"
	NotMapped   Verdict = "not-mapped"
	NoRoute     Verdict = "no-route"
	NodeDrift   Verdict = "node-drift"
	Dropped     Verdict = "dropped-here"
	PortBlocked Verdict = "tunnel-port-blocked"
	WrongKey    Verdict = "wrong-key"
	NoHandshake Verdict = "no-handshake"
	NotExposed  Verdict = "not-exposed"
	SmallMTU    Verdict = "mtu-too-small"
	NoAnswer    Verdict = "no-answer"
)

// Result is what a trace found.
type Result struct {
	Steps   []Step  `json:"steps"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
}

// Step is one observation that led to the verdict.
type Step struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

type tracer struct {
	Result
	config   *remap.Config
	to       netip.Addr
	wait     time.Duration
	before   remap.PeerStatus
	drift    []string
	endpoint netip.AddrPort // zero if unknown, or if a gateway holds the link
}

func (t *tracer) step(name, format string, args ...any) {
	t.Steps = append(t.Steps, Step{name, fmt.Sprintf(format, args...)})
}

func (t *tracer) conclude(v Verdict, format string, args ...any) {
	t.Verdict, t.Reason = v, fmt.Sprintf(format, args...)
}

// Run traces a mapped address on this node.
func Run(config *remap.Config, r Request) (Result, error) {
	t := &tracer{Result: Result{Steps: []Step{}}, config: config, to: r.To, wait: r.Wait}
	for _, stage := range []func() error{t.translate, t.route, t.probe} {
		if err := stage(); err != nil || t.Verdict != "" {
			return t.Result, err
		}
	}
	return t.Result, nil
}

func (t *tracer) translate() error {
	status, err := t.config.Status()
	if err != nil {
		return err
	}
	if status.Refused != "" {
		t.step("config", "refused: %s", status.Refused)
	}
	var peers []peer.Peer
	for _, s := range status.Peers {
		if remote, ok := s.Peer.ToRemote(t.to); ok {
			t.before, t.drift = s, status.Drift
			t.step("translation", "%s is %s at peer %s", t.to, remote, s.Name)
			for _, fault := range t.drift {
				t.step("drift", "%s", fault)
			}
			return nil
		}
		peers = append(peers, s.Peer)
	}
	t.conclude(NotMapped, "%s", Unmapped(peers, t.to))
	return nil
}

func (t *tracer) route() error {
	conn, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	r, found, err := conn.Lookup(t.to)
	if err != nil {
		return err
	}
	if link, _ := conn.LinkAt(r.Index); found && link != nil {
		r.Dev = link.Attrs().Name
		t.step("route", "%s", r)
	}
	share, served := t.share()
	switch relayed := slices.Contains(t.before.Through, r.Via); {
	case found && relayed:
		t.step("gateway", "through %s, which holds the link", r.Via)
	case prefix.AnyContains(t.before.Closed, t.to):
		t.conclude(NoRoute, "%s", t.before.Fault)
	case !served && t.before.Device != "" && t.before.Kind != peer.Route:
		t.conclude(NoRoute, "no endpoint of peer %s serves this address: add it to an endpoint's subnets, or list an endpoint without subnets", t.before.Name)
	case !found:
		t.conclude(NoRoute, "this node has no route to %s: run causeway apply", t.to)
	case r.Dev != t.before.Device || r.Dst.Bits() == 0:
		t.conclude(NoRoute, "the route %s does not lead to the peer: run causeway apply, and delete that route if it still wins", r)
	case served:
		t.endpoint = t.before.Peer.Endpoints[share.Endpoint].Address
		if t.endpoint.IsValid() {
			t.step("endpoint", "%s to %s", t.before.Kind, t.endpoint)
		}
	}
	return nil
}

// share returns the endpoint's subnet that is the longest match for the address.
func (t *tracer) share() (best peer.Share, found bool) {
	for _, s := range t.before.Peer.Shares() {
		if s.Mapped.Contains(t.to) && s.Mapped.Bits() > best.Mapped.Bits() {
			best, found = s, true
		}
	}
	return best, found
}

// echo tries twice, since a first packet may be lost to a handshake or to ARP.
func (t *tracer) echo(e probe.Echo) (r probe.Result, err error) {
	e.To, e.Wait = cmp.Or(e.To, t.to), t.wait
	for try := 0; try < 2 && r.Outcome == probe.Silence && err == nil; try++ {
		r, err = e.Send()
	}
	return r, err
}

func (t *tracer) probe() error {
	r, err := t.echo(probe.Echo{})
	if err != nil {
		return err
	}
	switch r.Outcome {
	case probe.Answered:
		t.step("probe", "%s answered in %s", r.From, r.Took.Round(time.Microsecond))
		if len(t.drift) > 0 { // pods need forwarding, which the node's own ping does not test
			t.conclude(NodeDrift, "the address answers this node, but pods may be cut off, since the node differs from its plan (%s): run causeway apply", t.drift[0])
			return nil
		}
		return t.probeSize()
	case probe.Prohibited:
		t.step("probe", "refused as prohibited, by %s", r.From)
		t.explainRefusal(r.From)
		return nil
	case probe.Unreachable, probe.Expired:
		if _, far := t.before.Peer.ToRemote(r.From); far {
			t.step("probe", "unreachable, says %s", r.From)
			t.conclude(NoAnswer, "the link works, but the far side cannot deliver to this address: check that a pod or host has it")
			return nil
		}
		t.step("probe", "unreachable, says %s on our side", r.From)
		t.conclude(NoRoute, "%s cannot pass the packet on: run causeway trace there if it is a gateway, or check the next hop", r.From)
		return nil
	}
	t.step("probe", "no answer")
	return t.explainSilence()
}

func (t *tracer) explainRefusal(by netip.Addr) {
	switch _, far := t.before.Peer.ToRemote(by); {
	case !far:
		t.conclude(NoRoute, "the firewall of %s, on our side, rejects the packet: let it forward to the peer's mapped CIDRs", by)
	case t.before.Kind == peer.Route:
		t.conclude(NotExposed, "a firewall on the way to the peer refuses this address: have it admit our snat address")
	default:
		t.conclude(NotExposed, "the link works, but the far side refuses connections to this address: add it to expose there. "+
			"If causeway status there counts no %s, its firewall rejects them", remap.DropNotExposed)
	}
}

// probeSize finds the largest packet that comes back, by bisection.
func (t *tracer) probeSize() error {
	fits, fails := 64, t.before.MTU+1
	for size := t.before.MTU; fails-fits > 1; size = (fits + fails) / 2 {
		r, err := t.echo(probe.Echo{Size: size})
		if err != nil {
			return err
		}
		if r.Outcome == probe.Answered {
			fits = size
		} else {
			fails = size
		}
		t.wait = max(t.wait/2, min(t.wait, 250*time.Millisecond)) // the path has answered, so a shorter wait is enough
	}
	t.step("mtu", "packets of up to %d bytes come back; the plan has %d", fits, t.before.MTU)
	if fits < t.before.MTU {
		t.conclude(SmallMTU, "the path carries only %d bytes: set the peer's mtu to that on both sides, or raise the underlay's MTU", fits)
	} else {
		t.conclude(Healthy, "a probe of %d bytes came back through the translation", fits)
	}
	return nil
}

var dropAdvice = map[string]string{
	remap.DropSpoofed:    "the peer sends from addresses outside its remote CIDRs: make networks[].remote match its localCIDRs",
	remap.DropUnlisted:   "the peer's VXLAN packets come from an address that is not among its endpoints: list the address that they arrive from",
	remap.DropNoSource:   "this node has no address inside localCIDRs to send from: start a pod, or add such an address. Pods are not affected",
	remap.DropWrongRoute: "another route or routing rule takes the packets away from the link: find it with ip route get",
}

func (t *tracer) explainSilence() error {
	status, err := t.config.Status()
	if err != nil {
		return err
	}
	after := t.before
	if i := slices.IndexFunc(status.Peers, func(s remap.PeerStatus) bool { return s.Name == t.before.Name }); i >= 0 {
		after = status.Peers[i]
	}
	for _, reason := range []string{remap.DropSpoofed, remap.DropUnlisted, remap.DropNoSource, remap.DropWrongRoute} {
		if after.Drops[reason] > t.before.Drops[reason] {
			t.step("drops", "%s rose by %d", reason, after.Drops[reason]-t.before.Drops[reason])
			t.conclude(Dropped, "%s", dropAdvice[reason])
		}
	}
	if t.Verdict != "" {
		return nil
	}
	if len(t.drift) > 0 {
		t.conclude(NodeDrift, "this node differs from its plan (%s): run causeway apply", t.drift[0])
		return nil
	}
	// An ICMP time exceeded from the peer's node proves that the link works.
	for ttl := 1; ttl <= 1+min(1, len(t.before.Through)); ttl++ {
		r, err := t.echo(probe.Echo{TTL: ttl})
		if err != nil {
			return err
		}
		if _, far := t.before.Peer.ToRemote(r.From); far {
			t.step("link", "the far side's node answers")
			t.conclude(NoAnswer, "the link works, but nothing answers a ping at this address: check that a pod or host has it, and its firewall. A Service address never answers one")
			return nil
		}
	}
	switch {
	case len(t.before.Through) > 0:
		t.conclude(NoAnswer, "nothing comes back through the gateway: run causeway trace on it")
	case t.before.Kind == peer.Route:
		t.conclude(NoAnswer, "nothing comes back on %s: check the VPN or router, and that the far side admits and routes our snat address", t.before.Device)
	default:
		return t.explainTunnel(after)
	}
	return nil
}
