package remap_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// carries checks all that a link must carry from a host to a pod, which the host
// knows as mapped and which must see source.
func carries(t *testing.T, from *lab.Host, to *lab.Pod, mapped, source string) {
	t.Helper()
	from.Expect("tcp", web(mapped), to.Name, source, lab.Size(256<<10), lab.Timeout(20*time.Second))
	from.Expect("udp", web(mapped), to.Name, source)
	from.Expect("udp", web(mapped), to.Name, source, lab.Size(5000)) // in fragments
	if _, err := from.Dial("udp", port(mapped, 81)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("%s to a closed port of %s: got %v, want the ICMP error to arrive", from.Name, mapped, err)
	}
}

// discoversMTU narrows the last hop before a pod, and checks that the sender
// learns of it and then gets through. The narrow hop stays, as a route that apply leaves alone.
func discoversMTU(t *testing.T, from *lab.Host, to *lab.Pod, addr, mapped, source string) {
	t.Helper()
	to.Node.Sh(`dev=$(ip route get $1 | grep -oE '(dev|src) [^ ]*'); ip route replace $1 $dev mtu lock 1300; ip route prepend $1 $dev metric 1 mtu lock 1300`, addr)
	from.Expect("tcp", web(mapped), to.Name, source, lab.Size(64<<10), lab.Timeout(20*time.Second))
	mustContain(t, "the sender's route", from.Run("ip", "route", "get", mapped), "mtu 1300")
}

// stream is an open TCP connection to a host that serves.
type stream struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
	sent int
}

func openStream(t *testing.T, from *lab.Host, address string) *stream {
	t.Helper()
	conn, err := from.Conn("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	s := &stream{t: t, conn: conn, in: bufio.NewReader(conn)}
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, err = conn.Write([]byte("\n"))
	for range 2 { // the server's line, and ours
		_, failed := s.in.ReadString('\n')
		err = errors.Join(err, failed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// flows sends several windows of data, and checks that they come back.
func (s *stream) flows() {
	s.t.Helper()
	for range 8 {
		s.sent++
		want := bytes.Repeat([]byte{byte(s.sent)}, 32<<10)
		got := make([]byte, len(want))
		_ = s.conn.SetDeadline(time.Now().Add(20 * time.Second))
		_, err := s.conn.Write(want)
		if err == nil {
			_, err = io.ReadFull(s.in, got)
		}
		if err != nil || !bytes.Equal(got, want) {
			s.t.Fatalf("the stream broke in block %d: %v", s.sent, err)
		}
	}
}

// datagram returns an IP packet from any source to UDP port 9 of dst.
func datagram(src, dst, payload string) []byte {
	from, to := netip.MustParseAddr(src), netip.MustParseAddr(dst)
	udp := append([]byte{0x30, 0x39, 0, 9, 0, byte(8 + len(payload)), 0, 0}, payload...)
	addrs := append(from.AsSlice(), to.AsSlice()...)
	binary.BigEndian.PutUint16(udp[6:], checksum(addrs, []byte{0, syscall.IPPROTO_UDP, 0, byte(len(udp))}, udp))
	if from.Is6() {
		return bytes.Join([][]byte{{0x60, 0, 0, 0, 0, byte(len(udp)), syscall.IPPROTO_UDP, 64}, addrs, udp}, nil)
	}
	header := append([]byte{0x45, 0, 0, byte(20 + len(udp)), 0, 1, 0, 0, 64, syscall.IPPROTO_UDP, 0, 0}, addrs...)
	binary.BigEndian.PutUint16(header[10:], checksum(header))
	return append(header, udp...)
}

func checksum(parts ...[]byte) uint16 {
	var sum uint32
	for i, b := range bytes.Join(parts, nil) {
		sum += uint32(b) << (8 * (1 - i%2))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return max(^uint16(sum), 1)
}

// tunnelled sends an IP packet in VXLAN, in a frame for mac, as a peer that runs
// nothing of ours could.
func tunnelled(t *testing.T, from *lab.Host, endpoint string, vni uint32, mac string, packet []byte) {
	t.Helper()
	dst, err := net.ParseMAC(mac)
	if err != nil {
		t.Fatal(err)
	}
	etherType := map[byte][]byte{4: {0x08, 0x00}, 6: {0x86, 0xdd}}[packet[0]>>4]
	header := binary.BigEndian.AppendUint32([]byte{8, 0, 0, 0}, vni<<8)
	conn, err := from.Conn("udp", port(endpoint, 4789))
	if err == nil {
		_, err = conn.Write(bytes.Join([][]byte{header, dst, {2, 0, 0, 0, 0, 9}, etherType, packet}, nil))
	}
	if err != nil {
		t.Fatal(err)
	}
}

const anyMAC = "02:00:00:00:00:01"

// inbox receives what datagram makes.
type inbox struct {
	t        *testing.T
	received chan string
}

func newInbox(t *testing.T, h *lab.Host) inbox {
	in := inbox{t, make(chan string, 1000)}
	for _, network := range []string{"udp4", "udp6"} {
		conn := h.ListenPacket(network, ":9")
		go func() {
			for buffer := make([]byte, 200); ; {
				n, from, err := conn.ReadFrom(buffer)
				if err != nil {
					return
				}
				in.received <- fmt.Sprintf("%s from %s", buffer[:n], from.(*net.UDPAddr).IP)
			}
		}()
	}
	return in
}

// next returns "PAYLOAD from SOURCE", or "" if nothing arrives in time.
func (in inbox) next(wait time.Duration) string {
	select {
	case text := <-in.received:
		return text
	case <-time.After(wait):
		return ""
	}
}

func (in inbox) expect(payload, source string) {
	in.t.Helper()
	if got, want := in.next(5*time.Second), payload+" from "+source; got != want {
		in.t.Errorf("received %q, want %q", got, want)
	}
}

func (in inbox) expectNothing() {
	in.t.Helper()
	if got := in.next(300 * time.Millisecond); got != "" {
		in.t.Errorf("received %q, want nothing", got)
	}
}

// expectNoLeak fails if the capture holds a packet, outside any tunnel, for one
// of the CIDRs that only a link may carry.
func expectNoLeak(t *testing.T, c *lab.Capture) {
	t.Helper()
	for _, packet := range c.Packets() {
		if dst := packet.Dst.String(); strings.HasPrefix(dst, "10.") || strings.HasPrefix(dst, "fd00:") {
			t.Errorf("leaked: %s", packet)
		}
	}
}

// awaitInner returns the next packet that arrives inside VXLAN.
func awaitInner(t *testing.T, l *lab.Lab, c *lab.Capture) (inner lab.Packet) {
	t.Helper()
	l.Eventually(5*time.Second, func() error {
		for _, packet := range c.Packets() {
			var ok bool
			if inner, ok = packet.VXLAN(); ok && !packet.Outgoing {
				return nil
			}
		}
		return errors.New("no VXLAN packet arrived")
	})
	return inner
}
