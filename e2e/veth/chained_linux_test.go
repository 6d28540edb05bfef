package veth_test

import (
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestPortmapFollows(t *testing.T) {
	s := newTestbed(t)
	s.node.Sh("iptables -w -P FORWARD DROP; ip6tables -w -P FORWARD DROP")
	n := s.network(masquerade+dualStack, `{"type": "portmap", "capabilities": {"portMappings": true}}`)
	ports := lab.Capability("portMappings", `[{"hostPort": 8080, "containerPort": 80, "protocol": "tcp"}]`)
	pod := n.Pod("pod", ports)
	pod.Serve(80)
	for _, f := range families {
		s.server.Expect("tcp", at(f.node, 8080), "pod", f.server)
	}
	pod.Expect("tcp", at(ipv4.node, 8080), "pod", ipv4.gateway)
	pod.Expect("tcp", at(ipv6.node, 8080), "pod", ipv6.gateway)
	s.node.Expect("tcp", "127.0.0.1:8080", "pod", ipv4.gateway)
	n.MustDel(pod, ports)
	s.expectCounts(0, 0)
}

// The time is a lower bound, which a loaded machine cannot break.
func TestBandwidthFollows(t *testing.T) {
	for _, direction := range []string{"ingress", "egress"} {
		t.Run(direction, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(masquerade+dualStack, `{"type": "bandwidth", "`+direction+`Rate": 4000000, "`+direction+`Burst": 800000}`)
			pod := n.Pod("pod")
			s.expectMasqueraded(pod)
			start := time.Now()
			pod.Expect("tcp", at(ipv4.server, 80), "server", ipv4.node, lab.Size(400_000), lab.Timeout(time.Minute))
			if took := time.Since(start); took < 500*time.Millisecond {
				t.Errorf("400 kB passed a limit of 500 kB/s in %s", took)
			}
			must(t, n.Check(pod))
			n.MustDel(pod)
			s.expectCounts(0, 0)
		})
	}
}

func TestTuningFollows(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade+dualStack, `{"type": "tuning", "mac": "02:00:00:00:00:42", "mtu": 1400}`)
	pod := n.Pod("pod")
	if link := pod.Run("ip", "link", "show", "eth0"); !strings.Contains(link, "02:00:00:00:00:42") || !strings.Contains(link, "mtu 1400") {
		t.Errorf("tuning left %s", link)
	}
	s.expectMasqueraded(pod)
	must(t, n.Check(pod))
	n.MustDel(pod)
	s.expectCounts(0, 0)
}
