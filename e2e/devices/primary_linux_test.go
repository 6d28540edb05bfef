package devices_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
)

// podsOf describes each pod that primary.Pods finds on the node.
func podsOf(node *lab.Node) (described []string) {
	withConn(node, func(conn *rtnl.Conn) error {
		pods, err := primary.Pods(conn)
		for _, pod := range pods {
			described = append(described, fmt.Sprintf("%s %s %s %v", pod.HostEnd.Attrs().Name, pod.NetNS, pod.IfName, pod.Addrs))
		}
		return err
	})
	return described
}

func TestPodsAreFoundByTheirVeths(t *testing.T) {
	t.Parallel()
	node := lab.New(t).Node("node")
	// The namespace "other" is a second node, whose pod has the same interface
	// indexes and the same address as ours.
	node.Sh(`
		for ns in twin other web "two words"; do ip netns add "$ns"; done
		ip link add host0 index 50 type veth peer name eth0 index 60 netns web
		ip -n other link add host0 index 50 type veth peer name eth0 index 60 netns twin
		ip -n twin address add 10.1.0.2/24 dev eth0
		ip -n web address add 10.1.0.2/24 dev eth0
		ip -n web address add fd00:1::2/64 dev eth0
		ip -n web address add fe80::2/64 dev eth0
		ip link add host1 index 51 type veth peer name net1 index 61 netns web
		ip -n web address add 10.2.0.2/32 dev net1
		ip link add host2 index 52 type veth peer name eth0 index 62 netns "two words"
		ip link add left type veth peer name right`)
	want := []string{
		"host0 /run/netns/web eth0 [10.1.0.2/24 fd00:1::2/64]",
		"host1 /run/netns/web net1 [10.2.0.2/32]",
		"host2 /run/netns/two words eth0 []",
	}
	if got := podsOf(node); !slices.Equal(got, want) {
		t.Errorf("found the pods %q, want %q", got, want)
	}
}

func TestPodWithNoMountIsFoundByItsProcess(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	node := l.Node("node")
	node.Sh(`
		ip netns add web
		ip link add host0 type veth peer name eth0 netns web
		ip -n web address add 10.1.0.2/24 dev eth0`)
	node.Start("nsenter", "--net=/run/netns/web", "sleep", "600")
	var pid int
	l.Eventually(10*time.Second, func() error {
		_, err := fmt.Sscan(node.Run("ip", "netns", "pids", "web"), &pid)
		return err
	})
	for _, step := range []struct{ script, path string }{
		{"true", "/run/netns/web"},
		{"umount /run/netns/web", fmt.Sprintf("/proc/%d/ns/net", pid)},
	} {
		node.Sh(step.script)
		want := []string{"host0 " + step.path + " eth0 [10.1.0.2/24]"}
		if got := podsOf(node); !slices.Equal(got, want) {
			t.Errorf("after %q, found the pods %q, want %q", step.script, got, want)
		}
	}
}

func TestSourceIsTheLowestAddressInTheFirstLocalCIDR(t *testing.T) {
	t.Parallel()
	node := lab.New(t).Node("node")
	node.Sh(`
		ip link add cni0 type bridge
		ip link add kube-ipvs0 type bridge
		for a in 10.1.0.1/24 10.2.0.9/24 10.2.0.5/24 fd00:1::1/64; do ip address add $a dev cni0; done
		ip address add 10.2.0.2/32 dev cni0 scope host
		ip address add 10.2.0.1/32 dev kube-ipvs0`)
	var local []netip.Prefix
	for _, cidr := range []string{"fd00:1::/48", "10.3.0.0/16", "10.2.0.0/16", "10.1.0.0/16"} {
		local = append(local, netip.MustParsePrefix(cidr))
	}
	withConn(node, func(conn *rtnl.Conn) error {
		addrs, err := conn.Addrs()
		if err != nil {
			return err
		}
		sources, err := primary.Sources(conn, addrs, local)
		if got, want := fmt.Sprint(sources), "[10.2.0.5 fd00:1::1]"; got != want {
			t.Errorf("the sources are %s, want %s", got, want)
		}
		return err
	})
}
