//go:build kube

package kube_test

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
)

// bulk is many segments, so that a wrong MTU stalls the exchange.
var bulk = []lab.DialOption{lab.Size(200_000), lab.Timeout(cluster.Patience / 4)}

func podsTalkAcrossNodes(w *world) {
	for _, s := range w.clusters() {
		for _, from := range s.pods {
			for _, to := range s.pods {
				for family, addr := range to.IPs {
					from.Expect("tcp", port80(addr), to.Name, from.IPs[family].String(), bulk...)
				}
			}
		}
	}
	w.fabric.Router.Serve(80)
	from := w.east.pods[w.east.worker]
	for family, outside := range []string{"192.0.2.1:80", "[2001:db8:1::1]:80"} {
		from.Expect("tcp", outside, "router", from.Node.IPs[family].String(), bulk...)
	}
}

func overlayOnlyBetweenSubnets(w *world) {
	from := w.east.pods[w.east.gateways[0]]
	for n, wantBare := range map[*cluster.Node]bool{w.east.gateways[1]: true, w.east.worker: false} {
		to := w.east.pods[n]
		for family, addr := range to.IPs {
			wire := n.Capture("eth0")
			from.Expect("tcp", port80(addr), to.Name, from.IPs[family].String(), bulk...)
			var bare, tunnelled bool
			for _, p := range wire.Packets() {
				bare = bare || p.Dst == addr
				if inner, ok := p.VXLAN(); ok && inner.Dst == addr {
					tunnelled = true
				}
			}
			if bare != wantBare || tunnelled == wantBare {
				w.Errorf("packets for %s reached %s bare: %t, in VXLAN: %t", addr, n.Name, bare, tunnelled)
			}
		}
	}
}

// expectRemote checks that one of the cluster's pods reaches a pod of the other
// cluster, which sees its mapped address.
func (s *testCluster) expectRemote(from, to *cluster.Pod) {
	s.w.Helper()
	for family, addr := range to.IPs {
		mapped, source := s.sees(addr), s.other.sees(from.IPs[family])
		from.Expect("tcp", port80(mapped), to.Name, source.String(), bulk...)
		from.Expect("udp", port80(mapped), to.Name, source.String())
	}
}

func podsTalkAcrossClusters(w *world) {
	if a, b := w.east.pods[w.east.gateways[0]], w.west.pods[w.west.gateways[0]]; a.IPs[0] != b.IPs[0] {
		w.Errorf("%s has %s and %s has %s, so no pod talks to its twin", a.Name, a.IPs[0], b.Name, b.IPs[0])
	}
	for _, s := range w.clusters() {
		for _, from := range s.pods {
			for _, to := range s.other.pods {
				s.expectRemote(from, to)
			}
		}
	}
}

// service makes a dual-stack Service on port 80 and returns its addresses.
func (s *testCluster) service(name, selector string) []netip.Addr {
	s.create(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s},
  spec: {ipFamilyPolicy: RequireDualStack, selector: {%s}, ports: [{name: web, port: 80}]}}`, name, selector))
	var service struct {
		Spec struct{ ClusterIPs []netip.Addr }
	}
	s.w.must(s.Get("/api/v1/namespaces/default/services/"+name, &service))
	return service.Spec.ClusterIPs
}

// throughProxies starts a proxy pod on the cluster's worker for each target, and
// returns what a client on another node is told, and the proxies.
func (s *testCluster) throughProxies(targets []netip.Addr) (replies []lab.Reply, proxies []*cluster.Pod) {
	var specs []cluster.PodSpec
	for i, target := range targets {
		specs = append(specs, cluster.PodSpec{Name: fmt.Sprint("proxy-", i), Node: s.worker, Args: []string{":80", port80(target)}})
	}
	proxies = s.Run(specs...)
	s.w.Cleanup(func() { s.Delete(proxies...) })
	for _, proxy := range proxies {
		replies = append(replies, s.w.awaitReply(s.pods[s.gateways[0]], proxy.IPs[0]))
	}
	return replies, proxies
}

func proxyReachesRemotePod(w *world) {
	for _, s := range w.clusters() {
		remote := s.other.pods[s.other.worker]
		clusterIPs := s.service("remote-pod", "")
		for family, kind := range []string{"IPv4", "IPv6"} {
			s.create(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: %s,
  metadata: {name: remote-pod-%s, labels: {kubernetes.io/service-name: remote-pod}},
  ports: [{name: web, port: 80}], endpoints: [{addresses: ["%s"]}]}`, kind, strings.ToLower(kind), s.sees(remote.IPs[family])))
		}
		replies, proxies := s.throughProxies(clusterIPs)
		for family, reply := range replies {
			if source := s.other.sees(proxies[family].IPs[family]); reply.Name != remote.Name || reply.Source.Addr() != source {
				w.Errorf("%s reached %+v, want %s from %s", clusterIPs[family], reply, remote.Name, source)
			}
		}
	}
}

func proxyReachesRemoteService(w *world) {
	for _, s := range w.clusters() {
		backend := s.other.pods[s.other.worker]
		var mapped []netip.Addr
		for _, addr := range s.other.service("backend", "app: "+backend.Name) {
			mapped = append(mapped, s.sees(addr))
		}
		replies, proxies := s.throughProxies(mapped)
		for family, reply := range replies {
			if source := s.other.sees(proxies[family].IPs[family]); reply.Name != backend.Name || reply.Source.Addr() != source {
				w.Errorf("%s reached %+v, want %s from %s", mapped[family], reply, backend.Name, source)
			}
		}
	}
}

// A Service's reply must then return by the node that chose its backend,
// although the backend's node has a link of its own.
func everyNodeHoldsTheLink(w *world) {
	w.Cleanup(func() { w.peerClusters(gatewayLabel) })
	w.peerClusters("")
	for _, s := range w.clusters() {
		from, backend := s.pods[s.worker], s.other.pods[s.other.worker]
		wire := s.worker.Capture("eth0")
		w.eventually(func() error {
			_ = reaches(from, backend, s.sees(backend.IPs[0]), s.other.sees(from.IPs[0])) // the wire tells
			for _, p := range wire.Packets() {
				if inner, ok := p.VXLAN(); ok && inner.Src == from.IPs[0] && p.Dst == s.other.worker.IPs[0] {
					return nil
				}
			}
			return fmt.Errorf("%s does not send straight to %s", s.worker.Name, s.other.worker.Name)
		})
	}
	w.eventually(w.crossing())
	podsTalkAcrossClusters(w)
	for _, s := range w.clusters() {
		backend := s.other.pods[s.other.worker]
		for _, addr := range s.other.service("direct", "app: "+backend.Name) {
			for _, from := range s.pods {
				if reply := w.awaitReply(from, s.sees(addr)); reply.Name != backend.Name {
					w.Errorf("%s reached %s at %s, want %s", from.Name, reply.Name, s.sees(addr), backend.Name)
				}
			}
		}
	}
}

// awaitReply dials until it is answered, since kube-proxy may not have heard of
// a Service yet.
func (w *world) awaitReply(from *cluster.Pod, addr netip.Addr) (reply lab.Reply) {
	w.Helper()
	w.eventually(func() (err error) {
		reply, err = from.Dial("tcp", port80(addr), lab.Size(200_000), lab.Timeout(2*time.Second))
		return err
	})
	return reply
}
