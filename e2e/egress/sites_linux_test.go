//go:build kube

package egress_test

import (
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// Site a has two entries with one label value. Its router, .241, is in no
// reservedIPs, and neither is .242, which the node a2 has.
const pool = `
apiVersion: causeway.dev/v1alpha1
kind: EgressPool
metadata: {name: sites}
spec:
  nodeSelector: {matchLabels: {egress: "true"}}
  topologyLabel: site
  cidrAssignments:
    - {cidr: 10.36.80.240/29, labelValue: a}
    - {cidr: 10.36.80.248/29, labelValue: b, reservedIPs: [10.36.80.249]}
    - {cidr: "2001:db8:a::/64", labelValue: a, reservedIPs: ["2001:db8:a::1"]}
`

const (
	poolPath       = "/apis/causeway.dev/v1alpha1/egresspools/sites"
	addrA, addrB   = "10.36.80.243", "10.36.80.250"
	addrA6         = "2001:db8:a::2"
	farServer      = "203.0.113.9:80"
	farServer6     = "[2001:db8:3::9]:80"
	agentNamespace = "causeway-system"
)

// sites is a cluster in two sites, under strict rp_filter. The worker belongs to
// site a and holds nothing; its subnet is b's, so it reaches a over the overlay.
//
//	a1, a2      192.0.2.0/24,    10.36.80.240/29 --+
//	b1, worker  198.51.100.0/24, 10.36.80.248/29 --+-- router -- server, control plane
type sites struct {
	*testing.T
	*cluster.Cluster
	fabric             *cluster.Fabric
	server             *lab.Node
	a1, a2, b1, worker *cluster.Node
	inA, inB, onA1     *cluster.Pod // of the namespace shop: on worker, b1 and a1
}

func TestTwoSites(t *testing.T) {
	s := newSites(t)
	for _, scenario := range []struct {
		name string
		run  func()
	}{
		{"each site's pods leave from its address", s.leaveFromOwnSite},
		{"a NodePort still answers", s.nodePort},
		{"a running pod follows the annotation", s.followAnnotation},
		{"a bad request and a full pool block no other", s.badRequests},
		{"a holder is cut off", s.cutHolder},
		{"a site is cut off with the API server stopped", s.cutSite},
		{"with no holder traffic is refused, loudly", s.noHolder},
		{"restarting the agents moves nothing", s.restart},
	} {
		passed := t.Run(scenario.name, func(t *testing.T) {
			parent := s.T
			s.T = t
			t.Cleanup(func() { s.T = parent })
			defer s.explain()
			scenario.run()
		})
		if !passed {
			return
		}
	}
}

func newSites(t *testing.T) *sites {
	s := &sites{T: t}
	defer s.explain()
	s.fabric = cluster.NewFabric(lab.New(s))
	s.server = s.fabric.Machine("server", "203.0.113.9/24", "2001:db8:3::9/64")
	s.server.Serve(80)
	s.Cluster = cluster.New(s, s.fabric.Machine("control", "203.0.113.10/24", "2001:db8:3::10/64"),
		cluster.Config{PodCIDRs: []string{"10.244.0.0/16", "fd00:244::/56"}, ServiceCIDRs: []string{"10.96.0.0/16", "fd00:96::/112"}})
	join := func(name, v4, v6 string, labels ...string) *cluster.Node {
		machine := s.fabric.Machine(name+".sites.test", v4, v6)
		machine.Sysctl("net.ipv4.conf.all.rp_filter", "1")
		if strings.HasPrefix(name, "a") {
			machine.Sh(`ip route add 172.31.0.0/16 via 10.36.80.241 dev eth0 onlink`)
		}
		n := s.Join(machine, labels...)
		n.Import("../../dist/causeway-image-" + runtime.GOARCH + ".tar")
		return n
	}
	s.a1, s.a2 = join("a1", "192.0.2.11/24", "2001:db8:1::11/64", "site=a", "egress=true"), join("a2", "192.0.2.12/24", "2001:db8:1::12/64", "site=a", "egress=true")
	s.b1, s.worker = join("b1", "198.51.100.11/24", "2001:db8:2::11/64", "site=b", "egress=true"), join("worker", "198.51.100.12/24", "2001:db8:2::12/64", "site=a")
	s.a2.Run("ip", "address", "add", "10.36.80.242/32", "dev", "eth0")
	s.fabric.Subnet(s.a1.Node, "10.36.80.240/29")
	s.fabric.Subnet(s.b1.Node, "10.36.80.248/29")
	s.fabric.Router.Sh(`ip address add 2001:db8:a::1/64 $(ip route get 192.0.2.11 | grep -o 'dev [^ ]*') nodad preferred_lft 0`)

	_, err := s.Try("", "helm", "install", "causeway", "../../deploy/helm/causeway", "--create-namespace", "--namespace", agentNamespace,
		"--set=egress.enabled=true,clusterCIDRs={10.244.0.0/16,fd00:244::/56},serviceCIDRs={10.96.0.0/16,fd00:96::/112}")
	s.must(err)
	s.Kubectl("create", "secret", "generic", api.EgressSecret, "--namespace", agentNamespace, "--from-literal=key=0123456789abcdef0123456789abcdef")
	s.AwaitReady()
	s.Apply(pool)
	s.namespace("shop", "sites", "")
	s.awaitSpread()
	pods := s.Cluster.Run(cluster.PodSpec{Name: "in-a", Namespace: "shop", Node: s.worker},
		cluster.PodSpec{Name: "in-b", Namespace: "shop", Node: s.b1}, cluster.PodSpec{Name: "on-a1", Namespace: "shop", Node: s.a1})
	s.inA, s.inB, s.onA1 = pods[0], pods[1], pods[2]
	return s
}

func (s *sites) explain() {
	if s.Failed() && s.Cluster != nil {
		for _, n := range s.Nodes {
			log, _ := n.Try("sh", "-c", "tail -qn 12 /var/log/pods/"+agentNamespace+"_*/agent/*.log; cat /run/causeway/*/egress/ways/shop")
			s.Logf("%s:\n%s", n.Name, log)
		}
	}
}

func (s *sites) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// await logs how long f took to succeed. A loaded machine decides that too, so no
// test checks it.
func (s *sites) await(what string, f func() error) {
	s.Helper()
	start := time.Now()
	s.must(cluster.Await(f))
	s.Logf("%s: %v", what, time.Since(start).Round(time.Millisecond))
}

func (s *sites) namespace(name, pool, addresses string) {
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {%s: %q, %s: %q}}}",
		name, api.EgressPoolAnnotation, pool, api.EgressAddressesAnnotation, addresses))
}

func (s *sites) awaitPool(allocated, hosted int32) (p api.EgressPool) {
	s.Helper()
	s.must(cluster.Await(func() error {
		p = api.EgressPool{}
		if err := s.Get(poolPath, &p); err != nil || p.Status.Allocated == allocated && p.Status.Hosted == hosted {
			return err
		}
		return fmt.Errorf("want %d allocated and %d hosted, have %+v", allocated, hosted, p.Status)
	}))
	return p
}

// awaitSpread waits until each of site a's two nodes holds one of its two addresses.
func (s *sites) awaitSpread() (allocation []api.EgressNamespace) {
	s.Helper()
	s.must(cluster.Await(func() error {
		allocation = s.awaitPool(3, 3).Status.Namespaces
		v4, v6 := allocation[0].Addresses[0], allocation[0].Addresses[2]
		if v4.Home == v6.Home || v4.HostedBy != v4.Home || v6.HostedBy != v6.Home {
			return fmt.Errorf("not spread: %+v", allocation)
		}
		return nil
	}))
	return allocation
}

// leaves returns a check, meant to be repeated, of the source of a new connection.
func leaves(pod *cluster.Pod, server, source string) func() error {
	return func() error {
		reply, err := pod.Dial("udp", server, lab.Timeout(100*time.Millisecond))
		if err == nil && reply.Source.Addr().String() != source {
			err = fmt.Errorf("%s left from %s, want %s", pod.Name, reply.Source.Addr(), source)
		}
		return err
	}
}

// onlyFrom returns a check that all that has reached the server came from the sources.
func (s *sites) onlyFrom(sources ...string) func() {
	arrivals := s.server.Capture("eth0")
	return func() {
		s.Helper()
		for _, p := range arrivals.Packets() {
			if !p.Outgoing && p.DstPort == 80 && !slices.Contains(sources, p.Src.String()) {
				s.Errorf("the server saw %s", p)
			}
		}
	}
}

// holders asks the kernels.
func (s *sites) holders(addr string) (nodes []*cluster.Node) {
	for _, n := range s.Nodes {
		if slices.Contains(n.Addrs(), netip.MustParseAddr(addr)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (s *sites) settled() {
	s.Helper()
	s.await("exactly one node for each address", func() error {
		for _, addr := range []string{addrA, addrB, addrA6} {
			if n := len(s.holders(addr)); n != 1 {
				return fmt.Errorf("%d nodes have %s", n, addr)
			}
		}
		return leaves(s.onA1, farServer, addrA)()
	})
	s.must(cluster.Await(leaves(s.inA, farServer, addrA)))
	s.must(cluster.Await(leaves(s.inB, farServer, addrB)))
}

func (s *sites) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			s.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (s *sites) leaveFromOwnSite() {
	defer s.onlyFrom(addrA, addrB, addrA6)()
	for pod, source := range map[*cluster.Pod]string{s.inA: addrA, s.onA1: addrA, s.inB: addrB} {
		pod.Expect("udp", farServer, "server", source) // its first packet, sent once
		pod.Expect("tcp", farServer, "server", source, lab.Size(100<<10))
		pod.Expect("tcp", farServer6, "server", addrA6) // only site a has IPv6
	}
	s.inB.Serve(80)
	s.inA.Expect("tcp", s.inB.IPs[0].String()+":80", "in-b", s.inA.IPs[0].String())
	if v4, v6 := s.holders(addrA), s.holders(addrA6); len(v4) != 1 || len(v6) != 1 || v4[0] == v6[0] {
		s.Errorf("site a's two addresses are not spread over its two nodes: %v, %v", v4, v6)
	}
	s.contains(s.Kubectl("get", "egresspools"), "ALLOCATED HOSTED", "sites 3 3")
	s.contains(s.worker.Run("causeway", "status", "--conf-dir", "/etc/cni/net.d"), "ALLOCATED HOSTED BY", "shop b "+addrB+" "+s.b1.Name+" no")
	ports, _ := s.Try("", "causeway", "ports", "--cluster")
	s.contains(ports, "udp 9653 our nodes", "tcp 9653 our nodes")
}

func (s *sites) nodePort() {
	s.inA.Serve(80)
	s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop},
		spec: {type: NodePort, externalTrafficPolicy: Local, selector: {app: in-a}, ports: [{port: 80, nodePort: 30080}]}}`)
	s.must(cluster.Await(func() error {
		_, err := s.server.Dial("tcp", "198.51.100.12:30080", lab.Timeout(time.Second))
		return err
	}))
	s.server.Expect("tcp", "198.51.100.12:30080", "in-a", "203.0.113.9")
}

func (s *sites) followAnnotation() {
	pod := s.worker.RunPod("plain")
	pod.Expect("tcp", farServer, "server", "198.51.100.12")
	s.Kubectl("annotate", "namespace", "default", api.EgressPoolAnnotation+"=sites", api.EgressAddressesAnnotation+"=10.36.80.246")
	s.await("opting in", leaves(pod, farServer, "10.36.80.246"))
	s.Kubectl("annotate", "namespace", "default", api.EgressPoolAnnotation+"-")
	s.await("opting out", leaves(pod, farServer, "198.51.100.12"))
	s.awaitPool(3, 3)
}

func (s *sites) badRequests() {
	s.namespace("bad", "sites", addrA)
	s.namespace("lost", "no-such-pool", "")
	for i := range 4 { // site a has three IPv4 addresses left
		s.namespace(fmt.Sprint("more", i), "sites", "")
	}
	s.contains(s.awaitPool(14, 14).Status.Problem, "belongs to the namespace shop")
	for name, why := range map[string]string{"bad": "belongs to the namespace shop", "lost": "no EgressPool named", "more3": "no free address"} {
		s.must(cluster.Await(func() error {
			if events := s.Kubectl("get", "events", "--field-selector=involvedObject.name="+name); !strings.Contains(events, why) {
				return fmt.Errorf("%s has no Event with %q: %s", name, why, events)
			}
			return s.Condition("/api/v1/namespaces/"+name, api.EgressCondition, "False")
		}))
	}
	s.must(cluster.Await(func() error { return s.Condition("/api/v1/namespaces/more2", api.EgressCondition, "True") }))
	s.inA.Expect("tcp", farServer, "server", addrA)
	s.Kubectl("delete", "namespace", "--wait=false", "bad", "lost", "more0", "more1", "more2", "more3")
	s.awaitPool(3, 3)
}

func (s *sites) cutHolder() {
	defer s.onlyFrom(addrA, addrB, addrA6)()
	for addr, server := range map[string]string{addrA: farServer, addrA6: farServer6} {
		holder := s.holders(addr)[0]
		s.fabric.Cut(holder.Node)
		s.await("a new connection after the holder of "+addr+" was cut off", leaves(s.inA, server, addr))
		s.fabric.Heal(holder.Node)
		s.settled()
	}
}

func (s *sites) cutSite() {
	defer s.onlyFrom(addrA, addrB)()
	s.StopAPIServer()
	s.fabric.Cut(s.a1.Node)
	s.fabric.Cut(s.a2.Node)
	s.await("a new connection after the site was cut off", leaves(s.inA, farServer, addrB))
	s.inB.Expect("tcp", farServer, "server", addrB)
	s.fabric.Heal(s.a1.Node)
	s.fabric.Heal(s.a2.Node)
	s.settled()
	s.StartAPIServer()
}

func (s *sites) noHolder() {
	defer s.onlyFrom(addrA, addrB)()
	s.Kubectl("label", "nodes", "--selector=egress", "egress-")
	s.await("the reason", func() error { // the labels go one by one, and until the last has, it may be another
		if problem := s.awaitPool(3, 0).Status.Problem; !strings.Contains(problem, "is not hosted") || !strings.Contains(problem, "nodeSelector") {
			return fmt.Errorf("the pool does not blame its nodeSelector: %s", problem)
		}
		return nil
	})
	s.await("a refusal", func() error {
		if _, err := s.inA.Dial("udp", farServer, lab.Timeout(time.Second)); err == nil || !strings.Contains(err.Error(), syscall.EHOSTUNREACH.Error()) {
			return fmt.Errorf("want a refusal, have %w", err)
		}
		return nil
	})
	out, _ := s.Command("causeway", "doctor", "--cluster").CombinedOutput()
	s.contains(string(out), "sites: 3 allocated, 0 hosted", "egress-not-hosted")
	s.Kubectl("label", "nodes", s.a1.Name, s.a2.Name, s.b1.Name, "egress=true")
	s.awaitPool(3, 3)
	s.settled()
}

func (s *sites) restart() {
	before := s.awaitSpread()
	s.settled()
	conn, err := s.inA.Conn("tcp", farServer)
	s.must(err)
	s.Kubectl("delete", "pods", "--all", "--namespace", agentNamespace)
	s.Kubectl("rollout", "status", "daemonset/causeway-agent", "--namespace", agentNamespace, "--timeout=2m")
	if after := s.awaitPool(3, 3).Status.Namespaces; fmt.Sprint(after) != fmt.Sprint(before) {
		s.Errorf("the allocation was %v, and is %v", before, after)
	}
	s.must(conn.SetDeadline(time.Now().Add(20 * time.Second)))
	_, err = conn.Write([]byte("still there\n"))
	s.must(err)
	var heard string
	for buffer := make([]byte, 100); !strings.Contains(heard, "still there"); {
		n, err := conn.Read(buffer)
		s.must(err)
		heard += string(buffer[:n])
	}
}
