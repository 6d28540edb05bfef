package ping

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// An echo request can carry a note to the prober on its target. Four bytes at the start of its
// data say whether it does. The first release's requests start with their secret instead.
const (
	withNote    = 0xca05e001
	withoutNote = 0xca05e000
	markSize    = 4
	headerSize  = 8 // of an echo
)

// Request is the last echo request of another prober that had a note, or was too old to have one.
type Request struct {
	Source netip.Addr // as the sender has it, before any translation
	Note   []byte     // nil from the first release
	Age    int        // in ticks
}

// sender is where a request has come from.
type sender struct {
	addr   netip.Addr
	device string
}

// Tell replaces the notes that go with each echo to some targets.
func (p *Prober) Tell(notes map[Target][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes = notes
}

// Heard returns the last request from a watched address that has arrived on a device.
func (p *Prober) Heard(from netip.Addr, device string) (Request, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, found := p.heard[sender{from, device}]
	return r, found
}

// listen opens a socket for requests. Its filter spares us those with nothing to say, of which
// a gateway gets ten a second from every node.
func listen(v6 bool) (int, error) {
	family, protocol, level, option := unix.AF_INET, unix.IPPROTO_ICMP, unix.SOL_IP, unix.IP_PKTINFO
	var findEcho bpf.Instruction = bpf.LoadMemShift{}
	kind := uint32(ipv4.ICMPTypeEcho)
	if v6 { // whose socket sees no IP header
		family, protocol, level, option = unix.AF_INET6, unix.IPPROTO_ICMPV6, unix.SOL_IPV6, unix.IPV6_RECVPKTINFO
		findEcho, kind = bpf.LoadConstant{Dst: bpf.RegX}, uint32(ipv6.ICMPTypeEchoRequest)
	}
	program, err := bpf.Assemble([]bpf.Instruction{
		findEcho,
		bpf.LoadIndirect{Size: 1},
		bpf.JumpIf{Val: kind, SkipFalse: 6},
		bpf.LoadIndirect{Off: headerSize, Size: markSize},
		bpf.JumpIf{Val: withNote, SkipTrue: 3},
		bpf.LoadExtension{Num: bpf.ExtLen},
		bpf.ALUOpX{Op: bpf.ALUOpSub},
		bpf.JumpIf{Val: headerSize + dataSize, SkipFalse: 1},
		bpf.RetConstant{Val: maxPacket},
		bpf.RetConstant{},
	})
	if err != nil {
		return -1, err
	}
	var filter []unix.SockFilter
	for _, i := range program {
		filter = append(filter, unix.SockFilter{Code: i.Op, Jt: i.Jt, Jf: i.Jf, K: i.K})
	}
	fd, err := openSocket(family, protocol)
	if err != nil {
		return -1, err
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20) // a lost note is repeated
	err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	if err == nil {
		err = unix.SetsockoptInt(fd, level, option, 1)
	}
	if err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("set up an ICMP socket: %w", err)
	}
	return fd, nil
}

// receiveRequests ages what has been heard, and reads the requests that have come since.
func (p *Prober) receiveRequests() {
	for from, r := range p.heard {
		r.Age++
		p.heard[from] = r
	}
	buffer, control, devices := make([]byte, maxPacket), make([]byte, 64), map[uint32]string{}
	for _, fd := range p.listeners {
		for range maxReads {
			n, controlSize, _, from, err := unix.Recvmsg(fd, buffer, control, 0)
			if err != nil {
				break
			}
			addr, echo := senderAndEcho(from, buffer[:n])
			info := control[unix.CmsgLen(0):max(controlSize, unix.CmsgLen(0))]
			if addr.Is6() {
				info = info[min(len(info), 16):] // the device's index follows an address
			}
			r, ok := parseRequest(echo)
			if !ok || len(info) < 4 || !p.watched[addr] {
				continue
			}
			index := binary.NativeEndian.Uint32(info)
			if devices[index] == "" {
				devices[index] = deviceName(fd, index)
			}
			p.heard[sender{addr, devices[index]}] = r
		}
	}
}

func parseRequest(echo []byte) (r Request, ok bool) {
	if len(echo) < headerSize+dataSize {
		return r, false
	}
	start, data := echo[headerSize:len(echo)-dataSize], echo[len(echo)-dataSize:]
	r.Source = sourceIn(data)
	if len(start) > markSize && binary.BigEndian.Uint32(start) == withNote {
		r.Note = slices.Clone(start[markSize:])
	}
	return r, r.Note != nil || len(start) == 0
}

// deviceName is empty for a device that has gone.
func deviceName(fd int, index uint32) string {
	request, _ := unix.NewIfreq("") // fails only for a name that is too long
	request.SetUint32(index)
	if unix.IoctlIfreq(fd, unix.SIOCGIFNAME, request) != nil {
		return ""
	}
	return request.Name()
}
