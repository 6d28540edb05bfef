package agent

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/agent/podprobe"
	verdict "github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// evidence is all that one node knows of a peer. Its verdict is the only one: the Peer's
// status, the NodeReport, the metrics and the commands all show that.
type evidence struct {
	node  string
	entry *peering.Entry
	view  failover.View // of the quick probes; zero while the peer is being applied
	fault error         // why this node cannot serve the peer

	probes     *probeResult // of the probe pod; nil until there is one for this view
	noProbePod error
	wrongCIDRs error
	agentless  []string // gateways
	// linkCause is why the link is silent, as this node has found by holding it, or else the active gateway.
	linkCause verdict.Verdict
}

// judge gathers evidence, and reaches verdicts.
type judge struct {
	node      string
	health    *health
	monitor   *failover.Monitor
	probes    *probeLoop
	diagnoses *diagnoses
	// clusterVerdict returns that of a Peer's status, or the zero Verdict.
	clusterVerdict func(peer string) verdict.Verdict

	settled sync.Map // each peer's verdict from before a handover, by name
}

// judging returns the verdict on a peer, and the result of its probes if there is one.
type judging func(e *peering.Entry, v failover.View, fault error) (verdict.Verdict, *probeResult)

// begin reads once what the verdicts on all peers share.
func (j *judge) begin() judging {
	wrongCIDRs, agentless := j.health.outcome(api.FindingCIDRs), j.monitor.SilentGateways()
	return func(entry *peering.Entry, v failover.View, fault error) (verdict.Verdict, *probeResult) {
		e := evidence{node: j.node, entry: entry, view: v, fault: fault, wrongCIDRs: wrongCIDRs, agentless: agentless}
		e.probes, e.noProbePod = j.probes.result(v)
		if v.State == ping.Down {
			e.linkCause = j.linkCause(v)
		}
		if before, known := j.settled.Load(entry.Spec.Name); known && v.HandingOver { // probes may be lost then, though no pod's packet is
			return before.(verdict.Verdict), e.probes
		}
		reached := e.verdict()
		j.settled.Store(entry.Spec.Name, reached)
		return reached, e.probes
	}
}

// linkCause returns the zero Verdict if no cause is known. The active gateway never repeats
// the Peer's status, which follows from its own verdict.
func (j *judge) linkCause(v failover.View) verdict.Verdict {
	if v.Gateway == "" || v.Gateway == j.node {
		cause, _ := j.diagnoses.ofActiveEndpoint(v)
		return cause
	}
	if cause := j.clusterVerdict(v.Peer.Name); cause.State == verdict.Broken && (strings.HasPrefix(cause.Message, "on the node "+v.Gateway+": ") ||
		cause.Reason == verdict.ReasonKeyMismatch || cause.Reason == verdict.ReasonPortClosed) {
		return cause
	}
	return verdict.Verdict{}
}

func (h *health) outcome(code string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outcomes[code]
}

func (e evidence) verdict() verdict.Verdict {
	v := e.view
	_, closed := errors.AsType[closedFault](e.fault) // a probe tests one network only
	switch {
	case e.entry.Accepted.GatewaySelector != nil && len(e.entry.Gateways) == 0:
		return verdict.Broken.Because(verdict.ReasonNoGateway, "no Linux node matches spec.gatewaySelector, so the peer's traffic is refused: label one")
	case e.fault != nil && (closed || v.State != ping.Up):
		return verdict.Broken.Because(verdict.ReasonNodeRefuses, "on the node %s: %v", e.node, e.fault)
	case v.State == ping.Up:
		return e.whileAnswering()
	case v.Peer.Name == "", v.State == ping.Unknown && len(v.Serving) > 0:
		return probing
	}
	return e.whileSilent()
}

var probing = verdict.Unknown.Because(verdict.ReasonProbing, "the first probes are under way")

func (e evidence) probeAddresses() string {
	return strings.Join(e.view.Serving[:min(len(e.view.Serving), 5)], ", ")
}

// whileAnswering judges a peer that answers the node's own pings, which is not enough.
func (e evidence) whileAnswering() verdict.Verdict {
	var found []verdict.Verdict
	switch {
	case e.noProbePod != nil:
		found = append(found, verdict.Unknown.Because(verdict.ReasonNoProbe, "%s answers the node %s, which cannot probe as a pod would: %v", e.probeAddresses(), e.node, e.noProbePod))
	case e.probes == nil:
		return probing
	case e.probes.byOwnLink && ownLinkIsLost(e.view): // the pods of a standby do not take that link
		found = append(found, verdict.Degraded.Because(verdict.ReasonStandbyLost, "the gateway %s does not reach %s by its own link, so it cannot stand in", e.node, e.probeAddresses()).
			WithFix(verdict.FixAskPeer))
	default:
		found = append(found, e.probes.path)
	}
	if e.wrongCIDRs != nil { // before the mismatches, of which it may be the cause
		found = append(found, verdict.Degraded.Because(verdict.ReasonWrongCIDRs, "%v", e.wrongCIDRs))
	}
	if e.probes != nil {
		found = append(found, e.probes.Mismatches...)
	}
	worst := verdict.Worst(append(found, standbyFaults(e.view, e.agentless)...)...)
	if worst.State == verdict.Healthy {
		worst.Message = e.probeAddresses() + " answers through the translation, as it would a pod"
	}
	return worst
}

// whileSilent judges a peer of which some endpoint that carries traffic does not answer the node's own pings.
func (e evidence) whileSilent() verdict.Verdict {
	v, gateway := e.view, cmp.Or(e.view.Gateway, e.node)
	if cause, found := e.causeOfSilence(); found {
		return cause
	}
	switch {
	case v.GatewayState == ping.Down:
		return verdict.Broken.Because(verdict.ReasonGatewayDown, "the gateway %s does not answer the node %s, and no other works", gateway, e.node)
	case e.linkCause.State != "":
		return e.linkCause
	case len(v.Serving) == 0 && v.Pair != ping.Down:
		return verdict.Unknown.Because(verdict.ReasonNoProbe, "there is no address to probe: set probe on each endpoint, or on the route")
	case len(v.Serving) == 0:
		return verdict.Broken.Because(verdict.ReasonNoLink, "the gateway %s cannot hold the link", gateway).WithFix("kubectl get nodereport %s -o yaml", gateway)
	case v.Pair == ping.Up && gateway != e.node && v.Endpoint != "":
		return verdict.Broken.Because(verdict.ReasonNodeCannotReach, "%s answers the gateway %s, but not the node %s", e.probeAddresses(), gateway, e.node).WithFix(verdict.FixAskPeer)
	}
	return verdict.Broken.Because(verdict.ReasonProbeLost, "%s does not answer by the link of %s", e.probeAddresses(), gateway).WithFix(verdict.FixAskPeer)
}

// causeOfSilence returns what the probe pod has found out about the silence.
func (e evidence) causeOfSilence() (verdict.Verdict, bool) {
	if e.probes == nil {
		return verdict.Verdict{}, false
	}
	switch path := e.probes.path; {
	case path.State != verdict.Healthy:
		return path, path.Reason != verdict.ReasonProbeLost
	case isSilent(e.view, e.probes.target):
		return verdict.Degraded.Because(verdict.ReasonProbeRefused, "%s answers pods of the node %s, but not the node's own pings, so nothing can fail over there", e.probeAddresses(), e.node).
			WithFix("let the node's firewall pass its own ICMP echo to %s", e.probeAddresses()), true
	}
	// Other endpoints of a mesh answer, and the far side has said which nodes it has.
	i := slices.IndexFunc(e.probes.Mismatches, func(m verdict.Verdict) bool { return m.Reason == verdict.ReasonEndpointDeleted })
	if i < 0 || len(e.probes.Gone) < len(e.view.Serving) {
		return verdict.Verdict{}, false
	}
	deleted := e.probes.Mismatches[i]
	if servesWholeNetwork(e.view.Peer, e.probes.Gone) {
		deleted.State = verdict.Broken
	}
	return deleted, true
}

// servesWholeNetwork reports whether one of the endpoints has more behind it than its own
// pods, as the one that takes the Services' traffic in a mesh has.
func servesWholeNetwork(p peer.Peer, endpoints []podprobe.Endpoint) bool {
	return slices.ContainsFunc(p.Shares(), func(s peer.Share) bool {
		isOne := func(e podprobe.Endpoint) bool { return e.Probe == p.Endpoints[s.Endpoint].Probe }
		return slices.Contains(p.Networks, s.Network) && slices.ContainsFunc(endpoints, isOne)
	})
}
