package ping

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// An echo's data ends with the prober's secret, the target's source and the echo's number.
const (
	secretSize = 8
	dataSize   = secretSize + 16 + 4
)

const (
	maxPacket = 256     // no more of one is read
	maxReads  = 1 << 16 // from one socket in a tick, so that a flood cannot keep Tick from returning
)

// Prober watches any number of targets through one socket for each family.
type Prober struct {
	secret    [secretSize]byte // keeps a host that has not seen a request from forging a reply
	v4, v6    int              // v6 is -1 on a kernel with no IPv6
	listeners []int            // for other probers' requests

	mu      sync.Mutex
	groups  map[string]map[Target]time.Duration
	records map[Target]*record
	watched map[netip.Addr]bool // the addresses of the records' targets
	notes   map[Target][]byte
	heard   map[sender]Request
}

// Open opens the sockets, which needs CAP_NET_RAW and CAP_NET_ADMIN.
func Open() (*Prober, error) {
	p := &Prober{groups: map[string]map[Target]time.Duration{}, heard: map[sender]Request{}}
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
	for _, v6 := range []bool{false, true} {
		fd, err := listen(v6)
		if err == nil {
			p.listeners = append(p.listeners, fd)
		} else if !errors.Is(err, unix.EAFNOSUPPORT) {
			p.Close()
			return nil, err
		}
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
	for _, fd := range append(p.listeners, p.v4, p.v6) {
		unix.Close(fd)
	}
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
	p.records, p.watched = records, make(map[netip.Addr]bool, len(records))
	for t := range records {
		p.watched[t.To] = true
	}
	maps.DeleteFunc(p.heard, func(s sender, _ Request) bool { return !p.watched[s.addr] })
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
	p.receiveRequests()
	for t, r := range p.records {
		if r.tick() {
			p.send(t, r.sent)
		}
	}
}

// send ignores errors: an echo that cannot be sent is one that is not answered.
func (p *Prober) send(t Target, n uint32) {
	from := t.From.As16()
	start := binary.BigEndian.AppendUint32(nil, withoutNote)
	if note := p.notes[t]; len(note) > 0 {
		start = append(binary.BigEndian.AppendUint32(nil, withNote), note...)
	}
	data := binary.BigEndian.AppendUint32(slices.Concat(start, p.secret[:], from[:]), n)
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
	buffer := make([]byte, maxPacket)
	for range maxReads {
		n, from, err := unix.Recvfrom(fd, buffer, 0)
		if err != nil {
			return
		}
		to, echo := senderAndEcho(from, buffer[:n])
		data := echo[max(0, len(echo)-dataSize):]
		if len(echo) < headerSize+dataSize || [secretSize]byte(data) != p.secret {
			continue
		}
		// The type is checked too, since the socket also receives the requests that this node sends to itself.
		if r, kind := p.records[Target{to, sourceIn(data)}], echo[0]; r != nil && (kind == byte(ipv4.ICMPTypeEchoReply) || kind == byte(ipv6.ICMPTypeEchoReply)) {
			r.reply(binary.BigEndian.Uint32(data[dataSize-4:]))
		}
	}
}

// sourceIn returns the Target.From that the end of an echo's data holds.
func sourceIn(data []byte) netip.Addr {
	if from := netip.AddrFrom16([16]byte(data[secretSize:])).Unmap(); !from.IsUnspecified() {
		return from
	}
	return netip.Addr{}
}

// senderAndEcho returns who has sent a packet that a socket has read, and its ICMP message.
func senderAndEcho(from unix.Sockaddr, packet []byte) (netip.Addr, []byte) {
	switch from := from.(type) {
	case *unix.SockaddrInet4: // only these come with their IP header
		return netip.AddrFrom4(from.Addr), packet[min(len(packet), int(packet[0]&0xf)*4):]
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(from.Addr), packet
	}
	return netip.Addr{}, nil
}

// Forget drops what is known of t, whose path has been replaced.
func (p *Prober) Forget(t Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.records[t]; r != nil {
		*r = record{every: r.every, sent: r.sent, answered: r.sent}
	}
}
