package veth_test

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestPodsReachEachOtherTheNodeAndTheOutside(t *testing.T) {
	for name, keys := range map[string]string{
		"causeway-ipam": dualStack,
		"host-local":    strings.Replace(dualStack, "causeway-ipam", "host-local", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			// What kube-proxy and hardened hosts set must not stop ARP for the gateway.
			s.node.Sysctl("net.ipv4.conf.all.arp_ignore", "1")
			s.node.Sysctl("net.ipv4.conf.all.arp_announce", "2")
			s.node.Forward()
			s.node.Sysctl("net.ipv4.conf.default.forwarding", "0")
			n := s.network(keys)
			a, b := n.Pod("a"), n.Pod("b")
			b.Serve(80)
			s.node.Serve(80)
			for _, f := range families {
				a.Expect("tcp", at(f.of(b), 80), "b", f.of(a))
				a.Expect("tcp", at(f.gateway, 80), "node", f.of(a))
				a.Expect("tcp", at(f.server, 80), "server", f.of(a))
				s.node.Expect("tcp", at(f.of(b), 80), "b", f.gateway)
				s.server.Expect("tcp", at(f.of(b), 80), "b", f.server)
			}
			must(t, n.Check(a))
			n.MustDel(a)
			n.MustDel(b)
			s.expectCounts(0, 0)
		})
	}
}

func TestEveryVersionOfTheSpecWorks(t *testing.T) {
	s := newTestbed(t)
	for _, version := range []string{"0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"} {
		n := s.node.Network(strings.Replace(conflist("pods", masquerade+`"dns": {"nameservers": ["10.96.0.10"]}, `+dualStack), "1.1.0", version, 1))
		pod := s.node.Pod("pod-" + version)
		result := n.MustAdd(pod)
		if len(result.IPs) != 2 || result.Interfaces[*result.IPs[1].Interface].Sandbox != pod.Netns || !slices.Equal(result.DNS.Nameservers, []string{"10.96.0.10"}) {
			t.Errorf("version %s gave the result %+v", version, result)
		}
		s.expectMasqueraded(pod)
		if version >= "0.4.0" {
			must(t, n.Check(pod))
		}
		n.MustDel(pod)
		s.expectCounts(0, 0)
	}
}

// Each round races one datagram, which is never sent again, against the kernel's
// workers. A packet that had to wait for a second solicitation would take a second.
func TestReusedAddressAnswersTheFirstPacket(t *testing.T) {
	s := newTestbed(t)
	s.node.Sysctl("net.ipv6.conf.default.dad_transmits", "100") // any wait for DAD would fail the test
	n := s.network(onePod)
	for round := range 10 {
		pod := s.node.Pod(fmt.Sprint("pod", round))
		pod.Sysctl("net.ipv6.conf.default.dad_transmits", "100")
		pod.Serve(80)
		n.MustAdd(pod)
		if round%2 == 0 {
			pod.Expect("udp", at(ipv6.server, 80), "server", "fd00:1::2")
		}
		s.server.Expect("udp", "[fd00:1::2]:80", pod.Name, ipv6.server)
		s.server.Expect("udp", "10.1.0.2:80", pod.Name, ipv4.server)
		if tentative := pod.Run("ip", "address", "show", "tentative"); tentative != "" {
			t.Fatalf("the pod has tentative addresses:\n%s", tentative)
		}
		n.MustDel(pod)
	}
}

func TestRepeatedAddKeepsTheAttachment(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + dualStack)
	pod := s.node.Pod("pod")
	first := n.MustAdd(pod)
	if again := n.MustAdd(pod); !reflect.DeepEqual(again, first) {
		t.Errorf("the second ADD gave %v, the first %v", again, first)
	}
	pod.Run("ip", "route", "del", "default")
	n.MustAdd(pod)
	s.expectMasqueraded(pod)
	s.expectCounts(1, 2)
}

func TestRefusedRepeatLeavesTheRunningPod(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + strings.Replace(ipv4Only, "causeway-ipam", "host-local", 1))
	pod := n.Pod("pod")
	_, err := n.Add(pod)
	expectError(t, err, types.ErrInternal, "host-local", "duplicate")
	s.expectMasqueraded(pod)
	s.expectCounts(1, 1)
}

func TestSameContainerMovesToANewNamespace(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + onePod)
	old, next := n.Pod("old"), s.node.Pod("next")
	n.MustAdd(next, lab.ContainerID(old.ID))
	s.expectMasqueraded(next)
	if len(old.Links()) != 0 {
		t.Errorf("the old namespace still has %v", old.Links())
	}
	n.MustDel(old)
	s.expectMasqueraded(next)
	s.expectCounts(1, 2)
	n.MustDel(next, lab.ContainerID(old.ID))
	s.expectCounts(0, 0)
}

func TestHundredFirstAddsAtOnce(t *testing.T) {
	s := newTestbed(t)
	s.node.Run("iptables-nft", "-P", "FORWARD", "DROP")
	n := s.network(masquerade + dualStack)
	pods, errs := make([]*lab.Pod, 100), make([]error, 100)
	for i := range pods {
		pods[i] = s.node.Pod(fmt.Sprint("pod", i))
	}
	var wg sync.WaitGroup
	for i, pod := range pods {
		wg.Go(func() { _, errs[i] = n.Add(pod) })
	}
	wg.Wait()
	for i, pod := range pods {
		must(t, errs[i])
		s.expectMasqueraded(pod)
	}
	s.expectCounts(100, 200)
	if jumps := strings.Count(s.node.Run("iptables-nft", "-S", "FORWARD"), "-j"); jumps != 1 || len(s.links("cwg")) != 1 {
		t.Errorf("the node has %d jumps from FORWARD and the gateway devices %v, want one of each", jumps, s.links("cwg"))
	}
}

func TestRoutes(t *testing.T) {
	for name, tc := range map[string]struct {
		ipam    string
		routes  []string
		outside bool
	}{
		"default":          {`"type": "causeway-ipam", "subnet": "10.1.0.0/24"`, []string{"0.0.0.0/0"}, true},
		"only IPAM's":      {`"type": "causeway-ipam", "subnet": "10.1.0.0/24", "routes": [{"dst": "10.96.0.0/12"}]`, []string{"10.96.0.0/12"}, false},
		"another next hop": {`"type": "causeway-ipam", "subnet": "10.1.0.0/24", "routes": [{"dst": "192.0.2.0/24", "gw": "10.1.0.99"}, {"dst": "::/0"}]`, []string{"192.0.2.0/24"}, true},
		"the subnet again": {`"type": "causeway-ipam", "subnet": "10.1.0.0/24", "routes": [{"dst": "10.1.0.0/24"}]`, []string{"10.1.0.0/24"}, false},
		"no gateway":       {`"type": "causeway-ipam", "subnet": "10.1.0.8/31"`, []string{"0.0.0.0/0"}, true},
		"no IPv6 gateway":  {`"type": "causeway-ipam", "subnet": "fd00:1::8/127"`, []string{"::/0"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(`"ipam": {` + tc.ipam + `}`)
			a, b := n.Pod("a"), s.node.Pod("b")
			b.Sysctl("net.ipv4.conf.all.rp_filter", "1")
			if got := destinations(n.MustAdd(b)); !slices.Equal(got, tc.routes) {
				t.Errorf("the result has routes to %v, want %v", got, tc.routes)
			}
			b.Serve(80)
			a.Expect("tcp", at(b.Addr().String(), 80), "b", a.Addr().String())
			server := at(ipv4.server, 80)
			if b.Addr().Is6() {
				server = at(ipv6.server, 80)
			}
			if tc.outside {
				b.Expect("tcp", server, "server", b.Addr().String())
			} else {
				_ = b.ExpectNoAnswer("tcp", server)
			}
			must(t, n.Check(b))
		})
	}
}

func TestSecondInterfaceLeavesTheDefaultRoute(t *testing.T) {
	s := newTestbed(t)
	first := s.network(dualStack)
	second := s.node.Network(conflist("second", strings.NewReplacer("10.1.", "10.2.", "fd00:1:", "fd00:2:").Replace(dualStack)))
	pod, peer := first.Pod("pod"), second.Pod("peer")
	pod.Sysctl("net.ipv4.conf.all.rp_filter", "1")
	if routes := destinations(second.MustAdd(pod, lab.IfName("net1"))); routes != nil {
		t.Errorf("the second interface got routes to %v", routes)
	}
	first.MustAdd(pod, lab.IfName("net2")) // whose subnet and gateway eth0 has too
	pod.Serve(80)
	peer.Expect("tcp", "10.2.0.3:80", "pod", "10.2.0.2")
	peer.Expect("tcp", "[fd00:2::3]:80", "pod", "fd00:2::2")
	pod.Expect("tcp", at(ipv4.server, 80), "server", "10.1.0.2")
	pod.Expect("tcp", at(ipv6.server, 80), "server", "fd00:1::2")
	if got := pod.ReadFile("/proc/sys/net/ipv4/conf/eth0/rp_filter"); got != "1\n" {
		t.Errorf("eth0 has rp_filter %q, want what \"all\" gave it", got)
	}
	must(t, second.Check(pod, lab.IfName("net1")))
	must(t, first.Check(pod, lab.IfName("net2")))
}

func TestMTU(t *testing.T) {
	for name, tc := range map[string]struct {
		keys string
		want int
	}{
		"of the default route": {dualStack, 1400},
		"configured":           {`"mtu": 1300, ` + dualStack, 1300},
		"of flannel":           {`"ipam": {"type": "causeway-ipam", "subnetFile": "/run/flannel/subnet.env"}`, 1350},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			s.node.Run("ip", "link", "set", "eth0", "mtu", "1400")
			s.node.WriteFile("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.0.0.0/8\nFLANNEL_SUBNET=10.1.0.1/24\nFLANNEL_MTU=1350\n")
			pod := s.network(tc.keys).Pod("pod")
			pod.Run("ping", "-c1", "-M", "do", "-s", fmt.Sprint(tc.want-28), ipv4.server)
			if out, _ := pod.Try("ping", "-c1", "-W1", "-M", "do", "-s", fmt.Sprint(tc.want-27), ipv4.server); !strings.Contains(out, "too long") {
				t.Errorf("the pod sent a packet of %d bytes:\n%s", tc.want+1, out)
			}
		})
	}
}

func TestBadInputIsRefusedBeforeAnythingChanges(t *testing.T) {
	s := newTestbed(t)
	pod := s.node.Pod("pod")
	pod.Run("ip", "link", "add", "taken", "type", "bridge")
	s.node.WriteFile("/run/netns/unmounted", "")
	for _, tc := range []struct {
		keys   string
		option lab.Option
		code   uint
		words  []string
	}{
		{`"ipMasq": true`, nil, 7, []string{"ipam.type", "causeway-ipam"}},
		{`"mtu": 12, ` + ipv4Only, nil, 7, []string{"mtu", "12", "68"}},
		{`"mtu": 1200, ` + dualStack, nil, 7, []string{"mtu", "1200", "1280"}},
		{`"mtu": "big", ` + ipv4Only, nil, 7, []string{"mtu", "string", "whole number"}},
		{`"ipMasqBackend": "ebpf", ` + ipv4Only, nil, 7, []string{"ipMasqBackend", "ebpf", "nftables"}},
		{`"nonMasqueradeCIDRs": ["10.0.0.1/8"], ` + ipv4Only, nil, 7, []string{"nonMasqueradeCIDRs[0]", "10.0.0.1/8", "10.0.0.0/8"}},
		{ipv4Only, lab.Netns("/proc/self/ns/net"), 8, []string{"CNI_NETNS", "node's own"}},
		{ipv4Only, lab.Netns("/run/netns/missing"), 8, []string{"/run/netns/missing"}},
		{ipv4Only, lab.Netns("/run/netns/unmounted"), 8, []string{"not a network namespace"}},
		{ipv4Only, lab.IfName("taken"), 4, []string{"CNI_IFNAME", "taken"}},
	} {
		if tc.option == nil {
			tc.option = lab.IfName("eth0")
		}
		_, err := s.node.Call("causeway-veth", "ADD", pluginConf(tc.keys), pod, tc.option)
		expectError(t, err, tc.code, tc.words...)
		if links, rules, files := s.node.Links(), s.node.Run("nft", "list", "ruleset"), s.node.Glob(store); len(links) != 1 || rules != "" || files != nil {
			t.Fatalf("after %v the node has the devices %v, the store %v and the rules %q", err, links, files, rules)
		}
	}
}

func TestFailedAddLeavesNothingOfThePod(t *testing.T) {
	for _, ipam := range []string{"causeway-ipam", "host-local"} {
		t.Run(ipam, func(t *testing.T) {
			s := newTestbed(t)
			s.node.Run("ip", "route", "add", "unreachable", "10.1.0.2/32") // met only once the link exists
			pod := s.node.Pod("pod")
			_, err := s.network(strings.Replace(dualStack, "causeway-ipam", ipam, 1)).Add(pod)
			expectError(t, err, types.ErrInternal, "10.1.0.2")
			s.expectCounts(0, 0)
			if len(pod.Links()) != 0 {
				t.Errorf("the pod has %v", pod.Links())
			}
		})
	}
}

func TestLostStoreGivesNoRunningPodsAddressToAnother(t *testing.T) {
	for ipam, failures := range map[string]int{"causeway-ipam": 0, "host-local": 2} {
		t.Run(ipam, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(strings.Replace(dualStack, "causeway-ipam", ipam, 1))
			pods := []*lab.Pod{n.Pod("a"), n.Pod("b"), s.node.Pod("c")}
			s.node.Run("rm", "-r", path.Dir(store), "/run/causeway")
			for range failures {
				_, err := n.Add(pods[2])
				expectError(t, err, types.ErrInternal, "still routes to cwv")
			}
			n.MustAdd(pods[2])
			for i, pod := range pods {
				pod.Serve(80)
				s.server.Expect("tcp", fmt.Sprintf("10.1.0.%d:80", i+2), pod.Name, ipv4.server)
				s.server.Expect("tcp", fmt.Sprintf("[fd00:1::%d]:80", i+2), pod.Name, ipv6.server)
			}
		})
	}
}

func TestSteadyAddAndDelStartNoProcess(t *testing.T) {
	for _, backend := range []string{"nftables", "iptables"} {
		t.Run(backend, func(t *testing.T) {
			lab.Need(t, "strace")
			s := newTestbed(t)
			s.node.Sh("for c in iptables-nft ip6tables-nft iptables-legacy ip6tables-legacy; do $c -w -P FORWARD DROP; done")
			keys := masquerade + `"ipMasqBackend": "` + backend + `", ` + dualStack
			s.network(keys).Pod("first")
			s.node.Sh("for c in iptables-nft iptables-legacy; do $c -w -I FORWARD -s 203.0.113.9 -j DROP; done") // as kube-proxy keeps doing
			pod := s.node.Pod("second")
			for _, verb := range []string{"ADD", "DEL"} {
				plugin := s.node.Plugin("causeway-veth", verb, pluginConf(keys), pod)
				traced := s.node.Command("strace", "-f", "-e", "trace=execve", plugin.Path)
				traced.Env, traced.Stdin = plugin.Env, plugin.Stdin
				if out, err := traced.CombinedOutput(); err != nil || strings.Count(string(out), "execve(") != 1 {
					t.Errorf("%s: %v\n%s", verb, err, out)
				}
			}
		})
	}
}
