package remap_test

import (
	"slices"
	"testing"
)

const serviceAddr, serviceMapped = "10.127.127.10", "10.71.63.10"

func TestBehindGatewaysABackendSeesThePeersPod(t *testing.T) {
	eachClusterNetwork(t, func(t *testing.T, g *gateways) {
		g.g1.pod("first", "10.127.67.5")
		g.g2.pod("second", "10.127.68.5")
		for _, n := range g.members() {
			n.service(serviceAddr, "80", clientAddr+":80")
			n.service(serviceAddr, "81", "10.127.67.5:80")
			n.service(serviceAddr, "82", "10.127.68.5:80")
		}
		each := func(visit func(protocol, address, backend string)) {
			for i, backend := range []string{"client", "first", "second"} {
				visit("tcp", port(serviceMapped, uint16(80+i)), backend)
				visit("udp", port(serviceMapped, uint16(80+i)), backend)
			}
		}
		keepsTheSource := func(protocol, address, backend string) { g.server.Expect(protocol, address, backend, serverMapped) }
		each(keepsTheSource)

		// A peer that sends to the standby is not masqueraded either, though no answer can then come.
		slices.Reverse(g.toUs.VXLAN.Endpoints)
		g.apply()
		atBackend := g.client.Capture("eth0")
		_ = g.server.ExpectNoAnswer("tcp", web(serviceMapped))
		for _, p := range atBackend.Packets() {
			if p.DstPort == 80 && p.Src.String() != serverMapped {
				t.Errorf("through the standby, the backend got %s", p)
			}
		}

		slices.Reverse(g.toFar.Gateways)
		g.apply()
		each(keepsTheSource)
	})
}

func TestABackendOutsideThePodsAndANodePortSeeANode(t *testing.T) {
	g := newGateways(t, false)
	g.toUs.VXLAN.Endpoints[0].Probe, g.toUs.VXLAN.Endpoints[1].Probe = "10.127.67.1", "10.127.68.1"
	g.g1.pod("any")
	g.g2.pod("other")
	g.apply()
	g.worker.Serve(80)
	g.g1.Serve(80)
	g.g1.service(serviceAddr, "80", "172.16.0.10:80")
	g.g1.service(serviceAddr, "81", "172.16.0.11:80")
	g.server.Expect("tcp", web(serviceMapped), "worker", "172.16.0.11")
	g.server.Expect("tcp", port(serviceMapped, 81), "g1", serverMapped)

	// The standby's own address is reached by its own link, and the worker answers through the active one.
	g.g2.service("10.127.68.1", "30080", clientAddr+":80")
	g.server.Expect("tcp", "10.71.4.1:30080", "client", "172.16.0.12")
}

func TestInAMeshABackendSeesANode(t *testing.T) {
	p := newPair(t).start()
	p.a.service(serviceAddr, "80", clientAddr+":80")
	p.server.Expect("tcp", web(serviceMapped), "client", "10.127.66.1")
}
