//go:build kube

package kube_test

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

func streamSurvivesItsGateway(w *world) {
	s := w.east
	active, standby := s.gateways[0], s.gateways[1]
	s.awaitGateway(active)
	local, remote := s.pods[s.worker], s.other.pods[s.other.worker]
	connections := []*lab.Flow{
		w.stream("tcp", local, s.sees(remote.IPs[0])),
		w.stream("tcp", local, s.sees(remote.IPs[1])),
		w.stream("tcp", remote, s.other.sees(local.IPs[0])),
	}
	// TCP backs off, so its pause is longer than the outage. That of UDP is not.
	gauge := w.stream("udp", local, s.sees(remote.IPs[0]))

	for _, s := range w.clusters() {
		s.StopAPIServer()
	}
	w.Cleanup(func() {
		w.fabric.Heal(active.Node)
		for _, s := range w.clusters() {
			s.StartAPIServer()
		}
		w.awaitPeering()
	})
	s.expectCarrier(active, connections[0])
	w.fabric.Cut(active.Node)
	for _, stream := range append(connections, gauge) {
		lab.AwaitProgress(cluster.Patience, stream)
		w.Logf("%s", stream)
	}
	s.expectCarrier(standby, connections[0])

	w.fabric.Heal(active.Node)
	s.expectCarrier(active, connections[0])
	for _, stream := range connections {
		finishStream(stream)
	}
}

func (s *testCluster) awaitGateway(n *cluster.Node) {
	s.w.Helper()
	s.w.eventually(func() error {
		if active := s.peer().ActiveGateway; active != n.Name {
			return fmt.Errorf("the active gateway is %q, want %s", active, n.Name)
		}
		return nil
	})
}

// expectCarrier waits until the worker's stream leaves the cluster by a gateway.
func (s *testCluster) expectCarrier(gateway *cluster.Node, stream *lab.Flow) {
	s.w.Helper()
	wire, far := gateway.Capture("eth0"), s.other.gateways[0].IPs[0]
	source := s.pods[s.worker].IPs[0]
	s.w.eventually(func() error {
		lab.AwaitProgress(cluster.Patience, stream)
		for _, p := range wire.Packets() {
			if inner, ok := p.VXLAN(); ok && p.Dst == far && inner.Src == source {
				return nil
			}
		}
		return fmt.Errorf("%s does not carry %s", gateway.Name, stream)
	})
}

func restartLosesNoPacket(w *world) {
	var streams []*lab.Flow
	for _, s := range w.clusters() {
		from, neighbour, remote := s.pods[s.worker], s.pods[s.gateways[0]], s.other.pods[s.other.worker]
		for family := range podCIDRs {
			streams = append(streams, w.stream("udp", from, neighbour.IPs[family]), w.stream("udp", from, s.sees(remote.IPs[family])))
		}
	}
	before, mapped := slices.Concat(w.east.agents(), w.west.agents()), w.east.peer().Networks
	for _, s := range w.clusters() {
		s.Kubectl("rollout", "restart", "--namespace", namespace, "daemonset/causeway-agent")
	}
	w.east.awaitAgents()
	w.west.awaitAgents()
	for _, agent := range slices.Concat(w.east.agents(), w.west.agents()) {
		if slices.ContainsFunc(before, func(old agentPod) bool { return old.Metadata == agent.Metadata }) {
			w.Fatalf("the agent of %s was not restarted", agent.Spec.NodeName)
		}
	}
	w.awaitPeering()
	for _, stream := range streams {
		finishStream(stream)
		w.Logf("%s", stream)
	}
	if now := w.east.peer().Networks; !slices.Equal(now, mapped) {
		w.Errorf("the mapped CIDRs went from %v to %v", mapped, now)
	}
}

func podsStartWithoutTheAgent(w *world) {
	selectNodes := func(s *testCluster, value string) {
		w.must(s.Request(http.MethodPatch, daemonSet, `{"spec": {"template": {"spec": {"nodeSelector": {"absent": `+value+`}}}}}`, nil))
	}
	for _, s := range w.clusters() {
		selectNodes(s, `"label"`)
	}
	w.Cleanup(func() {
		for _, s := range w.clusters() {
			selectNodes(s, "null")
		}
		w.east.awaitAgents()
		w.west.awaitAgents()
		w.awaitPeering()
	})
	w.east.awaitNoAgents()
	w.west.awaitNoAgents()
	for _, s := range w.clusters() {
		p, neighbour := s.runPod(s.worker, "no-agent"), s.pods[s.gateways[0]]
		p.Expect("tcp", port80(neighbour.IPs[0]), neighbour.Name, p.IPs[0].String())
		s.expectRemote(p, s.other.pods[s.other.worker])
	}
}

// repair does damage that no failover can route around. Each script fails if it
// finds nothing to damage.
func repair(w *world) {
	const (
		eachTable   = `tables=$(nft list tables | grep causeway); echo "$tables" | sed "s/^/$1 /" | nft -f -`
		eachVXLAN   = `links=$(ip -brief link show type vxlan | grep -o '^[^ @]*'); for l in $links; do ip link delete $l; done`
		deleteRoute = `route=$(ip route show table all "$1" type unicast | head -1); ip route delete $route`
	)
	east, west := w.east, w.west
	crossing := w.crossing()
	from, to := east.pods[east.gateways[0]], east.pods[east.gateways[1]]
	for _, damage := range []struct {
		name        string
		node        *cluster.Node
		script, arg string
	}{
		{"flushed rules", west.gateways[0], eachTable, "flush"},
		{"deleted tables", west.gateways[0], eachTable, "delete"},
		{"a deleted tunnel", west.gateways[0], eachVXLAN, ""},
		{"a deleted overlay", east.worker, eachVXLAN, ""},
		{"a deleted route to a node", from.Node, deleteRoute, to.Node.PodCIDRs[0].String()},
		{"a deleted route to a peer", east.worker, deleteRoute, east.peer().Networks[0].Mapped.String()},
	} {
		damage.node.Sh(damage.script, damage.arg)
		w.timed("repairing "+damage.name, func() {
			w.eventually(func() error {
				if err := reaches(from, to, to.IPs[0], from.IPs[0]); err != nil {
					return fmt.Errorf("%s: %w", damage.name, err)
				}
				if err := crossing(); err != nil {
					return fmt.Errorf("%s: %w", damage.name, err)
				}
				return nil
			})
		})
	}
	w.awaitPeering()
}
