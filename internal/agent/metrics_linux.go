package agent

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

var (
	readyMetric       = prometheus.NewDesc("causeway_agent_ready", "Whether the node matches the cluster.", nil, nil)
	nodesMetric       = prometheus.NewDesc("causeway_nodes", "Nodes that the agent knows of.", nil, nil)
	unreachableMetric = prometheus.NewDesc("causeway_nodes_unreachable", "Probed nodes that do not answer this one.", nil, nil)
	findingsMetric    = prometheus.NewDesc("causeway_findings", "Findings in this node's report.", nil, nil)
	peerMetric        = prometheus.NewDesc("causeway_peer_ready", "Whether this node's probes, which take a pod's way, come back.", []string{"peer"}, nil)
	degradedMetric    = prometheus.NewDesc("causeway_peer_degraded", "Whether traffic passes, but not all of it, or with no standby.", []string{"peer"}, nil)
	verdictMetric     = prometheus.NewDesc("causeway_peer_verdict", "1, with this node's verdict on the peer in its labels.", []string{"peer", "state", "reason"}, nil)
	roundTripMetric   = prometheus.NewDesc("causeway_peer_round_trip_seconds", "The time that the last ping from this node's probe pod took.", []string{"peer"}, nil)
	gatewayMetric     = prometheus.NewDesc("causeway_peer_active_gateway", "1 for the gateway that this node sends through.", []string{"peer", "gateway"}, nil)
	endpointMetric    = prometheus.NewDesc("causeway_peer_endpoint_up", "Whether an endpoint answers by this node's own link.", []string{"peer", "endpoint"}, nil)
)

// measured is the node's report, and the round-trip time of each peer that answers.
type measured struct {
	api.NodeStatus
	roundTrips map[string]time.Duration
}

// metrics are the node's report as gauges, and two counters.
type metrics struct {
	ready              func() error
	clusterSize        func() int
	report             atomic.Pointer[measured]
	failovers, repairs *prometheus.CounterVec
}

func newMetrics(ready func() error, clusterSize func() int) *metrics {
	m := &metrics{
		ready:       ready,
		clusterSize: clusterSize,
		failovers:   prometheus.NewCounterVec(prometheus.CounterOpts{Name: "causeway_failovers_total", Help: "Moves of traffic to another gateway or endpoint."}, []string{"peer"}),
		repairs:     prometheus.NewCounterVec(prometheus.CounterOpts{Name: "causeway_repairs_total", Help: "Times that something of Causeway's was found missing or changed."}, []string{"part"}),
	}
	for _, part := range []string{"routes", "veth", "peers"} {
		m.repairs.WithLabelValues(part)
	}
	return m
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{readyMetric, nodesMetric, unreachableMetric, findingsMetric, peerMetric, degradedMetric, verdictMetric, roundTripMetric, gatewayMetric, endpointMetric} {
		out <- d
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	one := map[bool]int{true: 1}
	gauge(readyMetric, one[m.ready() == nil])
	gauge(nodesMetric, m.clusterSize())
	report := m.report.Load()
	if report == nil {
		return
	}
	gauge(unreachableMetric, len(report.Unreachable))
	gauge(findingsMetric, len(report.Findings))
	for _, p := range report.Peers {
		gauge(peerMetric, one[p.Ready == metav1.ConditionTrue], p.Name)
		gauge(degradedMetric, one[p.Degraded], p.Name)
		gauge(verdictMetric, 1, p.Name, string(p.Verdict().State), p.Reason)
		if took, answered := report.roundTrips[p.Name]; answered {
			out <- prometheus.MustNewConstMetric(roundTripMetric, prometheus.GaugeValue, took.Seconds(), p.Name)
		}
		if p.ActiveGateway != "" {
			gauge(gatewayMetric, 1, p.Name, p.ActiveGateway)
		}
		seen := map[string]bool{} // a series that is given twice fails the whole scrape
		for _, e := range p.Endpoints {
			if e.State != "Unknown" && !seen[e.Address] {
				seen[e.Address] = true
				gauge(endpointMetric, one[e.State == "Up"], p.Name, e.Address)
			}
		}
	}
}
