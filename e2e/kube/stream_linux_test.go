//go:build kube

package kube_test

import (
	"net/netip"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// stream starts a flow to a pod that serves, and waits until it runs.
func (w *world) stream(network string, from *cluster.Pod, to netip.Addr) *lab.Flow {
	w.Helper()
	flow := from.Flow(network, port80(to))
	w.Cleanup(flow.Stop)
	lab.AwaitProgress(cluster.Patience, flow)
	return flow
}

// finishStream fails the test unless the flow still runs and has lost no line.
func finishStream(flow *lab.Flow) {
	lab.AwaitProgress(cluster.Patience, flow)
	flow.Finish(cluster.Patience)
}
