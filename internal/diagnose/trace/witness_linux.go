package trace

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// probeAddresses returns, mapped, those of the endpoints that may carry the traced packets.
// Only a gateway knows which of a peer's gateways it has chosen.
func (t *tracer) probeAddresses() (addrs []netip.Addr) {
	serving, _ := nodefault.EndpointFor(t.before.Peer, t.to)
	endpoints := []peer.Endpoint{serving}
	for _, e := range t.before.Peer.Endpoints {
		if t.before.Device == "" && len(e.Subnets)+len(serving.Subnets) == 0 && e.Probe != serving.Probe {
			endpoints = append(endpoints, e)
		}
	}
	for _, e := range endpoints {
		if mapped, ok := t.before.Peer.ToMapped(e.Probe); ok {
			addrs = append(addrs, mapped)
		}
	}
	return addrs
}

// prober returns who tests the link by sending to addr. It prefers a sender under no network
// policy, but on a standby only a pod's packets take the way that is being traced.
func (t *tracer) prober(addr netip.Addr) sender {
	switch {
	case addr.Is6() != t.To.Is6(): // a sender is chosen for one family
		return node
	case t.isStandby():
		return t.from
	}
	return t.neutral
}

// answeringProbeAddress returns a probe address that answers a ping, which passes any expose.
func (t *tracer) answeringProbeAddress(prober func(netip.Addr) sender) (netip.Addr, bool) {
	addrs := t.probeAddresses()
	results := inParallel(addrs, func(addr netip.Addr) probe.Result { return t.ping(prober(addr), probe.Echo{To: addr}) })
	if i := slices.IndexFunc(results, func(r probe.Result) bool { return r.Outcome == probe.Answered }); i >= 0 {
		return addrs[i], true
	}
	return netip.Addr{}, false
}

// dialProbePort dials the far agent's responder. It returns false if no probe address answers a ping.
func (t *tracer) dialProbePort(dialer func(netip.Addr) sender) (probe.Result, bool) {
	addr, found := t.answeringProbeAddress(t.prober)
	if !found {
		return probe.Result{}, false
	}
	to := netip.AddrPortFrom(addr, kernel.ProbePort)
	r := t.dial(dialer(addr), to)
	t.step("link", "TCP to the endpoint's probe address %s: %s", to, t.describe(r))
	return r, true
}

// firstFarHop returns the least TTL at which a ping for the address draws an answer from the far side.
func (t *tracer) firstFarHop() (ttl int, found bool) {
	from := t.prober(t.to)
	// This node, Cilium's detour, a gateway and the far node may each take one.
	results := inParallel([]int{1, 2, 3, 4}, func(ttl int) probe.Result { return t.ping(from, probe.Echo{TTL: ttl}) })
	i := slices.IndexFunc(results, func(r probe.Result) bool { return t.isFar(r.From) })
	return i + 1, i >= 0
}

// farSideAnswers reports whether anything comes back by the way that the traced packets take.
func (t *tracer) farSideAnswers() bool {
	var hopAnswers bool
	var wg sync.WaitGroup
	wg.Go(func() { _, hopAnswers = t.firstFarHop() })
	addr, probeAnswers := t.answeringProbeAddress(t.prober)
	wg.Wait()
	switch {
	case hopAnswers:
		t.step("link", "the far side's node answers")
		t.linkWorks = true
	case probeAnswers && (!t.isStandby() || prefix.AnyContains(t.config.LocalCIDRs, t.from.addr)): // from elsewhere it takes a standby's own link
		t.step("link", "the endpoint's probe address %s answers", addr)
		t.linkWorks = true
	}
	return t.linkWorks
}
