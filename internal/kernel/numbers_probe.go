package kernel

const (
	// ProbeMetric is the metric of the routes to and in the agent's probe pod. The routes
	// that stand in for those while the agent is stopped have the next.
	ProbeMetric     = 800_000
	HookProbeDNAT   = -105
	HookProbeSource = 75
)
