package agent

import (
	"net/netip"
	"testing"

	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestAGatewayNamesAWrongKeyWhicheverItTakesForActive(t *testing.T) {
	endpoint := peer.Endpoint{Probe: netip.MustParseAddr("10.71.0.1")}
	j := &judge{
		node:           "gw-1",
		diagnoses:      &diagnoses{byEndpoint: map[downEndpoint]*diagnosis{{peer: "west", probe: endpoint.Probe}: {reason: api.ReasonKeyMismatch}}},
		clusterVerdict: func(string) health.Verdict { return health.Broken.Because(health.ReasonProbeLost, "silence") },
	}
	for _, active := range []string{"gw-1", "gw-2"} {
		var v failover.View
		v.Peer, v.Endpoint, v.Gateway = peer.Peer{Name: "west", Endpoints: []peer.Endpoint{endpoint}}, peering.EndpointName(endpoint), active
		if cause := j.linkCause(v); cause.Reason != health.ReasonKeyMismatch {
			t.Errorf("with %s active, the cause is %q", active, cause.Reason)
		}
	}
}
