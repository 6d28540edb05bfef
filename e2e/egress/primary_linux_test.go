package egress_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/egress"
)

// nameHosts gives the plan the nodes' own addresses, as the agent does.
func (b *bench) nameHosts() {
	for _, n := range b.nodes {
		b.plan.Hosts = append(b.plan.Hosts, egress.Host{Name: n.Node.Name, Addrs: []netip.Addr{
			netip.MustParseAddr("192.0.2.1" + n.Node.Name[1:]), netip.MustParseAddr("2001:db8::1" + n.Node.Name[1:]),
		}})
	}
}

// onEach runs a script on each node. It has the node's index as $1, and the others' in $others.
func (b *bench) onEach(script string) {
	for i, n := range b.nodes {
		n.Node.Sh(`others=$(seq 0 2 | grep -v $1); `+script, fmt.Sprint(i))
	}
}

func (b *bench) cilium(macros ...string) {
	for _, n := range b.nodes {
		n.Node.ImitateCilium(macros...)
	}
}

// applyOn returns the error of one node's pass.
func (b *bench) applyOn(node int) error {
	b.plan.Self = b.nodes[node].Node.Name
	return b.nodes[node].Node.Do(func() error {
		_, err := egress.Apply(b.plan)
		return err
	})
}

func (b *bench) expectError(err error, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			b.t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// calicoVXLAN replaces the direct routes with /26 blocks behind a device like Calico's.
const calicoVXLAN = `
	ip link add vxlan.calico address 66:00:00:00:00:0$1 type vxlan id 4096 dstport 4789 local 192.0.2.1$1 nolearning
	ip address add 10.244.$1.63/32 dev vxlan.calico; ip link set vxlan.calico up
	for j in $others; do
		ip neighbour add 10.244.$j.63 lladdr 66:00:00:00:00:0$j dev vxlan.calico
		bridge fdb add 66:00:00:00:00:0$j dev vxlan.calico dst 192.0.2.1$j
		ip route del 10.244.$j.0/24; ip route add 10.244.$j.0/26 via 10.244.$j.63 dev vxlan.calico onlink
	done`

// ciliumTunnel has the routes of Cilium's tunnel mode, whose device drops what is not for a pod.
const ciliumTunnel = `
	ip link add cilium_host up type veth peer name cilium_net; ip link set cilium_net up
	for j in $others; do ip route replace 10.244.$j.0/24 via 10.244.$1.254 dev cilium_host onlink; done`

func TestEgressWorksWhereThePrimaryIgnoresPodCIDRs(t *testing.T) {
	for name, routes := range map[string]string{
		"whole blocks":          `:`,
		"small blocks":          `for j in $others; do ip route del 10.244.$j.0/24; ip route add 10.244.$j.0/26 via 192.0.2.1$j; done`,
		"no block on the nodes": `for j in $others; do ip route del 10.244.$j.0/24; done`,
		"Calico's VXLAN":        calicoVXLAN,
		"Cilium's tunnel":       ciliumTunnel,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.nameHosts()
			b.onEach(routes)
			pod, cidrs := b.pod(0, "shop", "shop"), b.plan.Nodes
			others := map[string][]netip.Prefix{"n0": cidrs["n1"], "n1": cidrs["n2"], "n2": cidrs["n0"]}
			for _, b.plan.Nodes = range []map[string][]netip.Prefix{nil, others} {
				b.apply()
				b.onEach(`! ip link show vxlan.calico || ip route flush table main dev vxlan.calico proto 202`) // as Felix does
				pod.Expect("tcp", outside, "server", address, lab.Size(100<<10))
				pod.Expect("udp", outside6, "server", address6)
			}
		})
	}
}

func TestOtherProgramsMarksAreNeitherReadNorChanged(t *testing.T) {
	for name, tc := range map[string]struct {
		cilium     bool
		mask       uint32
		mark, kept string // what the other programs set, and the bits of it that must stay
	}{
		"Calico, kube-proxy, portmap, AWS and Talos": {mark: "0xffffe0e0", kept: "0xffffe0e0"},
		"Cilium with cluster.id 1":                   {cilium: true, mark: "0x01230f01", kept: "0x00230001"},
		"a mask of the user's":                       {mask: 0x00500000, mark: "0x00000001", kept: "0x00000001"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			if tc.cilium {
				b.cilium()
			}
			b.plan.MarkMask = tc.mask
			b.onEach(fmt.Sprintf(`nft 'table inet other {
				chain before { type filter hook prerouting priority -150; ip saddr 10.244.0.0/16 meta mark set %s; }
				chain after { type filter hook forward priority 0; ip saddr 10.244.0.0/16 meta mark & %s != %[2]s drop; }
			}'`, tc.mark, tc.kept))
			b.hold("n1", netip.MustParsePrefix("198.51.100.10/32"))
			for node := range 2 {
				pod, own := b.pod(node, "shop", "shop"), fmt.Sprint("192.0.2.1", node)
				pod.Expect("tcp", "198.51.100.10:80", "server", address)
				pod.Expect("tcp", outside, "server", own)
				b.pod(node, "other", "plain").Expect("tcp", "198.51.100.10:80", "server", own)
			}
			// The holder has no part in other traffic.
			b.nodes[1].Node.Run("ip", "link", "set", "eth0", "down")
			b.pod(0, "last", "plain").Expect("tcp", outside, "server", "192.0.2.10")
		})
	}
}

func TestAPacketWhoseMarkIsOverwrittenIsNotMasqueraded(t *testing.T) {
	b := newBench(t)
	pod := b.pod(0, "shop", "shop")
	b.nodes[0].Node.Run("nft", "table inet other { chain clear { type filter hook prerouting priority 50; meta mark set 0; }; }")
	_ = pod.ExpectNoAnswer("udp", outside)
	if arrived := b.arrivals.Packets(); len(arrived) > 0 {
		t.Errorf("the server saw %s", arrived[0])
	}
}

func TestAMaskThatCiliumNeedsIsRefused(t *testing.T) {
	b := newBench(t)
	pod := b.pod(0, "shop", "shop")
	b.cilium()
	b.plan.MarkMask = 0x0300
	b.expectError(b.applyOn(0), "--egress-mark-mask: 0x300 overlaps 0xf00")
	b.expectRefused(pod)
}

// The files, rule and route are those that the first release's agent leaves.
func TestThePluginFollowsTheFirstReleasesAgentUntilTheNewOneTakesOver(t *testing.T) {
	b := newBench(t)
	n := b.nodes[0].Node
	n.Sh(`cd /run/causeway/*/egress
		echo '{"exempt":["192.0.2.8/29","10.244.0.0/16"],"marks":{"n1":17}}' > node
		echo '{"pool":"","id":300,"addresses":[],"exits":[{"address":"10.36.80.243","site":"a","holder":"n1","source":"240.0.1.44","mark":17,"device":"eth0"}]}' > ways/shop
		ip rule del priority 1001; ip rule add priority 1001 from 10.244.0.0/16 fwmark 0x11/0xff lookup 900017 protocol 202
		ip route add default via 192.0.2.11 dev eth0 onlink table 900017 metric 900000 proto 202
		nft delete table inet causeway-egress-holder`)
	pod := b.pod(0, "shop", "shop")
	conn, err := pod.Conn("tcp", outside)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	pod.Expect("udp", outside, "server", address)

	b.nameHosts()
	if err := b.applyOn(0); err != nil {
		t.Fatal(err)
	}
	pod.Expect("udp", outside, "server", address)
	if flows := n.Run("conntrack", "-L", "-p", "tcp"); !strings.Contains(flows, "dst=240.0.1.44") {
		t.Errorf("the connection has lost its transit address:\n%s", flows)
	}
	if rules := n.Run("ip", "rule"); strings.Contains(rules, "/0xff ") {
		t.Errorf("the old rule is left:\n%s", rules)
	}
}

func TestUnderBPFHostRoutingNoOptedInPodStartsAndRunningOnesAreNamed(t *testing.T) {
	b := newBench(t)
	n, running := b.nodes[0], b.pod(0, "running", "shop")
	b.cilium("ENABLE_HOST_ROUTING")
	const fix = "bpf.hostLegacyRouting=true"
	for _, namespace := range []string{"shop", "unheard-of"} {
		_, err := n.Add(n.Node.Pod(namespace), in(namespace))
		b.expectError(err, namespace, fix)
	}
	b.pod(0, "other", "plain").Expect("udp", outside, "server", "192.0.2.10")
	b.expectError(n.Check(running, in("shop")), fix)
	b.expectError(b.applyOn(0), running.Addr().String()+" (shop)", fix)
	if out, status := n.Node.Try("causeway", "status", "--config", n.File); status != 1 || !strings.Contains(out, fix) {
		t.Errorf("status exited %d:\n%s", status, out)
	}

	b.cilium()
	b.apply()
	b.pod(0, "later", "shop").Expect("udp", outside, "server", address)
}

func TestWhereNodesEncryptNothingTakesTheBareUplinkToAHolder(t *testing.T) {
	for name, encrypt := range map[string]func(*bench){
		"Cilium": func(b *bench) { b.cilium("ENABLE_WIREGUARD") },
		"flannel-wg": func(b *bench) {
			lab.Need(b.t, "wireguard-go")
			b.onEach(`wireguard-go flannel-wg >/dev/null 2>&1; ip address add 10.244.$1.0/32 dev flannel-wg; ip link set flannel-wg up`)
			b.t.Cleanup(func() { b.onEach(`ip link del flannel-wg`) })
		},
		"flannel": func(b *bench) { // while flanneld is stopped, its device and routes are gone
			b.onEach(`mkdir -p /run/flannel; touch /run/flannel/wgkey; ip route flush root 10.244.0.0/16 dev eth0; ip -6 route flush root fd00::/8 dev eth0`)
		},
		"IPsec": func(b *bench) {
			b.onEach(`for j in $others; do
				ip xfrm policy add src 10.244.$1.0/24 dst 10.244.$j.0/24 dir out tmpl src 192.0.2.1$1 dst 192.0.2.1$j proto esp mode tunnel
			done`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.nameHosts()
			pod, onHolder := b.pod(0, "shop", "shop"), b.pod(1, "shop", "shop")
			encrypt(b)
			b.expectError(b.applyOn(0), name+" encrypts")
			uplink := b.nodes[0].Node.Capture("eth0")
			b.expectRefused(pod)
			for _, p := range uplink.Packets() {
				if p.DstPort == 80 {
					t.Errorf("the uplink carried %s", p)
				}
			}
			if err := b.applyOn(1); err != nil {
				t.Error(err)
			}
			onHolder.Expect("udp", outside, "server", address)
		})
	}
}
