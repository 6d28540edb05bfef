package veth_test

import (
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestDelSucceedsWhateverItFinds(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*lab.Pod)
		keys   string
		opts   []lab.Option
	}{
		"no namespace given":   {opts: []lab.Option{lab.Netns("")}},
		"a missing namespace":  {before: (*lab.Pod).Delete},
		"an unmounted file":    {before: (*lab.Pod).Unmount},
		"no interface":         {before: func(p *lab.Pod) { p.Run("ip", "link", "del", "eth0") }},
		"a renamed interface":  {before: func(p *lab.Pod) { p.Sh("ip link set eth0 down; ip link set eth0 name mine") }},
		"a config gone broken": {keys: `"mtu": "big", "ipam": {"type": "causeway-ipam", "subnetFile": "/missing"}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(masquerade + dualStack)
			pod, other := n.Pod("pod"), n.Pod("other")
			n.Forget()
			if tc.before != nil {
				tc.before(pod)
			}
			if tc.keys != "" {
				n = s.network(tc.keys)
			}
			n.MustDel(pod, tc.opts...)
			s.expectCounts(1, 2)
			n.MustDel(pod, tc.opts...)
			s.expectMasqueraded(other)
		})
	}
}

func TestDelReleasesTheAddressAfterTheLinkHasGone(t *testing.T) {
	s := newTestbed(t)
	s.node.WriteFile("/opt/cni/watcher", `#!/bin/sh
echo "$CNI_COMMAND $(ip -o link | grep -c cwv)" >>/run/calls
exec host-local`)
	s.node.Run("chmod", "+x", "/opt/cni/watcher")
	n := s.network(strings.Replace(ipv4Only, "causeway-ipam", "watcher", 1))
	n.CNI.Path = append(n.CNI.Path, "/opt/cni")
	n.MustDel(n.Pod("pod"))
	if calls := s.node.ReadFile("/run/calls"); calls != "ADD 0\nDEL 0\n" {
		t.Errorf("IPAM's calls, each with the number of host ends at the time:\n%s", calls)
	}
}

func TestDelRefusesTheNodesNamespace(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + ipv4Only)
	pod := n.Pod("pod")
	expectError(t, n.Del(pod, lab.Netns("/proc/self/ns/net")), types.ErrInvalidNetNS, "node's own")
	s.expectMasqueraded(pod)
}

func TestDelLeavesAnotherNetworksInterface(t *testing.T) {
	s := newTestbed(t)
	n := s.network(ipv4Only)
	other := strings.NewReplacer("10.1.", "10.2.", "causeway-ipam", "host-local").Replace(ipv4Only)
	for _, plugin := range []string{"causeway-veth", "ptp"} {
		pod := s.node.Network(strings.Replace(conflist(plugin, other), `"type": "causeway-veth"`, `"type": "`+plugin+`"`, 1)).Pod(plugin)
		n.MustDel(pod)
		pod.Serve(80)
		s.node.Expect("tcp", at(pod.Addr().String(), 80), plugin, "10.2.0.1")
		pod.Run("ip", "link", "del", "eth0")
	}
}

func TestReplacesPtpOnALiveNode(t *testing.T) {
	s := newTestbed(t)
	ptp := s.node.Network(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
		"ipam": {"type": "host-local", "subnet": "10.1.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`)
	old := ptp.Pod("old")
	old.Serve(80)
	n := s.network(masquerade + ipv4Only)
	pod := n.Pod("new")
	pod.Expect("tcp", "10.1.0.2:80", "old", "10.1.0.3")
	n.Forget()
	n.MustDel(old)
	if len(old.Links()) != 0 {
		t.Errorf("the pod that ptp attached keeps %v, though its address was released", old.Links())
	}
	s.expectCounts(1, 1)
	s.expectMasqueraded(pod)
}

func TestGCRemovesOnlyTheNetworksInvalidPods(t *testing.T) {
	s := newTestbed(t)
	n := s.network(masquerade + dualStack)
	kept, _ := n.Pod("kept"), n.Pod("stale")
	foreign := s.node.Network(conflist("second", masquerade+strings.Replace(ipv4Only, "10.1.", "10.2.", 1))).Pod("foreign")
	n.Forget()
	must(t, n.GC(kept))
	s.expectCounts(2, 2)
	s.expectMasqueraded(kept)

	_, err := s.node.Call("causeway-veth", "GC", pluginConf(`"cni.dev/valid-attachments": null, `+dualStack), nil)
	must(t, err)
	s.expectCounts(1, 0)
	s.expectMasqueraded(foreign)
}

func TestStatus(t *testing.T) {
	s := newTestbed(t)
	n := s.network(`"ipam": {"type": "causeway-ipam", "subnetFile": "/run/flannel/subnet.env"}`)
	expectError(t, n.Status(), 50, "/run/flannel/subnet.env")
	s.node.WriteFile("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.0.0.0/8\nFLANNEL_SUBNET=10.1.0.1/30\n")
	n.Pod("last")
	must(t, n.Status()) // a full pool must not turn the node NotReady

	must(t, s.network(strings.Replace(ipv4Only, "causeway-ipam", "host-local", 1)).Status())
	expectError(t, s.network(`"ipam": {"type": "absent"}`).Status(), types.ErrInvalidNetworkConfig, "ipam.type", "absent")
}
