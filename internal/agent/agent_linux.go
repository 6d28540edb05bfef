package agent

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// Run runs the agent until ctx ends. It leaves the node as it is, so that a
// restart loses no packet.
func Run(ctx context.Context, config *rest.Config, o Options, log logr.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mgr, err := newManager(config, o, log)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(o.StateDir, 0o755), os.MkdirAll(o.keyDir(), 0o700)); err != nil {
		return fmt.Errorf("--state-dir: %w", err)
	}
	c := connections{cache: mgr.GetClient(), apiServer: mgr.GetAPIReader()}
	if c.events, err = newEventRecorder(ctx, config, mgr.GetScheme(), o.NodeName); err != nil {
		return err
	}
	if c.lease, err = newLeaseLock(config, o); err != nil {
		return err
	}
	if c.prober, err = ping.Open(); err != nil {
		return err
	}
	defer c.prober.Close()
	if c.routeEvents, c.nftablesEvents, err = subscribeToKernel(ctx); err != nil {
		return err
	}
	listener, err := listenForProbes(o.HealthAddress)
	if err != nil {
		return err
	}
	defer listener.Close()

	a := newAgent(o, c, clock.RealClock{}, log)
	defer a.close()
	crmetrics.Registry.MustRegister(a.metrics, a.metrics.failovers, a.metrics.repairs)
	if err := a.watchCluster(ctx, mgr.GetCache()); err != nil {
		return err
	}
	if !o.Egress { // it may have been on
		a.health.note(api.FindingEgress, egress.Remove())
	}
	// The manager does not run the loops, as it would hold them until the API server answers.
	runner := loop.Start(ctx, a.clock, a.loops()...)
	server := serveProbes(listener, runner.Check, a.ready)
	defer server.Close()

	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	select {
	case err = <-stopped:
	case <-ctx.Done(): // a manager that has never reached the API server does not stop
	}
	cancel()
	runner.Wait()
	return err
}
