package remap_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestAddingAndRemovingPeersDisturbsNoFlow(t *testing.T) {
	p := newPair(t)
	p.harden()
	p.start()
	p.a.service("10.96.0.7", "80", web(serverMapped)) // its conntrack entry must survive
	viaService, fromNode := openStream(t, p.client.Host, "10.96.0.7:80"), openStream(t, p.a.Host, web(serverMapped))
	in := newInbox(t, p.server.Host)
	stop := tick(t, udpFlow(t, p.client.Host, serverMapped), 2*time.Millisecond, 900) // what the inbox holds
	peers := []peer.Spec{p.toB}
	for i, name := range []string{"zcluster.k8s.local", "zcluster-k8s-local", strings.Repeat("n", 252) + "1", strings.Repeat("n", 252) + "2"} {
		peers = append([]peer.Spec{vxlanPeer(name, 1+i, networks(podCIDR, fmt.Sprintf("10.%d.0.0/18", 80+i)), "192.0.2.3")}, peers...)
		p.a.apply(peers...)
	}
	if links := strings.Count(strings.Join(p.a.Links(), " "), "cwp"); links != 5 {
		t.Errorf("%d devices for 5 peers", links)
	}
	for len(peers) > 1 {
		peers = peers[1:]
		p.a.apply(peers...)
	}
	for i := range stop() {
		if got := in.next(5 * time.Second); got != "tick from "+clientMapped {
			t.Fatalf("datagram %d: %q", i, got)
		}
	}
	viaService.flows()
	fromNode.flows()
}

func udpFlow(t *testing.T, from *lab.Host, to string) net.Conn {
	t.Helper()
	conn, err := from.Conn("udp", port(to, 9))
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// tick sends up to limit datagrams, until stop is called or the test ends. stop returns their number.
func tick(t *testing.T, flow net.Conn, every time.Duration, limit int) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	sent := make(chan int, 1)
	go func() {
		n := 0
		for ; n < limit && ctx.Err() == nil; n++ {
			time.Sleep(every)
			_, _ = flow.Write([]byte("tick"))
		}
		sent <- n
	}()
	return func() int {
		cancel()
		return <-sent
	}
}

func TestASteadyUDPFlowFollowsAChangedMappingAtOnce(t *testing.T) {
	p := newPair(t)
	p.harden()
	p.start()
	in, flow := newInbox(t, p.server.Host), udpFlow(t, p.client.Host, "10.73.8.225")
	send := func(text string) {
		for range 2 { // the first write may only report an earlier ICMP error
			if _, err := flow.Write([]byte(text)); err == nil {
				return
			}
		}
	}
	uplink := p.router.Capture("eth0")
	masqueraded := func() {
		t.Helper()
		uplink.Packets()
		send("unmapped")
		p.Eventually(5*time.Second, func() error {
			for _, packet := range uplink.Packets() {
				if packet.DstPort == 9 && packet.Src.String() == "192.0.2.1" {
					return nil
				}
			}
			return fmt.Errorf("the flow does not leave masqueraded")
		})
	}
	masqueraded()
	p.toB.Networks[0].Mapped = "10.73.0.0/18"
	p.a.apply(p.toB)
	send("mapped")
	in.expect("mapped", clientMapped)

	p.a.Sh(`nft delete table inet causeway-remap-causeway; conntrack -F 2>&1`)
	send("masqueraded into the tunnel")
	p.a.pod("repair")
	send("repaired")
	in.expect("repaired", clientMapped)

	p.toB.Networks[0].Mapped = seenAs
	p.a.apply(p.toB)
	masqueraded()
	p.talks()
}

func TestABrokenPeersFileFailsNoPod(t *testing.T) {
	p := newPair(t).start()
	good := p.a.ReadFile(peersFile)
	for i, c := range []struct{ script, want string }{
		{`printf '{"version": 1,\n "peers": [{"na' > $1`, "peers.json:2:"},
		{`rm $1`, "no such file"},
		{`echo "$2" | sed s,10.71.0.0/18,10.71.0.0/16, > $1`, "differ in length"},
		{`echo "$2" | sed 's,"10.127.64.0/18"\,"mapped":"10.71.0.0/18","10.127.72.128/25"\,"mapped":"192.0.2.128/25",' > $1`, "this node's subnet"},
		// After a reboot, nothing is left but the copy on disk.
		{`echo > $1; rm -r /run/causeway; nft flush ruleset; ip link delete $3`, "not valid JSON"},
	} {
		p.a.Sh(c.script, peersFile, good, p.a.peer("b").Device)
		pod := p.a.pod(fmt.Sprint("pod", i), fmt.Sprint("10.127.66.", 50+i))
		pod.Expect("tcp", web(serverMapped), "server", fmt.Sprint("10.71.2.", 50+i))
		if check, ready := p.a.network.Check(pod), p.a.network.Status(); check != nil || ready != nil {
			t.Errorf("CHECK: %v; STATUS: %v", check, ready)
		}
		status, code := p.a.status()
		if mustContain(t, "status", status.Refused, c.want); code != 1 {
			t.Errorf("status exited %d", code)
		}
		mustContain(t, "the log", p.a.ReadFile("/run/causeway/plugins.log"), "keeping the last good peers", c.want)
	}
}

func TestAPeerEditedAfterAddDoesNotFailCheck(t *testing.T) {
	p := newPair(t).start()
	check := func(when string) {
		t.Helper()
		if err := p.a.network.Check(p.client); err != nil {
			t.Errorf("%s: %v", when, err)
		}
	}
	p.toB.Networks[0].Mapped, p.toB.MTU, p.toB.VXLAN.VNI = "10.73.0.0/18", 1400, 7002
	p.a.write(p.toB)
	check("edited")
	p.a.pod("other")
	check("applied by another pod's ADD")
	mustContain(t, "the running pod's route", p.client.Run("ip", "route", "get", "10.73.8.225"), "mtu 1400")
	p.a.apply()
	check("removed")
}

func TestRemoveLeavesTheNodeAsItWas(t *testing.T) {
	g := newGateways(t, false)
	for _, n := range g.members()[1:] {
		n.Run("causeway", "apply", "--remove", "--config", n.network.File)
		clean := n.state()
		if strings.Contains(strings.ToLower(clean), "causeway") || strings.Contains(clean, "cw") || strings.Contains(clean, "10.71.") || strings.Contains(clean, "iif") {
			t.Errorf("left on %s:\n%s", n.Name, clean)
		}
		mustContain(t, "a dry run", n.Run("causeway", "apply", "--dry-run", "--config", n.network.File), "would repair")
		if files := append(n.Glob("/run/causeway/*/remap/*/*"), n.Glob("/var/lib/causeway/remap/*")...); n.state() != clean || len(files) > 0 {
			t.Errorf("a dry run changed %s, or files are left: %v", n.Name, files)
		}
	}
}

func TestTwoNetworksKeepTheirPeersApart(t *testing.T) {
	p := newPair(t).start()
	second := func(mapped string, vni int) (string, int) {
		p.a.WriteFile("/etc/second.json", fmt.Sprintf(`{"name": "second", "localCIDRs": [%q], "peers": %s}`,
			podCIDR, encode([]peer.Spec{vxlanPeer("b", vni, networks(podCIDR, mapped), "192.0.2.2")})))
		return p.a.Try("causeway", "apply", "--config", "/etc/second.json")
	}
	out, _ := second(seenAs, 7002)
	mustContain(t, "the same mapped CIDR", out, "another network on this node maps")
	out, _ = second("10.73.0.0/18", 7001)
	mustContain(t, "the same VNI", out, "causeway causeway: b")
	if out, status := second("10.73.0.0/18", 7002); status != 0 {
		t.Fatal(out)
	}
	p.b.apply(p.toA, vxlanPeer("again", 7002, networks(podCIDR, "10.74.0.0/18"), "192.0.2.1"))
	p.a.apply(p.toB)
	p.client.Expect("tcp", "10.73.8.225:80", "server", "10.74.2.35")
	p.a.Run("causeway", "apply", "--remove", "--config", "/etc/second.json")
	p.talks()
}

func TestAChangeToATakenPortLeavesTheLinkAlone(t *testing.T) {
	p := newPair(t).start()
	index := "/sys/class/net/" + p.a.peer("b").Device + "/ifindex"
	before := p.a.ReadFile(index)
	p.a.ListenPacket("udp", ":4800")
	p.toB.VXLAN.Port = 4800
	p.a.write(p.toB)
	out, status := p.a.Try("causeway", "apply", "--config", p.a.network.File)
	if mustContain(t, "the refusal", out, "vxlan.port", "4800"); status != 1 {
		t.Errorf("apply exited %d", status)
	}
	p.talks()
	if p.a.pod("later"); p.a.ReadFile(index) != before {
		t.Error("the device was made anew")
	}
}

func TestAnApplyThatFailsMidwayPutsThePeersBack(t *testing.T) {
	p := newPair(t).start()
	p.a.Run("ip", "address", "add", "203.0.113.1/24", "dev", "eth0")
	p.toB.VXLAN.VNI, p.toB.VXLAN.Endpoints[0].Address = 7002, "203.0.113.9"
	p.a.write(p.toB, routePeer("partner", peer.RouteSpec{Dev: "eth0", Via: "203.0.113.255"}, "10.9.0.0/16", "")) // no route may have that next hop
	if out, status := p.a.Try("causeway", "apply", "--config", p.a.network.File); status != 1 {
		t.Fatalf("apply exited %d: %s", status, out)
	}
	p.talks()
}

func TestAPeerMayChangeItsNameAndItsKind(t *testing.T) {
	p := newPair(t)
	p.harden()
	p.start()
	stream, toB, toA := openStream(t, p.client.Host, web(serverMapped)), p.toB, p.toA
	for _, change := range []func(){
		func() { p.toB.Name = "renamed" },
		func() {
			p.useWireGuard()
			p.toB.WireGuard.ListenPort, p.toA.WireGuard.Endpoints[0].Port = 4789, 4789 // which VXLAN has just had
		},
		func() { p.toB.Name = "again" },
		func() { p.toB, p.toA = toB, toA },
	} {
		change()
		p.b.apply(p.toA)
		p.a.apply(p.toB)
		stream.flows()
		p.talks()
		if devices := strings.Count(strings.Join(p.a.Links(), " "), "cwp"); devices != 1 {
			t.Errorf("%d devices for one peer", devices)
		}
	}
	p.a.expectSteady(p.client)
}

// CRI-O checks after every ADD, whatever else the node is doing.
func TestAddAndCheckSucceedWhileThePeersChange(t *testing.T) {
	p := newPair(t).start()
	pods, done := make([]*lab.Pod, 12), make(chan error)
	for i := range pods {
		pods[i] = p.a.Pod(fmt.Sprint("pod", i))
	}
	for worker := range slices.Chunk(pods, 4) {
		go func() {
			var err error
			for _, pod := range worker {
				if _, failed := p.a.network.Add(pod); failed != nil {
					err = failed
				} else if failed := p.a.network.Check(pod); failed != nil {
					err = failed
				}
			}
			done <- err
		}()
	}
	last := ""
	for i := range 8 {
		last = fmt.Sprintf("10.%d.0.0/18", 80+i)
		p.a.apply(p.toB, vxlanPeer(fmt.Sprint("c", i), 1+i, networks(podCIDR, last), "192.0.2.3"))
	}
	for range 3 {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	for _, pod := range pods {
		mustContain(t, "the routes of "+pod.Name, pod.Run("ip", "route"), last)
	}
	p.talks()
}

func TestAStreamSurvivesItsPeerGainingAndLosingManyNetworks(t *testing.T) {
	p := newPair(t).start()
	stream := openStream(t, p.client.Host, web(serverMapped))
	large := p.toB
	large.Networks = append(manyNetworks(), large.Networks...)
	for _, spec := range []peer.Spec{large, p.toB} {
		p.a.apply(spec)
		stream.flows()
		p.talks()
	}
	p.a.apply(large)
	p.a.expectSteady(p.client)
	p.carriesAll(t)
}

func TestAddingANetworkToAPeerLosesNoPacketOfItsOthers(t *testing.T) {
	p := newPair(t).start()
	in := p.client.ListenPacket("udp4", ":9")
	_ = in.(*net.UDPConn).SetReadBuffer(4 << 20)
	var got atomic.Int64
	go func() {
		for b := make([]byte, 99); ; got.Add(1) {
			if _, _, err := in.ReadFrom(b); err != nil {
				return
			}
		}
	}()
	stop := tick(t, udpFlow(t, p.server.Host, clientMapped), time.Millisecond, 600_000)
	for i := range 5 {
		p.toB.Networks = append(p.toB.Networks, networks(fmt.Sprintf("10.9.%d.0/24", i), fmt.Sprintf("10.75.%d.0/24", i))...)
		p.a.apply(p.toB)
	}
	n := int64(stop())
	p.Eventually(5*time.Second, func() error {
		if lost := n - got.Load(); lost != 0 {
			return fmt.Errorf("lost %d of %d datagrams", lost, n)
		}
		return nil
	})
	p.a.expectSteady(p.client)
}
