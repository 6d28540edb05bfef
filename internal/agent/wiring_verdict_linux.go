package agent

import "github.com/causeway-cni/causeway/internal/agent/loop"

// verdictLoops returns the loops that judge the node and its peers, and publish the result.
func (a *agent) verdictLoops(leader *election) []loop.Loop {
	doctor := &doctorLoop{discovery: a.options.Discovery, resyncPeriod: a.resyncPeriod}
	writer := &reportWriter{
		nodeName: a.options.NodeName, clock: a.clock, failures: errorLog{log: a.log, message: "Could not write the NodeReport"},
		client: a.cache, apiServer: a.apiServer, events: a.events, resyncPeriod: a.resyncPeriod, submitted: loop.NewSignal(),
	}
	report := &reportLoop{
		options: a.options, clock: a.clock, health: a.health, ready: a.ready, nodes: a.nodes, monitor: a.monitor,
		nodeProber: nodeProber{a.options, a.nodes, a.mesh, a.prober}, diagnoses: newDiagnoses(),
		installed: &a.installed, applied: &a.applied, egressReport: &a.egressReport, doctorFindings: &doctor.findings,
		latest: &a.metrics.report, submit: writer.submit,
	}
	status := &peerStatusLoop{
		options: a.options, log: a.log, health: a.health, ready: a.ready, client: a.cache, events: a.events,
		nodes: a.nodes, monitor: a.monitor, applied: &a.applied, currentTerm: leader.currentTerm,
		degraded: degradedNodes{self: a.options.NodeName, clock: a.clock, apiServer: a.apiServer, nodes: a.nodes, resyncPeriod: a.resyncPeriod},
	}
	return []loop.Loop{doctor.loop(), report.loop(), writer.loop(), status.loop(a.statusWake)}
}
