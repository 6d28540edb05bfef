package remap_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// deliveries counts datagrams to port 9 by "RECEIVER got PAYLOAD from SOURCE".
type deliveries struct {
	mu     sync.Mutex
	counts map[string]int
}

func (d *deliveries) listen(h *lab.Host) {
	conn := h.ListenPacket("udp4", ":9")
	go func() {
		buffer := make([]byte, 100)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			d.mu.Lock()
			d.counts[fmt.Sprintf("%s got %s from %s", h.Name, buffer[:n], from.(*net.UDPAddr).IP)]++
			d.mu.Unlock()
		}
	}()
}

// take returns the counts since the last call.
func (d *deliveries) take() map[string]int {
	d.mu.Lock()
	defer d.mu.Unlock()
	counts := maps.Clone(d.counts)
	clear(d.counts)
	return counts
}

// sendSteadily sends text every millisecond until the test ends.
func sendSteadily(t *testing.T, from *lab.Host, source, to, text string) {
	t.Helper()
	conn := from.ListenPacket("udp4", port(source, 0))
	go func() {
		for t.Context().Err() == nil {
			_, _ = conn.WriteTo([]byte(text), &net.UDPAddr{IP: net.ParseIP(to), Port: 9})
			time.Sleep(time.Millisecond)
		}
	}()
}

// padded returns the peer with unused networks added, so that it has count in all.
func padded(spec peer.Spec, count int) peer.Spec {
	spec.Networks = slices.Clone(spec.Networks)
	for i := len(spec.Networks); i < count; i++ {
		spec.Networks = append(spec.Networks, networks(fmt.Sprintf("10.200.%d.0/24", i), fmt.Sprintf("10.201.%d.0/24", i))...)
	}
	return spec
}

// Node b really has the address by which a knows the server. So a datagram for the
// server that is not translated reaches b, and one for b that is translated twice
// reaches the server.
//
//	the client dials   10.71.8.225 -> 10.127.72.225  server
//	                   10.74.8.225 -> 10.71.8.225    b
func TestNoDatagramIsMisdeliveredWhereAMappedCIDRIsARealOne(t *testing.T) {
	const bReal, bMapped, clientAsBSeesIt = serverMapped, "10.74.8.225", "10.75.2.35"
	const flushRuleset, deleteFilters = `nft flush ruleset`, `tc qdisc delete dev $1 clsact`
	single := []string{
		flushRuleset, deleteFilters,
		`tc filter delete dev $1 egress`, `tc filter delete dev $1 ingress`,
		`nft delete table inet causeway-remap-causeway`,
		`nft "add table netdev causeway-remap-causeway; delete table netdev causeway-remap-causeway"`, // if there is one
		`nft flush table inet causeway-remap-causeway`,
	}
	combined := []string{flushRuleset + ";" + deleteFilters, `tc filter delete dev $1 egress;` + flushRuleset}

	t.Parallel()
	for name, c := range map[string]struct {
		kind     peer.Kind
		networks int
		damage   []string
	}{
		"VXLAN":              {peer.VXLAN, 2, slices.Concat(single, combined)},
		"VXLAN, 65 networks": {peer.VXLAN, 65, slices.Concat(single, combined)},
		"WireGuard":          {peer.WireGuard, 2, single},
		"route":              {peer.Route, 2, single},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.toB.Networks, p.toA.Networks = networks(podCIDR, seenAs, seenAs, "10.74.0.0/18"), networks(podCIDR, "10.75.0.0/18")
			p.b.local = append(p.b.local, seenAs)
			p.b.Run("ip", "address", "add", bReal, "dev", "lo")
			source := clientAsBSeesIt
			switch c.kind {
			case peer.WireGuard:
				p.useWireGuard()
			case peer.Route:
				p.Link(p.a.Port("vpn0", "203.0.113.1/30"), p.b.Port("vpn0", "203.0.113.2/30"))
				p.toB.VXLAN, p.toB.Route, source = nil, &peer.RouteSpec{Dev: "vpn0", Via: "203.0.113.2"}, "203.0.113.1"
			}
			p.start()

			seen, uplink := &deliveries{counts: map[string]int{}}, p.router.Capture("eth0")
			for _, h := range []*lab.Host{p.client.Host, p.server.Host, p.b.Host} {
				seen.listen(h)
			}
			sendSteadily(t, p.client.Host, clientAddr, serverMapped, "the server's")
			sendSteadily(t, p.client.Host, clientAddr, bMapped, "b's")
			right := []string{"server got the server's from " + source, "b got b's from " + source}
			if c.kind != peer.Route {
				sendSteadily(t, p.server.Host, serverAddr, clientAsBSeesIt, "the server's")
				sendSteadily(t, p.b.Host, bReal, clientAsBSeesIt, "b's")
				right = append(right, "client got the server's from "+serverMapped, "client got b's from "+bMapped)
			}
			judge := func(step string) map[string]int {
				counts := seen.take()
				for delivery, count := range counts {
					if !slices.Contains(right, delivery) {
						t.Errorf("%s: %s, %d times", step, delivery, count)
					}
				}
				return counts
			}
			// applyAndJudge also waits until every flow arrives again.
			applyAndJudge := func(step string, spec peer.Spec) {
				t.Helper()
				p.a.apply(spec)
				judge(step)
				missing := slices.Clone(right)
				p.Eventually(30*time.Second, func() error {
					counts := judge(step)
					missing = slices.DeleteFunc(missing, func(delivery string) bool { return counts[delivery] > 0 })
					if len(missing) > 0 {
						return fmt.Errorf("%s: still waiting for %q", step, missing)
					}
					return nil
				})
				expectNoLeak(t, uplink)
			}

			for _, count := range []int{64, 65, 64, c.networks} {
				applyAndJudge(fmt.Sprint("a change to ", count, " networks"), padded(p.toB, count))
			}
			spec := padded(p.toB, c.networks)
			spec.Name = "renamed"
			applyAndJudge("a new name", spec)
			device := p.a.peer(spec.Name).Device
			for _, damage := range c.damage {
				p.a.Sh(damage, device)
				time.Sleep(50 * time.Millisecond) // for datagrams to meet the damage
				applyAndJudge(damage, spec)
			}
		})
	}
}
