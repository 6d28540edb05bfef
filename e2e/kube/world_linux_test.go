//go:build kube

package kube_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

const gatewayLabel = "causeway.dev/gateway=true"

// Both clusters have these, IPv4 first.
var (
	podCIDRs     = []string{"10.244.0.0/16", "fd00:244::/56"}
	serviceCIDRs = []string{"10.96.0.0/16", "fd00:96::/112"}
)

// A world is the two clusters. Its T is that of the scenario in progress, so a
// failure or a cleanup in the lab belongs to that scenario.
type world struct {
	*testing.T
	lab        *lab.Lab
	fabric     *cluster.Fabric
	east, west *testCluster
}

// A testCluster is a cluster with one pod on each node, which serves on port 80.
type testCluster struct {
	*cluster.Cluster
	w        *world
	other    *testCluster
	gateways []*cluster.Node
	worker   *cluster.Node
	pods     map[*cluster.Node]*cluster.Pod
	clean    map[*cluster.Node][]string // each node's state before the installation
}

func newWorld(t *testing.T) *world {
	w := &world{T: t}
	w.lab = lab.New(w)
	w.fabric = cluster.NewFabric(w.lab)
	w.timed("starting the clusters", func() {
		w.east = w.newCluster("zcluster.k8s.local", "iptables", "192.0.2.10/25", "2001:db8:1::10/64")
		w.east.addGateway("gw-1", "192.0.2.11/25", "2001:db8:1::11/64")
		w.east.addGateway("gw-2", "192.0.2.12/25", "2001:db8:1::12/64")
		w.east.worker = w.east.addNode("worker", nil, "198.51.100.13/24", "2001:db8:2::13/64")

		w.west = w.newCluster("lab-t.example.org", "nftables", "203.0.113.10/24", "2001:db8:3::10/64")
		w.west.addGateway("gw-1", "203.0.113.11/24", "2001:db8:3::11/64")
		w.west.worker = w.west.addNode("worker", nil, "203.0.113.12/24", "2001:db8:3::12/64")
		w.east.other, w.west.other = w.west, w.east
	})
	w.timed("installing", w.install)
	w.timed("peering", func() { w.peerClusters(gatewayLabel) })
	return w
}

func (w *world) newCluster(name, proxyMode string, addresses ...string) *testCluster {
	config := cluster.Config{Name: name, PodCIDRs: podCIDRs, ServiceCIDRs: serviceCIDRs, ProxyMode: proxyMode}
	return &testCluster{
		Cluster: cluster.New(w, w.fabric.Machine("control."+name, addresses...), config),
		w:       w,
		pods:    map[*cluster.Node]*cluster.Pod{},
		clean:   map[*cluster.Node][]string{},
	}
}

func (s *testCluster) addGateway(name string, addresses ...string) {
	s.gateways = append(s.gateways, s.addNode(name, []string{gatewayLabel}, addresses...))
}

func (s *testCluster) addNode(name string, labels []string, addresses ...string) *cluster.Node {
	machine := s.w.fabric.Machine(name+"."+s.Name, addresses...)
	machine.Sysctl("net.ipv4.conf.all.rp_filter", "1")
	n := s.Join(machine, labels...)
	n.Import(imageFile())
	return n
}

func (w *world) clusters() []*testCluster { return []*testCluster{w.east, w.west} }

func (s *testCluster) startPods() {
	s.AwaitReady()
	var specs []cluster.PodSpec
	for _, n := range s.Nodes {
		specs = append(specs, cluster.PodSpec{Name: "on." + n.Name, Node: n})
	}
	for _, p := range s.Run(specs...) {
		if len(p.IPs) != len(podCIDRs) {
			s.w.Fatalf("%s has the addresses %v, want one of each family", p.Name, p.IPs)
		}
		p.Serve(80)
		s.pods[p.Node] = p
	}
}

// runPod starts a pod that lasts as long as the scenario.
func (s *testCluster) runPod(n *cluster.Node, name string) *cluster.Pod {
	s.w.Helper()
	p := n.RunPod(name)
	s.w.Cleanup(func() { s.Delete(p) })
	return p
}

// create applies a manifest for as long as the scenario lasts.
func (s *testCluster) create(manifest string) {
	s.w.Helper()
	s.Apply(manifest)
	s.w.Cleanup(func() {
		_, err := s.Try(manifest, "kubectl", "delete", "--filename=-")
		s.w.must(err)
	})
}

func (w *world) run(name string, scenario func(*world)) {
	parent := w.T
	parent.Run(name, func(t *testing.T) {
		w.T = t
		t.Cleanup(func() { w.T = parent })
		defer w.explainFailure()
		scenario(w)
	})
}

// explainFailure shows the agents' logs, which a later scenario may delete.
func (w *world) explainFailure() {
	if !w.Failed() {
		return
	}
	for _, s := range w.clusters() {
		for _, n := range s.Nodes {
			log, _ := n.Try("sh", "-c", "tail -qn 15 /var/log/pods/"+namespace+"_*/agent/*.log")
			w.Logf("the agent of %s:\n%s", n.Name, log)
		}
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) eventually(f func() error) {
	w.Helper()
	w.must(cluster.Await(f))
}

// timed logs how long f took. A loaded machine decides that too, so no test
// checks it.
func (w *world) timed(what string, f func()) {
	w.Helper()
	start := time.Now()
	f()
	w.Logf("%s took %v", what, time.Since(start).Round(time.Millisecond))
}

func port80(addr netip.Addr) string { return netip.AddrPortFrom(addr, 80).String() }

// reaches returns nil if a request to an address is answered by the pod, which
// sees it come from source. It gives up soon, and is meant to be repeated.
func reaches(from, to *cluster.Pod, addr, source netip.Addr) error {
	reply, err := from.Dial("udp", port80(addr), lab.Timeout(200*time.Millisecond))
	if err != nil {
		return fmt.Errorf("%s to %s at %s: %w", from.Name, to.Name, addr, err)
	}
	if reply.Name != to.Name || reply.Source.Addr() != source {
		return fmt.Errorf("%s to %s reached %s from %s, want %s from %s", from.Name, addr, reply.Name, reply.Source.Addr(), to.Name, source)
	}
	return nil
}
