package agent

import (
	"context"
	"testing"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/agent/ping"
)

// emptyCache has no pools and no namespaces.
type emptyCache struct{ client.Client }

func (emptyCache) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestEgressForgetsNodesThatLeaveWhileItsOwnNodeIsGone(t *testing.T) {
	o := Options{NodeName: "self"}
	l := &egressLoop{
		options: o, clock: clock.RealClock{}, cache: emptyCache{}, prober: &ping.Prober{}, gossip: &gossipSession{},
		nodes:  newNodeCache(o, loop.NewSignal(), loop.NewSignal()),
		states: map[string]nodeState{"self": {}, "stays": {}, "deleted": {}, "unaddressed": {}},
	}
	l.nodes.set("stays", testNode("stays", "", "192.0.2.2"))
	l.nodes.set("unaddressed", testNode("unaddressed", "", ""))
	if err := l.refresh(t.Context()); err == nil {
		t.Error("the missing Node is no error")
	}
	if states, _ := l.liveness(); len(states) != 2 || !states["self"].alive || !states["stays"].alive {
		t.Errorf("the nodes are %+v, want self and stays alive", states)
	}
}
