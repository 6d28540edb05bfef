package ping

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// An echo's data is the prober's secret, the target's source and the echo's number.
const (
	secretSize = 8
	dataSize   = secretSize + 16 + 4
)

// Prober watches any number of targets through one socket for each family.
type Prober struct {
	secret [secretSize]byte // keeps a host that has not seen a request from forging a reply
	v4, v6 int              // v6 is -1 on a kernel with no IPv6

	mu      sync.Mutex
	groups  map[string]map[Target]time.Duration
	records map[Target]*record
}

// Open opens the sockets, which needs CAP_NET_RAW and CAP_NET_ADMIN.
func Open() (*Prober, error) {
	p := &Prober{groups: map[string]map[Target]time.Duration{}}
	rand.Read(p.secret[:])
	var err error
	if p.v4, err = openSocket(unix.AF_INET, unix.IPPROTO_ICMP); err != nil {
		return nil, err
	}
	p.v6, err = openSocket(unix.AF_INET6, unix.IPPROTO_ICMPV6)
	if err != nil && !errors.Is(err, unix.EAFNOSUPPORT) {
		unix.Close(p.v4)
		return nil, err
	}
	// The ICMP filters and the larger buffers only make an overflow less likely, so their errors are ignored.
	_ = unix.SetsockoptInt(p.v4, unix.SOL_RAW, unix.ICMP_FILTER, ^(1 << int(ipv4.ICMPTypeEchoReply)))
	var replies unix.ICMPv6Filter
	for i := range replies.Data {
		replies.Data[i] = ^uint32(0)
	}
	replies.Data[ipv6.ICMPTypeEchoReply/32] &^= 1 << (ipv6.ICMPTypeEchoReply % 32)
	_ = unix.SetsockoptICMPv6Filter(p.v6, unix.SOL_ICMPV6, unix.ICMPV6_FILTER, &replies)
	for _, fd := range []int{p.v4, p.v6} {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 8<<20)
	}
	return p, nil
}

func openSocket(family, protocol int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return -1, fmt.Errorf("open an ICMP socket, which needs a privileged container: %w", err)
	}
	return fd, nil
}

// Close closes the sockets.
func (p *Prober) Close() {
	unix.Close(p.v4)
	unix.Close(p.v6)
}

// Watch replaces one group of targets, each with the time between its echoes.
// What is known of a target that stays is kept.
func (p *Prober) Watch(group string, targets map[Target]time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups[group] = targets
	records := map[Target]*record{}
	for _, targets := range p.groups {
		for t, interval := range targets {
			r, every := records[t], max(1, int(interval/Tick))
			if r != nil {
				every = min(every, r.every)
			} else {
				r = cmp.Or(p.records[t], &record{})
			}
			records[t], r.every, r.wait = r, every, min(r.wait, every)
		}
	}
	p.records = records
}

// State returns what is known of t.
func (p *Prober) State(t Target) State {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.records[t]; r != nil {
		return r.state
	}
	return Unknown
}

// Tick reads the replies, updates each target's state and sends the echoes that are due.
// Let a whole Tick pass between its return and the next call.
func (p *Prober) Tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.receive(p.v4)
	p.receive(p.v6)
	for t, r := range p.records {
		if r.tick() {
			p.send(t, r.sent)
		}
	}
}

// send ignores errors: an echo that cannot be sent is one that is not answered.
func (p *Prober) send(t Target, n uint32) {
	from := t.From.As16()
	data := binary.BigEndian.AppendUint32(append(append(make([]byte, 0, dataSize), p.secret[:]...), from[:]...), n)
	// One identifier means one conntrack entry for each target.
	message := icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{ID: int(binary.BigEndian.Uint16(p.secret[:])), Seq: int(uint16(n)), Data: data}}
	if t.To.Is6() {
		message.Type = ipv6.ICMPTypeEchoRequest
		packet, _ := message.Marshal(nil)
		_ = unix.Sendmsg(p.v6, packet, unix.PktInfo6(&unix.Inet6Pktinfo{Addr: from}), &unix.SockaddrInet6{Addr: t.To.As16()}, 0)
		return
	}
	packet, _ := message.Marshal(nil)
	_ = unix.Sendmsg(p.v4, packet, unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: [4]byte(from[12:])}), &unix.SockaddrInet4{Addr: t.To.As4()}, 0)
}

func (p *Prober) receive(fd int) {
	buffer := make([]byte, 128)
	for range 1 << 16 { // a flood must not keep Tick from returning
		n, sender, err := unix.Recvfrom(fd, buffer, 0)
		if err != nil {
			return
		}
		data := buffer[max(0, n-dataSize):n]
		if n < dataSize+8 || [secretSize]byte(data) != p.secret {
			continue
		}
		var t Target
		switch sender := sender.(type) {
		case *unix.SockaddrInet4:
			t.To = netip.AddrFrom4(sender.Addr)
		case *unix.SockaddrInet6:
			t.To = netip.AddrFrom16(sender.Addr)
		}
		if from := netip.AddrFrom16([16]byte(data[secretSize:])).Unmap(); !from.IsUnspecified() {
			t.From = from
		}
		// The type is checked too, since the socket also receives the requests that this node sends to itself.
		if r, kind := p.records[t], buffer[n-dataSize-8]; r != nil && (kind == byte(ipv4.ICMPTypeEchoReply) || kind == byte(ipv6.ICMPTypeEchoReply)) {
			r.reply(binary.BigEndian.Uint32(data[dataSize-4:]))
		}
	}
}

// Forget drops what is known of t, whose path has been replaced.
func (p *Prober) Forget(t Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.records[t]; r != nil {
		*r = record{every: r.every, sent: r.sent, answered: r.sent}
	}
}
