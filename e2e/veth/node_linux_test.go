package veth_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/pkg/veth"
)

func TestSubnetChangesWhileOldPodsLive(t *testing.T) {
	for name, tc := range map[string]struct{ ipam, meanwhile string }{
		"causeway-ipam":      {"causeway-ipam", ""},
		"host-local":         {"host-local", ""},
		"runtime files lost": {"causeway-ipam", "rm -r /run/causeway"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestbed(t)
			keys := masquerade + strings.Replace(dualStack, "causeway-ipam", tc.ipam, 1)
			before := s.network(keys)
			old := before.Pod("old")
			old.Serve(80)
			s.node.Sh(tc.meanwhile)
			after := s.network(strings.NewReplacer("10.1.", "10.2.", "fd00:1:", "fd00:2:").Replace(keys))
			pod := after.Pod("new")
			old.Run("ip", "neigh", "flush", "all")
			s.expectMasqueraded(old)
			s.expectMasqueraded(pod)
			for _, f := range families {
				pod.Expect("tcp", at(f.of(old), 80), "old", f.of(pod))
			}
			must(t, after.Check(pod))
			must(t, after.Check(old))

			// The old subnet may now be another node's.
			before.MustDel(old)
			s.server.Run("ip", "address", "add", "10.1.0.1/32", "dev", "eth0")
			pod.Expect("tcp", "10.1.0.1:80", "server", ipv4.node)
			must(t, after.Check(pod))
		})
	}
}

func TestGatewayCannotMoveOntoARunningPod(t *testing.T) {
	s := newTestbed(t)
	pod := s.network(masquerade + ipv4Only).Pod("pod")
	_, err := s.network(strings.Replace(ipv4Only, `/24"`, `/24", "gateway": "10.1.0.2"`, 1)).Add(s.node.Pod("next"))
	expectError(t, err, types.ErrInvalidNetworkConfig, "10.1.0.2", "running pod")
	s.expectMasqueraded(pod)
}

func TestNodeStateComesAndGoesWithNoPod(t *testing.T) {
	s := newTestbed(t)
	s.node.Sh("iptables-nft -P FORWARD DROP; ip6tables-legacy -w -P FORWARD DROP")
	s.node.Serve(80)
	rules := func() string {
		return s.node.Sh("nft --stateless list ruleset; ip6tables-legacy -w -S")
	}
	bare, conf := rules(), []byte(pluginConf(masquerade+dualStack))
	expectDrift := func(want int) {
		t.Helper()
		s.node.Must(func() error {
			drift, err := veth.DiffNode(conf)
			if len(drift) != want {
				t.Errorf("the drift is %q, want %d sentences", drift, want)
			}
			return err
		})
	}
	expectDrift(11) // the device, two addresses, two unreachable routes, the IPv6 routing rule, two sysctls, the table, two sets of accepts
	s.node.Must(func() error { return veth.ApplyNode(conf) })
	expectDrift(0)
	for _, f := range families {
		s.server.Expect("tcp", at(f.gateway, 80), "node", f.server)
	}

	n := s.network(masquerade + dualStack)
	pod := n.Pod("pod")
	if err := s.node.Do(func() error { return veth.RemoveNode(conf) }); !errors.Is(err, veth.ErrPodsRemain) {
		t.Errorf("with a pod running, RemoveNode returned %v", err)
	}
	s.expectMasqueraded(pod)
	n.MustDel(pod)
	expectDrift(0)

	for range 2 {
		s.node.Must(func() error { return veth.RemoveNode(conf) })
	}
	if left := rules(); left != bare || !slices.Equal(s.node.Links(), []string{"eth0"}) {
		t.Errorf("the node keeps the devices %v and the rules\n%s", s.node.Links(), left)
	}
}
