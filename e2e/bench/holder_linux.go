package main

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

const twoSitePool = `
apiVersion: causeway.dev/v1alpha1
kind: EgressPool
metadata: {name: sites}
spec:
  nodeSelector: {matchLabels: {egress: "true"}}
  topologyLabel: site
  cidrAssignments:
    - {cidr: 10.36.80.240/29, labelValue: a, reservedIPs: [10.36.80.241]}
    - {cidr: 10.36.80.248/29, labelValue: b, reservedIPs: [10.36.80.249]}
`

var egressA, egressB = netip.MustParseAddr("10.36.80.242"), netip.MustParseAddr("10.36.80.250")

// twoSites is a cluster with an egress address in each site. The pod's node
// belongs to site a, holds nothing, and outlives that site's holders.
//
//	a1, a2      192.0.2.0/24,    10.36.80.240/29 ─┬─ router ─ server 203.0.113.9
//	b1, worker  198.51.100.0/24, 10.36.80.248/29 ─┘
type twoSites struct {
	*bench
	fabric *cluster.Fabric
	server *lab.Node
	siteA  []*lab.Node
	pod    *lab.Pod
}

// egressReactions times, by a pod's new connections, how soon an egress address is replaced.
func egressReactions(b *bench) {
	s := &twoSites{bench: b, fabric: cluster.NewFabric(b.Lab)}
	s.server = s.fabric.Machine("server", "203.0.113.9/24")
	s.server.Serve(80)
	s.siteA = []*lab.Node{s.fabric.Machine("a1", "192.0.2.11/24"), s.fabric.Machine("a2", "192.0.2.12/24")}
	b1, worker := s.fabric.Machine("b1", "198.51.100.11/24"), s.fabric.Machine("worker", "198.51.100.12/24")
	s.fabric.Subnet(s.siteA[0], "10.36.80.240/29")
	s.fabric.Subnet(b1, "10.36.80.248/29")

	c := cluster.New(b, s.fabric.Machine("control", "203.0.113.10/24"), cluster.Config{PodCIDRs: []string{"10.244.0.0/16"}})
	c.PrepareAgents()
	c.PrepareEgress()
	for i, machine := range s.siteA {
		b.enrol(c, machine, i+1, `site: a, egress: "true"`, "--egress")
	}
	b.enrol(c, b1, 3, `site: b, egress: "true"`, "--egress")
	s.pod = b.enrol(c, worker, 4, "site: a", "--egress").Pod("pod", kubeletArgs("pod"))
	c.Apply(twoSitePool)
	c.Kubectl("annotate", "namespace", "default", api.EgressPoolAnnotation+"=sites")
	s.calm()
	c.StopAPIServer()

	r := reactions{calm: s.calm}
	r.record("Failover of an egress address", 2*time.Second, func(int) time.Duration { return s.cut(s.holders(), egressA) })
	r.record("Failover to the other site's egress address", 2*time.Second, func(int) time.Duration { return s.cut(s.siteA, egressB) })
	r.print("Until a pod's new connections work again")
}

// leaves opens one connection, which the server must see come from source.
func (s *twoSites) leaves(source netip.Addr) error {
	reply, err := s.pod.Dial("tcp", s.server.Addr().String()+":80", lab.Timeout(25*time.Millisecond))
	if err == nil && reply.Source.Addr() != source {
		err = fmt.Errorf("the pod left from %s, want %s", reply.Source.Addr(), source)
	}
	return err
}

func (s *twoSites) holders() []*lab.Node {
	return slices.DeleteFunc(slices.Clone(s.siteA), func(n *lab.Node) bool { return !slices.Contains(n.Addrs(), egressA) })
}

// calm waits until site a's address has one holder, and the gossip has had time to heal.
func (s *twoSites) calm() {
	time.Sleep(5 * time.Second)
	s.poll(100*time.Millisecond, func() error {
		if n := len(s.holders()); n != 1 {
			return fmt.Errorf("%d nodes hold %s", n, egressA)
		}
		return s.leaves(egressA)
	})
}

// cut returns the time from the loss of some machines until the pod leaves from source.
func (s *twoSites) cut(machines []*lab.Node, source netip.Addr) time.Duration {
	start := time.Now()
	for _, m := range machines {
		s.fabric.Cut(m)
		defer s.fabric.Heal(m)
	}
	if s.leaves(egressA) == nil {
		s.Fatalf("the pod still leaves from %s the moment its holder is cut off", egressA)
	}
	s.poll(2*time.Millisecond, func() error { return s.leaves(source) })
	return time.Since(start)
}
