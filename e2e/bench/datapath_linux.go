package main

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// A path is two nodes with a pod each, joined in some way.
//
//	client -- a 192.0.2.1 ==== 192.0.2.2 b -- server
type path struct {
	name           string
	client, server *lab.Pod
	dial           netip.Addr
	times          map[string]samples // by workload
}

const nearSubnet, farSubnet = "10.127.66.0/24", "10.127.72.0/24"

// newPath runs join on each node, with the other's address, before its pod
// starts. join returns the plugins that follow causeway-veth.
func (b *bench) newPath(name, dial, seenAs string, join func(n *lab.Node, other string) string) *path {
	a, z := b.Node("a"), b.Node("b")
	b.Link(a.Port("eth0", nodeAddr+"/24"), z.Port("eth0", neighbourAddr+"/24"))
	start := func(n *lab.Node, subnet, other, pod string) *lab.Pod {
		return n.Network(chain{plugins: fmt.Sprintf(`{"type": "causeway-veth", "ipMasq": true, "nonMasqueradeCIDRs": ["10.0.0.0/8"],
			"ipam": {"type": "causeway-ipam", "subnet": %q}}`, subnet) + join(n, other)}.conflist()).Pod(pod)
	}
	p := &path{name: name, times: map[string]samples{}, dial: netip.MustParseAddr(dial), client: start(a, nearSubnet, neighbourAddr, "client"), server: start(z, farSubnet, nodeAddr, "server")}
	p.server.Serve(80)
	p.client.Expect("tcp", dial+":80", "server", seenAs)
	return p
}

// tunnelScript makes the VXLAN device, in the namespace $2 if one is given. Like
// ours it has checksums on, and no learning.
const tunnelScript = `
	ip link add vx0 address 02:00:00:00:00:0${1##*.} mtu 1450 type vxlan id 7001 dstport 4789 remote $1 nolearning udpcsum
	in=${2:+ip netns exec $2}
	[ -z "$2" ] || ip link set vx0 netns $2
	$in ip link set vx0 up
	$in ip neighbour add 169.254.0.1 lladdr 02:00:00:00:00:0$((3 - ${1##*.})) dev vx0 nud permanent
`

func bare(n *lab.Node, other string) string {
	n.Sh(tunnelScript+`ip route add 10.127.64.0/18 via 169.254.0.1 dev vx0 onlink`, other, "")
	return ""
}

// netmapped is the usual method: the tunnel ends in a namespace of the peer's
// own, where conntrack maps destinations going out and sources coming in.
func netmapped(n *lab.Node, other string) string {
	n.Pod("gateway")
	n.Sh(tunnelScript+`
		ip link add gw0 type veth peer node0 netns gateway
		ip address add 169.254.1.1/30 dev gw0 && ip link set gw0 up
		$in ip address add 169.254.1.2/30 dev node0 && $in ip link set node0 up
		ip route add 10.71.0.0/18 via 169.254.1.2
		$in sh -ec 'echo 1 > /proc/sys/net/ipv4/ip_forward
			for dev in all vx0 node0; do echo 0 > /proc/sys/net/ipv4/conf/$dev/rp_filter; done
			ip route add default via 169.254.1.1
			ip route add default via 169.254.0.1 dev vx0 onlink table 10
			ip rule add iif node0 lookup 10
			iptables -t nat -A PREROUTING -i node0 -d 10.71.0.0/18 -j NETMAP --to 10.127.64.0/18
			iptables -t nat -A POSTROUTING -o node0 -s 10.127.64.0/18 -j NETMAP --to 10.71.0.0/18'`, other, "gateway")
	return ""
}

func remapped(count int) func(*lab.Node, string) string {
	return func(_ *lab.Node, other string) string {
		return remapPlugin(strings.Join(peers(count, other), ","))
	}
}

// unmapped is our own link to a peer that keeps its addresses: the same device
// and checks as remapped has, and no rewrite.
func unmapped(_ *lab.Node, other string) string {
	own, far := nearSubnet, farSubnet
	if other == nodeAddr {
		own, far = far, own
	}
	return fmt.Sprintf(`, {"type": "causeway-remap", "localCIDRs": [%q], "peers": [%s]}`, own, peer(0, other, fmt.Sprintf(`{"remote": %q}`, far)))
}

// dataPath compares what a packet costs with and without translation.
func dataPath(b *bench) {
	lab.Need(b, "ip", "iptables")
	const seenAs = "10.71.2.2"
	plain := b.newPath("bare VXLAN", "10.127.72.2", "10.127.66.2", bare)
	same := b.newPath("causeway, untranslated", "10.127.72.2", "10.127.66.2", unmapped)
	one, many := b.newPath("causeway, 1 peer", farPod, seenAs, remapped(1)), b.newPath("causeway, 200 peers", farPod, seenAs, remapped(200))
	paths := []*path{plain, same, one, many, b.newPath("conntrack NETMAP", farPod, seenAs, netmapped)}

	rows := [][]string{{"path"}}
	for _, p := range paths {
		rows = append(rows, []string{p.name})
	}
	for _, load := range workloads {
		load.measure(b, load.rounds, paths...)
		rows[0] = append(rows[0], load.name, "ratio")
		for i, p := range paths {
			ratio := plain.times[load.name].over(p.times[load.name])
			rows[i+1] = append(rows[i+1], load.rate(p), fmt.Sprintf("%.3f", ratio))
		}
		for _, base := range []*path{same, plain} {
			atLeast(load.name+", 1 peer, against "+base.name, base.times[load.name].over(one.times[load.name]), 0.95)
			atLeast(load.name+", 200 peers, against "+base.name, base.times[load.name].over(many.times[load.name]), 0.90)
		}
	}
	printTable("Pod to pod between two nodes, on one CPU", rows)
}
