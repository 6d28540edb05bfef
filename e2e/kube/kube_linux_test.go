//go:build kube

// Package kube_test runs the agent as a pod in two real clusters that have the
// same pod and service CIDRs.
//
//	zcluster.k8s.local                         lab-t.example.org
//	the only CNI, from the manifest            behind another CNI, from the chart
//
//	gw-1, gw-2  192.0.2.0/25    --+        +-- 203.0.113.0/24  gw-1, worker
//	                              router --+
//	worker      198.51.100.0/24 --+
//
// Each control plane has a machine of its own. flanneld does not run here: the
// second cluster has the conflist, routes and rules of its host-gw backend.
package kube_test

import (
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// TestTwoClusters brings the clusters up once. Each scenario finds them
// installed and peered, and leaves them so, which lets -run pick any of them.
func TestTwoClusters(t *testing.T) {
	w := newWorld(t)
	w.run("pods talk across nodes", podsTalkAcrossNodes)
	w.run("only nodes of different subnets use the overlay", overlayOnlyBetweenSubnets)
	w.run("pods talk across clusters", podsTalkAcrossClusters)
	w.run("a proxy reaches a remote pod through a Service", proxyReachesRemotePod)
	w.run("a proxy reaches a remote Service by its mapped ClusterIP", proxyReachesRemoteService)
	w.run("every node can hold the link", everyNodeHoldsTheLink)
	w.run("auto is clear of the cluster's ranges", autoIsClear)
	w.run("kubectl get peers follows the link", statusFollowsTheLink)
	w.run("doctor names a blocked port", doctorNamesBlockedPort)
	w.run("trace, status and translate work from a laptop", commandsWorkFromALaptop)
	w.run("the node's commands work in the agent's pod", commandsWorkInTheAgentsPod)
	w.run("kubectl runs the plugin", kubectlRunsThePlugin)
	w.run("a change reaches running pods", changeReachesRunningPods)
	w.run("the schema refuses a malformed Peer", schemaRefusesMalformedPeers)
	w.run("a bad Peer affects no other", badPeerAffectsNoOther)
	w.run("the chain follows the primary's file", chainFollowsThePrimary)
	w.run("repair", repair)
	w.run("no packet is lost while the agents restart", restartLosesNoPacket)
	w.run("pods start while the agent is down", podsStartWithoutTheAgent)
	// Before the API stops: a restart resets its count of refusals, and it refuses all until it has read the roles.
	w.run("the agent has the rights it needs and no others", leastPrivilege)
	w.run("errors on a laptop name the fix", laptopErrorsNameTheFix)
	w.run("a stream survives its gateway with the API stopped", streamSurvivesItsGateway)
	w.run("no agent has crashed", noAgentHasCrashed)
	w.run("uninstalling leaves the nodes clean", uninstallLeavesNodesClean) // must be last
}
