package random_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
)

const (
	steadyPort   = 9
	sendInterval = 8 * time.Millisecond
)

// A watcher sends datagrams both ways, and judges each where it arrives. A datagram
// says who sent it, in which period, and one address as its sender saw it.
type watcher struct {
	world    *world
	atClient *lab.Capture
	senders  []sender

	// periods holds, for each period, the configs that may have been in force during it.
	periods [][]config
	period  atomic.Int64

	// arrived holds the latest period in which each steady flow got through.
	arrived map[flow]int
	judged  int
}

// A flow is the datagrams of one sender for, or from, one mapped address.
type flow struct {
	sender string
	mapped netip.Addr
}

// A sender sends to one address from a socket that stays open.
type sender struct {
	conn  *net.UDPConn
	name  string
	to    netip.Addr
	claim netip.Addr // the address dialled, or a far host's own
}

func newWatcher(w *world, first config) *watcher {
	watch := &watcher{world: w, atClient: w.node.client.Capture("eth0"), periods: [][]config{{first}}, arrived: map[flow]int{}}
	add := func(h *lab.Host, from, to, claim netip.Addr) {
		conn := h.ListenPacket("udp", netip.AddrPortFrom(from, 0).String()).(*net.UDPConn)
		watch.senders = append(watch.senders, sender{conn, h.Name, to, claim})
	}
	for _, block := range mappable {
		add(w.node.client.Host, netip.IPv6Unspecified(), target(block), target(block))
		add(w.node.Host, netip.IPv6Unspecified(), target(block), target(block))
	}
	for l, host := range w.far {
		for _, block := range blocks {
			if own := target(block); l.isTunnel() {
				add(host.Host, own, netip.MustParseAddr(clientMapped.like(own)), own)
			}
		}
	}
	w.node.client.ListenPacket("udp", fmt.Sprint(":", steadyPort))
	return watch
}

// start sends until stop is called. Every other round goes to a new port, so that
// there are both new flows and ones that conntrack has long known.
func (w *watcher) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			port := uint16(steadyPort)
			if round%2 == 1 {
				port = uint16(10000 + (int(w.period.Load())*500+round)%20000)
			}
			for _, s := range w.senders {
				payload := fmt.Appendf(nil, "watch %s %d %s", s.name, w.period.Load(), s.claim)
				_, _ = s.conn.WriteToUDPAddrPort(payload, netip.AddrPortFrom(s.to, port)) // it may be refused
			}
			time.Sleep(sendInterval)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// allow begins a period in which any of the configs may be in force.
func (w *watcher) allow(configs ...config) {
	w.periods = append(w.periods, configs)
	w.period.Add(1)
}

// judge returns an error for the first datagram since the last call that arrived
// where no config of its lifetime sends it, or from an address that none gives it.
func (w *watcher) judge() error {
	for host, capture := range w.world.arrivals {
		for _, packet := range capture.Packets() {
			d, ok := parseDatagram(packet)
			if ok && !w.admit(d, d.claim, destination{host, packet.Dst}) {
				return fmt.Errorf("%s dialled %s, and %s got %s", d.sender, d.claim, host, packet)
			}
		}
	}
	for _, packet := range w.atClient.Packets() {
		d, ok := parseDatagram(packet)
		if ok && !w.admit(d, packet.Src, destination{d.sender, d.claim}) {
			return fmt.Errorf("%s sent from %s, and the client got %s", d.sender, d.claim, packet)
		}
	}
	return nil
}

// admit reports whether a config of the datagram's lifetime has mapped stand for far.
func (w *watcher) admit(d datagram, mapped netip.Addr, far destination) bool {
	w.judged++
	if d.steady {
		key := flow{d.sender, mapped}
		w.arrived[key] = max(w.arrived[key], d.period)
	}
	return slices.ContainsFunc(slices.Concat(w.periods[d.period:]...), func(c config) bool { return c.destination(mapped) == far })
}

// hasArrived reports whether a steady flow has got through in this period.
func (w *watcher) hasArrived(f flow) bool { return w.arrived[f] == len(w.periods)-1 }

type datagram struct {
	sender string
	period int
	claim  netip.Addr
	steady bool
}

// parseDatagram reads a packet that a host has received from one of the senders.
func parseDatagram(packet lab.Packet) (d datagram, ok bool) {
	const udpHeader = 8
	if packet.Outgoing || packet.Protocol != unix.IPPROTO_UDP || len(packet.Payload) < udpHeader {
		return d, false
	}
	text, ok := strings.CutPrefix(string(packet.Payload[udpHeader:]), "watch ")
	var claim string
	_, err := fmt.Sscan(text, &d.sender, &d.period, &claim)
	if !ok || err != nil {
		return d, false
	}
	d.claim, d.steady = netip.MustParseAddr(claim), packet.DstPort == steadyPort
	return d, true
}
