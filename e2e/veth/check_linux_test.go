package veth_test

import (
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
)

func TestCheckNamesWhatDrifted(t *testing.T) {
	for _, tc := range []struct{ inPod, onNode, want string }{
		{inPod: "ip link del eth0", want: "no veth pair"},
		{inPod: "ip link set eth0 down", want: "eth0 is down"},
		{inPod: "ip link set eth0 address 02:00:00:00:00:01", want: "MAC address"},
		{inPod: "ip address del fd00:1::2/64 dev eth0", want: "lacks the address fd00:1::2/64"},
		{inPod: "ip route del default", want: "route to 0.0.0.0/0"},
		{inPod: "ip route del fd00:1::/64", want: "route to fd00:1::/64"},
		{onNode: "ip link set $1 down", want: "is down"},
		{onNode: "ip route del 10.1.0.2", want: "does not route 10.1.0.2"},
		{onNode: "ip address del fd00:1::1/128 dev $1", want: "lacks the address fd00:1::1"},
		{onNode: "echo 0 >/proc/sys/net/ipv4/conf/$1/rp_filter", want: "rp_filter"},
		{onNode: "echo 0 >/proc/sys/net/ipv4/ip_forward", want: "forwarding is off"},
		{onNode: "ip address del 10.1.0.1/32 dev $2", want: "gateway address 10.1.0.1"},
		{onNode: "nft flush chain inet causeway-veth-pods postrouting", want: "postrouting"},
		{onNode: "ip6tables-legacy -w -P FORWARD DROP", want: "ip6tables-legacy"},
		{onNode: "rm -r " + store, want: "no lease"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			s := newTestbed(t)
			n := s.network(masquerade + dualStack)
			pod, hostEnd := s.add(n, "pod")
			must(t, n.Check(pod))
			pod.Sh(tc.inPod)
			s.node.Sh(tc.onNode, hostEnd, s.links("cwg")[0])
			expectError(t, n.Check(pod), types.ErrInternal, tc.want)
		})
	}
}

func TestCheckAnswersOnlyForItsOwnRoutes(t *testing.T) {
	s := newTestbed(t)
	keys := strings.Replace(ipv4Only, `"ranges"`, `"routes": [{"dst": "10.96.0.0/12"}], "ranges"`, 1)
	pod := s.node.Pod("pod")
	result := s.network(keys).MustAdd(pod)
	_, later, _ := net.ParseCIDR("10.71.0.0/18")
	result.Routes = append(result.Routes, &types.Route{Dst: *later, GW: net.ParseIP(ipv4.gateway)})
	previous, err := json.Marshal(result)
	must(t, err)
	conf := pluginConf(keys + `, "prevResult": ` + string(previous))

	_, err = s.node.Call("causeway-veth", "CHECK", conf, pod)
	must(t, err)
	pod.Run("ip", "route", "del", "10.96.0.0/12")
	_, err = s.node.Call("causeway-veth", "CHECK", conf, pod)
	expectError(t, err, types.ErrInternal, "10.96.0.0/12")
}
