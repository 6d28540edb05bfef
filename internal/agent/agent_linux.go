package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/causeway-cni/causeway/conflist/install"
	"github.com/causeway-cni/causeway/internal/agent/failover"
	"github.com/causeway-cni/causeway/internal/agent/mesh"
	"github.com/causeway-cni/causeway/internal/agent/ping"
	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// agent is what the loops share.
type agent struct {
	Options
	log     logr.Logger
	client  client.Client // reads from the cache
	reader  client.Reader // reads from the API server
	nodes   *nodeCache
	mesh    *mesh.Mesh
	prober  *ping.Prober
	monitor *failover.Monitor
	health  *health
	metrics *metrics

	synced    atomic.Bool // the cache has held the whole cluster
	installed atomic.Pointer[install.Report]
	applied   atomic.Pointer[appliedState]

	peersWake                             signal // the cluster has changed
	statusWake                            signal
	nodeKernelChanged, peersKernelChanged signal // the kernel may have

	egressWake, allocateWake signal
	egressStates             atomic.Pointer[map[string]nodeState] // of the nodes that may hold an address
	egressReport             atomic.Pointer[api.EgressReport]
}

// Run runs the agent until ctx ends. It leaves the node as it is, so that a
// restart loses no packet.
func Run(ctx context.Context, config *rest.Config, o Options, log logr.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mgr, err := newManager(config, o, log)
	if err != nil {
		return err
	}
	a, err := newAgent(mgr, o, log)
	if err != nil {
		return err
	}
	defer a.prober.Close()
	status, err := newStatusLoop(ctx, a, config)
	if err != nil {
		return err
	}
	server, err := serveHealth(o.HealthAddress, a.health.alive, a.ready)
	if err != nil {
		return err
	}
	defer server.Close()
	awaitCluster, err := a.watchCluster(ctx, mgr.GetCache())
	if err := errors.Join(err, a.watchKernel(ctx)); err != nil {
		return err
	}
	if !o.Egress { // it may have been on
		a.health.note(api.FindingEgress, egress.Remove())
	}
	// These are not the manager's to run, as it would hold them until the API server answers.
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){a.monitor.Run, (&nodeLoop{agent: a}).run, (&peersLoop{agent: a}).run} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Go(func() {
		if awaitCluster() {
			loops.Go(func() { status.run(ctx) })
			if o.Egress {
				loops.Go(func() { (&egressLoop{agent: a}).run(ctx) })
			}
			newReportLoop(a, status.events).run(ctx)
		}
	})
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	select {
	case err = <-stopped:
	case <-ctx.Done(): // a manager that has never reached the API server does not stop
	}
	cancel()
	loops.Wait()
	return err
}

func newAgent(mgr manager.Manager, o Options, log logr.Logger) (a *agent, err error) {
	a = &agent{
		Options: o, log: log, client: mgr.GetClient(), reader: mgr.GetAPIReader(), health: &health{log: log, outcomes: map[string]error{}, busy: map[string]time.Time{}},
		mesh:      mesh.New(mesh.Config{Cluster: o.ClusterCIDRs, Mode: o.Overlay, Port: o.OverlayPort, VNI: o.OverlayVNI, MTU: o.MTU}),
		peersWake: newSignal(), statusWake: newSignal(), nodeKernelChanged: newSignal(), peersKernelChanged: newSignal(),
		egressWake: newSignal(), allocateWake: newSignal(),
	}
	if err := errors.Join(os.MkdirAll(o.StateDir, 0o755), os.MkdirAll(o.keyDir(), 0o700)); err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	if a.prober, err = ping.Open(); err != nil {
		return nil, err
	}
	a.nodes, a.monitor = newNodeCache(o, newSignal(), a.peersWake), failover.NewMonitor(o.NodeName, a.prober, o.GatewayPort, o.ClusterCIDRs)
	a.metrics = newMetrics(a)
	return a, nil
}

// repaired records what a loop had to repair although nothing had changed in the cluster.
func (a *agent) repaired(part string, faults []string) {
	if len(faults) > 0 {
		a.metrics.repairs.WithLabelValues(part).Inc()
		a.log.Info("Repaired", "part", part, "faults", len(faults), "first", faults[0])
	}
}
