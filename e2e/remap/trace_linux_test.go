package remap_test

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/diagnose/nodefault"
	"github.com/causeway-cni/causeway/internal/diagnose/trace"
)

// outcome is what a trace should say. An empty cause or text is not compared.
type outcome struct {
	verdict     trace.Verdict
	cause, text string
}

var healthy = outcome{verdict: trace.Healthy}

// expectTrace runs trace with the arguments, which are separated by spaces.
func (n *node) expectTrace(args string, want outcome) (r trace.Result) {
	n.t.Helper()
	status := n.causeway(&r, append([]string{"trace", "--timeout", "300ms"}, strings.Fields(args)...)...)
	if r.Verdict != want.verdict || r.Cause != cmp.Or(want.cause, r.Cause) || !strings.Contains(r.Reason, want.text) || (status == 0) != (r.Verdict == trace.Healthy) {
		n.t.Errorf("trace %s on %s: status %d, %+v\nwant %+v", args, n.Name, status, r, want)
	}
	return r
}

func stepsOf(r trace.Result, name string) (details string) {
	for _, s := range r.Steps {
		if s.Name == name {
			details += s.Detail + "\n"
		}
	}
	return details
}

// namedPod starts a pod in the namespace shop, as a kubelet would name it.
func (n *node) namedPod(name string, addrs ...string) *lab.Pod {
	p := n.Pod(name)
	n.network.MustAdd(p, at(addrs...), lab.Args("IgnoreUnknown=1", "K8S_POD_NAMESPACE=shop", "K8S_POD_NAME="+name))
	return p
}

func expectCutOff(pod *lab.Pod, address string) {
	_ = pod.ExpectNoAnswer("tcp", address, lab.Timeout(300*time.Millisecond))
}

const farNode, farNodeMapped = "10.127.72.1", "10.71.8.1"

func TestTraceNamesAFaultOfThisNodeAndItsFixWorks(t *testing.T) {
	const nftChain = `nft add table inet host; nft add chain inet host pass '{ type filter hook forward priority 0; }'; `
	const otherTable = `ip route add default via 192.0.2.254 table 7; `
	for name, c := range map[string]struct {
		fault, target string
		want          outcome
		noFix         bool
	}{
		"uplink down":                  {fault: `ip link set eth0 down`, want: outcome{trace.NodeFault, "UplinkDown", "eth0"}},
		"no route":                     {fault: `ip route flush dev eth0`, want: outcome{trace.NodeFault, "UplinkDown", "no route to the endpoint 192.0.2.2"}, noFix: true},
		"dead next hop":                {fault: `ip route add 192.0.2.2 via 192.0.2.99`, want: outcome{trace.NodeFault, "UplinkDown", "192.0.2.99"}, noFix: true},
		"forwarding off":               {fault: `sysctl -w net.ipv4.ip_forward=0`, want: outcome{trace.NodeDrift, "ForwardingOff", "ip_forward"}},
		"IPv6 not forwarded":           {fault: `sysctl -w net.ipv6.conf.all.forwarding=0`, target: web(serverMapped6), want: outcome{trace.NodeDrift, "ForwardingOff", "ipv6"}},
		"forwarding off on the link":   {fault: `sysctl -w net.ipv4.conf.$1.forwarding=0`, want: outcome{trace.NodeDrift, "ForwardingOff", "device cwp"}},
		"forwarded packets dropped":    {fault: `iptables -I FORWARD -j DROP`, want: outcome{trace.NodeFault, "FirewallDrops", "-A FORWARD -j DROP"}},
		"only TCP dropped":             {fault: `iptables -I FORWARD -p tcp --syn -j DROP`, want: outcome{trace.NodeFault, "FirewallDrops", "TCP connections"}},
		"TCP reset":                    {fault: `iptables -I FORWARD -p tcp -j REJECT --reject-with tcp-reset`, want: outcome{trace.NodeFault, "FirewallDrops", "tcp-reset"}},
		"one port rejected":            {fault: nftChain + `nft add rule inet host pass tcp dport 80 reject`, target: web(serverMapped6), want: outcome{trace.NodeFault, "FirewallDrops", "port 80"}},
		"replies dropped":              {fault: nftChain + `nft add rule inet host pass ip saddr 10.71.0.0/18 drop`, want: outcome{trace.NodeFault, "FirewallDrops", "the replies"}},
		"a rule that cannot be judged": {fault: `iptables -I FORWARD -m length --length 1:2000 -j DROP`, want: outcome{trace.Policy, "", "a firewall here"}, noFix: true},
		"tunnel dropped coming in":     {fault: `iptables -A INPUT -p udp -j DROP`, want: outcome{trace.PortBlocked, "FirewallDrops", "this node's firewall"}},
		"tunnel dropped going out":     {fault: `iptables -A OUTPUT -p udp -j DROP`, want: outcome{trace.PortBlocked, "FirewallDrops", "chain OUTPUT"}},
		"a rule for pods' addresses":   {fault: otherTable + `ip rule add pref 0 from 10.127.66.32/28 lookup 7`, want: outcome{trace.Dropped, "RoutingRule", "from 10.127.66.32/28 lookup 7"}},
		"a rule that rejects":          {fault: `ip rule add pref 5 from 10.127.66.32/28 to 10.71.0.0/18 prohibit`, want: outcome{trace.NodeFault, "RoutingRule", "prohibit"}},
		"a rule for a mark": {fault: otherTable + `ip rule add pref 5 fwmark 8 lookup 7; iptables -t mangle -A PREROUTING -d 10.71.0.0/18 -j MARK --set-mark 8`,
			want: outcome{trace.Dropped, "RoutingRule", "fwmark 0x8"}},
		"an IPv6 rule": {fault: `ip -6 rule add pref 5 from fd00:127:0:4a01::23 blackhole`, target: web(serverMapped6), want: outcome{trace.NodeFault, "RoutingRule", "blackhole"}},
		"a route in our table": {fault: `ip route add 10.71.8.0/24 via 192.0.2.254 table $(ip rule list pref 50 | grep -o '[0-9]\{7\}')`,
			want: outcome{trace.NoRoute, "RoutingRule", "in our routing table"}},
		"a rule for all of the replies": {fault: otherTable + `ip rule add pref 60 lookup 7`, want: outcome{trace.NodeFault, "RoutingRule", "the peer's packets"}},
		"a first rule for the replies":  {fault: otherTable + `ip rule add pref 0 iif $1 lookup 7`, want: outcome{trace.NodeFault, "RoutingRule", "the peer's packets"}},
		"a rule for the replies":        {fault: otherTable + `ip rule add pref 60 iif $1 lookup 7`, want: outcome{trace.NodeFault, "RoutingRule", "the peer's packets"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			address, seen := cmp.Or(c.target, web(serverMapped)), clientMapped
			if address == web(serverMapped6) {
				seen = clientMapped6
			}
			p.a.Sh(c.fault, p.a.peer("b").Device)
			expectCutOff(p.client, address)
			r := p.a.expectTrace(cmp.Or(c.target, serverMapped), c.want)
			if (r.Fix == "") != c.noFix {
				t.Fatalf("the fix is %q", r.Fix)
			}
			if !c.noFix {
				p.a.Sh(r.Fix)
				if strings.Contains(c.fault, "lookup 7") {
					mustContain(t, "the rules", p.a.Run("ip", "rule"), "lookup 7")
				}
				p.client.Expect("tcp", address, "server", seen)
			}
		})
	}
	t.Parallel()
}

func TestTraceTellsALostCarrierFromADeadEndpoint(t *testing.T) {
	p := newPair(t).start()
	p.b.Run("ip", "link", "set", "eth0", "down")
	p.a.expectTrace(serverMapped, outcome{trace.PortBlocked, "ProbeLost", "192.0.2.2"})
	p.wire.Run("ip", "link", "set", "port1", "down")
	p.a.expectTrace(serverMapped, outcome{trace.NodeFault, "UplinkDown", "no carrier"})
}

func TestTraceNamesAFullConntrackTable(t *testing.T) {
	p := newPair(t).start()
	limit := p.a.FillConntrack()
	expectCutOff(p.client, web(serverMapped))
	r := p.a.expectTrace(serverMapped, outcome{trace.NodeFault, "ConntrackFull", strconv.Itoa(limit)})
	mustContain(t, "the fix", r.Fix, fmt.Sprint("nf_conntrack_max=", 2*limit))
	p.a.Run("conntrack", "-F")
	p.a.expectTrace(serverMapped, healthy)
}

func TestTraceOfAPortTellsTheAnswersApart(t *testing.T) {
	p := newPair(t)
	p.toB.VXLAN.Endpoints[0].Probe = farNode
	p.toA.Expose = []string{"10.127.72.224/28", "10.127.127.0/24", podCIDR6}
	p.start()
	p.b.service("10.127.127.10", "80", serverAddr+":80")
	p.b.Sh(`iptables -I FORWARD -d 10.127.127.0/24 -j DROP; iptables -I FORWARD -d 10.127.127.11 -p tcp -j REJECT
		iptables -I FORWARD -p tcp --dport 82 -j DROP; iptables -I FORWARD -p tcp --dport 83 -j REJECT`)
	p.a.service("10.96.0.10", "443", web(serverMapped))
	p.a.service("10.96.0.11", "443", port(serverMapped, 81))
	p.a.Run("iptables", "-I", "FORWARD", "-d", "10.96.0.12", "-j", "REJECT")
	p.client.Expect("tcp", "10.71.63.10:80", "server", "10.127.72.1")
	for target, want := range map[string]outcome{
		web(serverMapped):       {trace.Healthy, "", "1450 bytes"},
		web(serverMapped6):      healthy,
		port(serverMapped, 81):  {trace.PortClosed, "PortClosed", "port 81"},
		port(serverMapped6, 81): {verdict: trace.PortClosed},
		port(serverMapped, 82):  {trace.NoAnswer, "AddressSilent", "the link works"},
		port(serverMapped, 83):  {trace.NotExposed, "", "rejects port 83"},
		"10.71.8.5:80":          {trace.NotExposed, "NotExposed", "exposePorts"},
		"10.71.8.5":             {trace.NotExposed, "", "give a port"},
		"10.71.63.10:80":        {trace.Healthy, "", "1450 bytes"},
		"10.71.63.10":           {trace.NoAnswer, "AddressSilent", "give a port"},
		"10.71.63.11:80":        {trace.NoEndpoints, "NoEndpoints", "the far side"},
		"10.96.0.10:443":        healthy,
		"10.96.0.11:443":        {trace.PortClosed, "", "port 81"},
		"10.96.0.12:443":        {trace.NoEndpoints, "", "this node"},
		web(clientAddr):         {trace.NotMapped, "", "dial 10.71.2.35"},
	} {
		// The far side limits its ICMP errors, which one trace after another would use up.
		p.b.Sysctl("net.ipv4.icmp_ratelimit", "0")
		p.a.expectTrace(target, want)
	}
}

func TestTraceIsNotHealthyWhereOnlyPingsPass(t *testing.T) {
	p := newPair(t)
	p.toB.VXLAN.Endpoints[0].Probe = farNode
	p.start()
	p.b.Run("iptables", "-I", "FORWARD", "-p", "tcp", "-j", "DROP")
	expectCutOff(p.client, web(serverMapped))
	p.a.expectTrace(serverMapped, outcome{trace.PingOnly, "TCPLost", "give a port"})
	p.b.Run("iptables", "-I", "INPUT", "-p", "tcp", "-j", "DROP")
	p.a.expectTrace(web(serverMapped), outcome{trace.PingOnly, "TCPLost", "probe address"})
}

func TestTraceFromAPodNeedsThatPodsTCP(t *testing.T) {
	p := newPair(t)
	p.toB.VXLAN.Endpoints[0].Probe = farNode
	p.a.apply(p.toB)
	p.b.write(p.toA)
	p.server = p.b.pod("server", serverAddr, serverAddr6)
	pod := p.a.namedPod("web", clientAddr)
	p.b.Listen("tcp", ":9655") // as the far agent does
	p.b.Sh(`iptables -I FORWARD -s $1 -p tcp -j DROP; iptables -I INPUT -s $1 -p tcp -j DROP`, clientMapped)
	expectCutOff(pod, web(serverMapped))
	p.a.expectTrace(serverMapped+" --from shop/web", outcome{verdict: trace.Policy})
	p.b.Run("iptables", "-I", "FORWARD", "-p", "tcp", "-j", "DROP")
	p.a.expectTrace(serverMapped+" --from shop/web", outcome{verdict: trace.PingOnly})
	p.b.Run("iptables", "-D", "INPUT", "1")
	p.a.expectTrace(serverMapped+" --from shop/web", outcome{trace.Healthy, "", "The address itself took no TCP"})
}

func TestAFixForTheNodesOwnRepliesOpensNoPort(t *testing.T) {
	for name, fault := range map[string]string{
		"iptables": `iptables -A INPUT ! -p udp -j DROP`,
		"nft":      `nft add table ip host; nft add chain ip host in '{ type filter hook input priority 0; }'; nft add rule ip host in meta l4proto '{ tcp, icmp }' drop`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			const fromNode, ownPort = " --from shop/host --from-address 192.0.2.1", "10.71.2.1:22"
			p.a.Listen("tcp", ":22")
			p.b.expectTrace(ownPort, healthy)
			p.a.Sh(fault)
			p.a.Sh(p.a.expectTrace(web(serverMapped)+fromNode, outcome{trace.NodeFault, "FirewallDrops", "the replies"}).Fix)
			p.a.expectTrace(web(serverMapped)+fromNode, healthy)
			var pings health.Verdict // as the agent asks about its own
			p.a.Must(func() error {
				pings, _ = nodefault.Find(nodefault.Query{Destination: netip.MustParseAddr(serverMapped), Protocol: "icmp"})
				return nil
			})
			p.a.Sh(pings.Fix)
			p.a.expectTrace(serverMapped+fromNode, healthy)
			expectCutOff(p.server, ownPort)
		})
	}
	t.Parallel()
}

func TestTraceOfAServiceFindsABlackHole(t *testing.T) {
	for name, probe := range map[string]string{"by the probe address": farNode, "with no probe address": ""} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.toB.VXLAN.Endpoints[0].Probe = probe
			p.start()
			p.b.service("10.127.127.10", "80", serverAddr+":80")
			p.b.Sysctl("net.ipv4.icmp_ratelimit", "0")
			p.a.expectTrace("10.71.63.10:80", healthy)
			p.b.Run("iptables", "-A", "INPUT", "-m", "length", "--length", "1401:", "-j", "DROP")
			if _, err := p.client.Dial("tcp", "10.71.63.10:80", lab.Size(20000), lab.Timeout(300*time.Millisecond)); err == nil {
				t.Fatal("a large request passes")
			}
			p.a.expectTrace("10.71.63.10:80", outcome{trace.SmallMTU, "MTUBlackHole", "1350 bytes"})
		})
	}
	t.Parallel()
}

func TestTraceAcceptsASmallerMTUThatDiscoveryFinds(t *testing.T) {
	p := newPair(t).start()
	p.b.Sh(`ip route replace $(ip route show $1) mtu lock 1300`, serverAddr)
	p.a.expectTrace(serverMapped, outcome{trace.Healthy, "", "1300 bytes came back through the translation. The path carries no more"})
	p.client.Expect("tcp", web(serverMapped), "server", clientMapped, lab.Size(20000))
}

func TestTraceSendsAsThePodThatIsNamed(t *testing.T) {
	p := newPair(t)
	p.a.apply(p.toB)
	p.b.write(p.toA)
	p.server = p.b.pod("server", serverAddr, serverAddr6)
	confined, free := p.a.namedPod("confined", "10.127.66.7"), p.a.namedPod("free", clientAddr)

	listener := p.server.Listen("tcp", ":81")
	p.a.expectTrace(port(serverMapped, 81)+" --from shop/free", healthy)
	if conn, err := listener.Accept(); err != nil || !strings.Contains(conn.RemoteAddr().String(), clientMapped) {
		t.Fatalf("the server took %v, %v", conn, err)
	}
	r := p.a.expectTrace(serverMapped+" --from shop/uncached --from-address "+clientAddr, healthy)
	mustContain(t, "the source", stepsOf(r, "source"), clientAddr)
	r = p.a.expectTrace(serverMapped+" --from shop/host --from-address 192.0.2.1", healthy)
	mustContain(t, "the source", stepsOf(r, "source"), "host network")
	for _, args := range [][]string{{"--from", "shop/elsewhere"}, {"--from", "shop/elsewhere", "--from-address", "10.127.67.9"}} {
		out, status := p.a.Try("causeway", append([]string{"trace", serverMapped, "--config", p.a.network.File}, args...)...)
		if mustContain(t, "the error", out, "shop/elsewhere", "on this node", "--context"); status != 1 {
			t.Errorf("trace %v exited %d", args, status)
		}
	}

	// A policy engine's verdict cannot be read from the rules, and neither can this one's.
	p.a.Run("iptables", "-I", "FORWARD", "-s", "10.127.66.7", "-m", "length", "--length", "1:2000", "-j", "DROP")
	expectCutOff(confined, web(serverMapped))
	free.Expect("tcp", web(serverMapped), "server", clientMapped)
	p.a.expectTrace(web(serverMapped)+" --from shop/confined", outcome{trace.Policy, "NetworkPolicy", "other pods' are not"})
	p.a.service("10.96.0.10", "443", web(serverMapped))
	p.a.Sh(`iptables -N KUBE-POD-FW-A; iptables -A KUBE-POD-FW-A -j REJECT; iptables -I FORWARD -s 10.127.66.7 -j KUBE-POD-FW-A`) // as kube-router denies
	r = p.a.expectTrace("10.96.0.10:443 --from shop/confined", outcome{trace.Policy, "NetworkPolicy", "from " + serverMapped})
	if strings.Contains(r.Fix, "iptables") {
		t.Errorf("the fix would bypass the policy: %s", r.Fix)
	}
	r = p.a.expectTrace(serverMapped, healthy)
	mustContain(t, "the source", stepsOf(r, "source"), "the pod shop/free")

	p.b.Run("iptables", "-I", "FORWARD", "-s", clientMapped, "-j", "DROP")
	expectCutOff(free, web(serverMapped))
	p.a.expectTrace(web(serverMapped)+" --from shop/free", outcome{trace.Policy, "NetworkPolicy", "the peer's"})
}

func TestTraceSharesTheAgentsVerdict(t *testing.T) {
	p := newPair(t).start()
	probePod := p.a.pod("probe", "10.127.66.9")
	var current atomic.Pointer[health.Record]
	record := func(v health.Verdict) {
		current.Store(&health.Record{Node: "a", Network: "causeway", Peers: map[string]health.Verdict{"b": v}, ProbeNamespace: probePod.Netns})
	}
	record(health.Healthy.Because(health.ReasonProbeAnswered, "all answer"))
	p.a.Must(current.Load().Write)
	p.a.expectTrace(serverMapped, outcome{trace.Degraded, health.ReasonNoAgent, "this address answers"})

	var listener *net.UnixListener
	p.a.Must(func() (err error) {
		listener, err = health.Listen()
		return err
	})
	defer listener.Close()
	go health.Serve(listener, func() health.Record { return *current.Load() })
	r := p.a.expectTrace(serverMapped, healthy)
	mustContain(t, "the steps", stepsOf(r, "source")+stepsOf(r, "agent"), "the agent's probe pod (10.127.66.9)", "all answer")

	for _, v := range []health.Verdict{health.NoProbeAddress, health.Unknown.Because(health.ReasonProbing, "under way")} {
		record(v)
		mustContain(t, "the agent's step", stepsOf(p.a.expectTrace(serverMapped, healthy), "agent"), v.Message)
	}
	for v, want := range map[health.Verdict]int{health.NoProbeAddress: 0, health.Unknown.Because(health.ReasonCannotProbe, "it cannot send its probes"): 1} {
		record(v)
		if out, status := p.a.Try("causeway", "status", "--config", p.a.network.File); status != want || strings.Contains(out, "Nothing probes peer b") != (want == 0) {
			t.Errorf("status exited %d, want %d:\n%s", status, want, out)
		}
	}
	record(health.Unknown.Because(health.ReasonCannotProbe, "it cannot send its probes"))
	p.a.expectTrace(serverMapped, outcome{verdict: trace.Degraded})

	record(health.Degraded.Because(health.ReasonStandbyLost, "a standby is lost"))
	p.a.expectTrace(serverMapped, outcome{trace.Degraded, health.ReasonStandbyLost, "a standby is lost"})
	p.a.expectTrace(port(serverMapped, 81), outcome{trace.PortClosed, "PortClosed", "port 81"})

	record(health.Broken.Because(health.ReasonEndpointDeleted, "its Node is gone").WithFix("reconnect"))
	p.b.Run("ip", "link", "set", "eth0", "down")
	if r := p.a.expectTrace(serverMapped, outcome{trace.NoAnswer, health.ReasonEndpointDeleted, "its Node is gone"}); r.Fix != "reconnect" {
		t.Errorf("the fix is %q", r.Fix)
	}
	p.a.Run("ip", "link", "set", "eth0", "down")
	p.a.expectTrace(serverMapped, outcome{trace.NodeFault, "UplinkDown", "eth0"})
}

func TestGatewaysWithADeadLinkDoNotPointAtEachOther(t *testing.T) {
	g := newGateways(t, false)
	g.toFar.VXLAN.Endpoints[0].Probe = farNode
	g.apply()
	g.g2.expectTrace(serverMapped, healthy)

	g.far.Run("iptables", "-A", "INPUT", "-s", "192.0.2.11", "-p", "udp", "-j", "DROP")
	expectCutOff(g.client, web(serverMapped))
	g.worker.expectTrace(serverMapped, outcome{trace.NoAnswer, "", "gateway 172.16.0.11"})

	// Each gateway gives up on its own link, as its agent would.
	g.far.Run("iptables", "-A", "INPUT", "-p", "udp", "-j", "DROP")
	swapped := g.toFar
	swapped.Gateways = []string{"172.16.0.12", "2001:db8:1::12", "172.16.0.11", "2001:db8:1::11"}
	g.g1.apply(swapped)
	for _, n := range []*node{g.g1, g.g2} {
		r := n.expectTrace(serverMapped, outcome{trace.PortBlocked, "ProbeLost", "192.0.2.2"})
		if stepsOf(r, "gateway") == "" || strings.Contains(r.Reason+r.Fix, "causeway trace") {
			t.Errorf("%s: %+v", n.Name, r)
		}
	}
	g.g2.Run("ip", "link", "set", "eth1", "down")
	g.g2.expectTrace(serverMapped, outcome{trace.NodeFault, "UplinkDown", "eth1"})
	g.worker.Run("ip", "link", "set", "eth0", "down")
	g.worker.expectTrace(serverMapped, outcome{trace.NoRoute, "UplinkDown", "eth0"})
}

func TestApplyUndoesAnotherProgramsChangesToTheLink(t *testing.T) {
	for name, fault := range map[string]string{
		"a BGP route for the same prefix": `ip route add 10.71.0.0/18 via 192.0.2.254 metric 20 proto bgp`,
		"forwarding off on the device":    `sysctl -w net.ipv4.conf.$1.forwarding=0`,
		"the device put in a bridge":      `ip link add name brx up type bridge; ip link set $1 master brx`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			p.a.Sh(fault, p.a.peer("b").Device)
			p.a.apply(p.toB)
			p.talks()
			p.a.expectTrace(serverMapped, healthy)
		})
	}
	t.Parallel()
}

func TestTraceOnAGatewayWithNoPodReadsItsFirewall(t *testing.T) {
	g := newGateways(t, false)
	r := g.g1.expectTrace(serverMapped, healthy)
	mustContain(t, "the source", stepsOf(r, "source"), "this node")
	g.g1.Run("iptables", "-I", "FORWARD", "-d", seenAs, "-j", "DROP")
	expectCutOff(g.client, web(serverMapped))
	g.g1.Sh(g.g1.expectTrace(serverMapped, outcome{trace.NodeFault, "FirewallDrops", seenAs}).Fix)
	g.client.Expect("tcp", web(serverMapped), "server", clientMapped)

	g.g1.Run("ip", "link", "set", "eth0", "down")
	g.worker.Run("ip", "neighbour", "flush", "all")
	g.worker.expectTrace(serverMapped, outcome{trace.NoRoute, "GatewayUnreachable", "172.16.0.11"})
}

func TestAFirewallThatDropsOnlyThePeersConnectionsIsFound(t *testing.T) {
	p := newPair(t).start()
	link, device := p.b.peer("a").Device, p.b.deviceTo(serverAddr)
	find := func(inbound bool) (v health.Verdict) {
		p.b.Must(func() error {
			v, _ = nodefault.Find(nodefault.Query{
				Source: netip.MustParseAddr(serverAddr), InDevice: device, Destination: netip.MustParseAddr(clientMapped),
				Protocol: "tcp", Port: 80, Inbound: inbound, Device: link,
			})
			return nil
		})
		return v
	}
	p.b.Run("iptables", "-I", "FORWARD", "-i", link, "-m", "conntrack", "--ctstate", "NEW", "-j", "DROP")
	p.server.Expect("tcp", web(clientMapped), "client", serverMapped)
	expectCutOff(p.client, web(serverMapped))
	out, in := find(false), find(true)
	if out.State != "" || in.Reason != nodefault.ReasonFirewallDrops {
		t.Fatalf("found %+v for our connection, and %+v for the peer's", out, in)
	}
	p.b.Sh(in.Fix)
	p.client.Expect("tcp", web(serverMapped), "server", clientMapped)
}

func TestTraceTakesTheDetourUnderBPFHostRouting(t *testing.T) {
	p := newPair(t)
	p.a.ImitateCilium("ENABLE_HOST_ROUTING")
	p.start()
	routing := p.a.attach("cil_from_container", p.a.deviceTo(clientAddr), ebpf.AttachTCXIngress, routeInBPF())
	p.b.Run("iptables", "-I", "FORWARD", "-p", "tcp", "--dport", "82", "-j", "DROP")
	p.a.expectTrace(web(serverMapped), healthy)
	p.a.expectTrace(port(serverMapped, 82), outcome{trace.NoAnswer, "AddressSilent", "the link works"})

	routing.Close()
	const drop = 2 // TCX_DROP
	p.a.attach("cil_policy", p.a.deviceTo(clientAddr), ebpf.AttachTCXIngress, asm.Instructions{asm.Mov.Imm(asm.R0, drop), asm.Return()})
	expectCutOff(p.client, web(serverMapped))
	p.a.expectTrace(web(serverMapped), outcome{trace.Policy, "NetworkPolicy", "before they leave this node"})
}
