package remap_test

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// These tests imitate what real Cilium does to us. e2e/neighbours runs Cilium itself.

// attach puts a program on one of the node's devices by tcx or XDP, until it is closed or the test ends.
func (n *node) attach(name, device string, hook ebpf.AttachType, code asm.Instructions) (attached link.Link) {
	n.t.Helper()
	n.Must(func() error {
		kind := ebpf.SchedCLS
		if hook == ebpf.AttachXDP {
			kind = ebpf.XDP
		}
		// The kernel lets only a program with this licence look up routes.
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: name, Type: kind, Instructions: code, License: "GPL"})
		if err != nil {
			return err
		}
		defer program.Close()
		dev, err := net.InterfaceByName(device)
		if err != nil {
			return err
		}
		if kind == ebpf.XDP {
			attached, err = link.AttachXDP(link.XDPOptions{Interface: dev.Index, Program: program})
		} else {
			attached, err = link.AttachTCX(link.TCXOptions{Interface: dev.Index, Program: program, Attach: hook})
		}
		return err
	})
	n.t.Cleanup(func() { attached.Close() })
	return attached
}

var acceptAll = asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}

// routeInBPF hands an IPv4 packet straight to the device that a route lookup names, past
// netfilter. Like Cilium's, the lookup has the addresses and no protocol.
func routeInBPF() (code asm.Instructions) {
	const (
		lookup                                           = -64 // struct bpf_fib_lookup, on the stack
		family, ifindex, source, destination, smac, dmac = 0, 8, 16, 32, 52, 58
		ingressIfindex                                   = 36 // in struct __sk_buff
	)
	copyBytes := func(helper asm.BuiltinFunc, inPacket, inLookup, length int32) asm.Instructions {
		return asm.Instructions{
			asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Imm(asm.R2, inPacket), asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, lookup+inLookup),
			asm.Mov.Imm(asm.R4, length), asm.Mov.Imm(asm.R5, 0), helper.Call(),
		}
	}
	code = asm.Instructions{asm.Mov.Reg(asm.R6, asm.R1), asm.LoadAbs(12, asm.Half), asm.JNE.Imm(asm.R0, unix.ETH_P_IP, "stack"), asm.Mov.Imm(asm.R0, 0)}
	for offset := int16(lookup); offset < 0; offset += 8 {
		code = append(code, asm.StoreMem(asm.RFP, offset, asm.R0, asm.DWord))
	}
	for _, step := range []asm.Instructions{
		{asm.StoreImm(asm.RFP, lookup+family, unix.AF_INET, asm.Byte), asm.LoadMem(asm.R0, asm.R6, ingressIfindex, asm.Word), asm.StoreMem(asm.RFP, lookup+ifindex, asm.R0, asm.Word)},
		copyBytes(asm.FnSkbLoadBytes, 26, source, 4),
		copyBytes(asm.FnSkbLoadBytes, 30, destination, 4),
		{asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, lookup), asm.Mov.Imm(asm.R3, -lookup), asm.Mov.Imm(asm.R4, 0), asm.FnFibLookup.Call()},
		{asm.JNE.Imm(asm.R0, 0, "stack")},
		copyBytes(asm.FnSkbStoreBytes, 0, dmac, 6),
		copyBytes(asm.FnSkbStoreBytes, 6, smac, 6),
		{asm.LoadMem(asm.R1, asm.RFP, lookup+ifindex, asm.Word), asm.Mov.Imm(asm.R2, 0), asm.FnRedirect.Call(), asm.Return()},
		{asm.Mov.Imm(asm.R0, 0).WithSymbol("stack"), asm.Return()},
	} {
		code = append(code, step...)
	}
	return code
}

// deviceTo returns the device by which the node reaches an address.
func (n *node) deviceTo(addr string) string {
	return strings.TrimSpace(n.Sh(`ip route get $1 | sed -n 's/.* dev \([^ ]*\).*/\1/p'`, addr))
}

func (n *node) captureCiliumsEnd() *lab.Capture {
	return n.Capture(strings.TrimSpace(n.Sh("basename /sys/class/net/cnicw-i*")))
}

func TestNoDeviceOfAPeerHasAnAddressForCiliumToFind(t *testing.T) {
	g := newGateways(t, false)
	for _, n := range g.members() {
		n.ImitateCilium("ENABLE_HOST_ROUTING")
		n.Sysctl("net.ipv4.conf.all.rp_filter", "0")
	}
	g.apply()
	carries(t, g.client.Host, g.server, serverMapped, clientMapped)
	carries(t, g.server.Host, g.client, clientMapped6, serverMapped6)
	mustContain(t, "the gateway's devices", strings.Join(g.g1.Links(), " "), "cwpfar")
	if addresses := g.g1.Run("ip", "-oneline", "address"); strings.Contains(addresses, "cwpfar") {
		t.Errorf("the peer's device has an address:\n%s", addresses)
	}
}

func TestUnderBPFHostRoutingANarrowExposeAdmitsReplies(t *testing.T) {
	p := newPair(t)
	p.toB.Expose = []string{"10.127.66.128/25"}
	p.start()
	p.a.attach("cil_from_container", p.a.deviceTo(clientAddr), ebpf.AttachTCXIngress, routeInBPF())
	_ = p.client.ExpectNoAnswer("tcp", web(serverMapped)) // conntrack has not seen the request

	p.a.ImitateCilium("ENABLE_HOST_ROUTING")
	p.a.apply(p.toB)
	ciliumsEnd := p.a.captureCiliumsEnd()
	p.client.Expect("udp", web(serverMapped), "server", clientMapped)
	// Only there does Cilium give a backend's reply the Service's address.
	if !slices.ContainsFunc(ciliumsEnd.Packets(), func(p lab.Packet) bool { return p.Outgoing && p.DstPort == 80 }) {
		t.Error("the pod's packet has not left by Cilium's end of the detour")
	}
	carries(t, p.client.Host, p.server, serverMapped, clientMapped)
	carries(t, p.a.Host, p.server, serverMapped, "10.71.2.1")
	_ = p.server.ExpectNoAnswer("udp", web(clientMapped))
	p.a.expectSteady(p.client)

	p.a.ImitateCilium()
	p.a.apply(p.toB)
	if left := p.a.Sh("ip link; ip rule; ip -6 rule"); strings.Contains(left, "cnicw-") || strings.Contains(left, "ipproto") {
		t.Errorf("the detour has outlasted BPF host routing:\n%s", left)
	}
}

func TestAPacketForAServiceThatCiliumDoesNotKnowTakesTheDetourOnce(t *testing.T) {
	p := newPair(t)
	p.a.local = append(p.a.local, "10.96.0.0/16")
	p.toA.Networks = append(p.toA.Networks, networks("10.96.0.0/16", "10.72.0.0/16")...)
	p.a.ImitateCilium("ENABLE_HOST_ROUTING", "ENABLE_NODEPORT")
	p.start()
	ciliumsEnd := p.a.captureCiliumsEnd()
	_ = p.server.ExpectNoAnswer("udp", web("10.72.0.80"))
	packets := slices.DeleteFunc(ciliumsEnd.Packets(), func(p lab.Packet) bool { return p.DstPort != 80 })
	if len(packets) != 1 || packets[0].Src.String() != serverMapped {
		t.Errorf("Cilium would see %v, want one packet from %s", packets, serverMapped)
	}
}

func TestDoctorPrintsTheHelmValuesThatARunningCiliumLacks(t *testing.T) {
	p := newPair(t)
	p.a.local = append(p.a.local, "10.96.0.0/16")
	p.a.ImitateCilium("ENABLE_HOST_ROUTING", "ENABLE_NODEPORT")
	p.start()
	p.a.WriteFile("/run/config-map/enable-tcx", "true")
	p.a.WriteFile("/run/config-map/devices", "eth+")
	doctorBeside := func(flags ...string) string {
		agent := p.a.Start("bash", append([]string{"-c", `exec -a cilium-agent bash -c 'touch /run/up; sleep 600; :' "$@"`, "bash", "--config-dir", "/run/config-map"}, flags...)...)
		defer agent.Close()
		p.Eventually(20*time.Second, func() error { return p.a.Command("rm", "/run/up").Run() })
		out, _ := p.a.Try("causeway", "doctor", "--config", p.a.network.File)
		return out
	}
	mustContain(t, "doctor's report", doctorBeside(), "cilium-settings", "--set bpf.lbExternalClusterIP=true --set 'devices={cnicw-i+,eth+}' &&")
	if out := doctorBeside("--bpf-lb-external-clusterip", "--devices=cnicw-i+,eth+"); strings.Contains(out, "cilium-settings") {
		t.Errorf("with those values doctor says: %s", out)
	}
}

func TestAProgramBeforeOurFiltersIsNamed(t *testing.T) {
	t.Parallel()
	byHook := func(hook ebpf.AttachType) func(*node, string) func() {
		return func(n *node, device string) func() {
			program := n.attach("watcher", device, hook, acceptAll)
			return func() { program.Close() }
		}
	}
	for name, c := range map[string]struct {
		attach func(n *node, device string) (detach func())
		named  string
	}{
		"tcx ingress": {byHook(ebpf.AttachTCXIngress), "watcher (tcx)"},
		"tcx egress":  {byHook(ebpf.AttachTCXEgress), "watcher (tcx)"},
		"XDP":         {byHook(ebpf.AttachXDP), "watcher (XDP)"},
		"tc": {func(n *node, device string) func() {
			n.Sh(`tc filter add dev $1 ingress priority 1 handle 2 bpf bytecode '1,6 0 0 0'`, device)
			return func() { n.Sh(`tc filter delete dev $1 ingress priority 1 protocol all handle 2 bpf`, device) }
		}, "a bpf filter (tc, priority 1)"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			detach := c.attach(p.a, p.a.peer("b").Device)
			for _, verb := range []string{"apply", "status", "doctor"} {
				out, status := p.a.Try("causeway", verb, "--config", p.a.network.File)
				if status != 1 || !strings.Contains(strings.Join(strings.Fields(out), " "), c.named) {
					t.Errorf("%s exited %d: %s", verb, status, out)
				}
			}
			detach()
			p.a.apply(p.toB)
			p.talks()
		})
	}
}

func TestCiliumsHeaderCountsOnlyWhenItIsWholeAndCiliumIsThere(t *testing.T) {
	p := newPair(t)
	p.a.ImitateCilium("ENABLE_HOST_ROUTING")
	p.start()
	hasDetour := func() bool { return strings.Contains(strings.Join(p.a.Links(), " "), "cnicw-i") }

	p.a.Sh(`cp $1 /run/whole; head -n 1 /run/whole >$1; { sleep 0.5; cat /run/whole >$1; } >/dev/null 2>&1 &`, lab.CiliumHeader)
	p.a.apply(p.toB)
	if !hasDetour() {
		t.Error("the detour has gone while the header was being written")
	}

	p.a.Sh(`: >$1; touch -d yesterday $1`, lab.CiliumHeader)
	if out, status := p.a.tryApply(); status == 0 || !strings.Contains(out, "restart Cilium's agent") || !hasDetour() {
		t.Errorf("with an empty header, apply exited %d: %s", status, out)
	}

	p.a.Sh(`cp /run/whole $1; ip link delete cilium_host`, lab.CiliumHeader)
	p.a.apply(p.toB)
	if hasDetour() {
		t.Error("the detour has outlasted Cilium")
	}
}

// Cilium's program would deliver the peer's untranslated packet, with the identity of our own pod.
func TestALinkThatCiliumHasTakenOverIsShut(t *testing.T) {
	p := newPair(t).start()
	device := p.a.peer("b").Device
	program := p.a.attach("cil_from_netdev", device, ebpf.AttachTCXIngress, routeInBPF())
	p.a.Expect("udp", web(clientAddr), "client", "10.127.66.1") // which fills the neighbour table
	inPod := p.client.Capture("eth0")
	passes := func() bool {
		_ = p.server.ExpectNoAnswer("udp", web(clientMapped))
		return hasSource(inPod, serverAddr)
	}
	if !passes() {
		t.Fatal("the imitation delivers nothing")
	}
	p.a.pod("next") // any ADD notices
	if passes() {
		t.Error("the peer passes as one of our pods")
	}
	mustContain(t, "the fault", p.a.peer("b").Fault, "Cilium has attached cil_from_netdev")

	program.Close()
	p.a.apply(p.toB)
	p.talks()
}

func hasSource(c *lab.Capture, addr string) (found bool) {
	for _, packet := range c.Packets() {
		found = found || packet.Src.String() == addr
	}
	return found
}
