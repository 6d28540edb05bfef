package probe

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/namespace"
)

// Dial is one attempt to open a TCP connection.
type Dial struct {
	NetNS string // the path of the network namespace to dial from; empty means the caller's
	To    netip.AddrPort
	TTL   int // of Try's packets; 0 means the default
	Wait  time.Duration
}

// Open returns the connection if the outcome is Answered. The kernel does not say who
// sent an ICMP error, nor whether it was a prohibition, so that is Unreachable with no From.
func (d Dial) Open() (*net.TCPConn, Result, error) { return d.open(context.Background(), nil) }

// open calls prepare with the socket before it connects, unless that is nil.
func (d Dial) open(ctx context.Context, prepare func(network, address string, socket syscall.RawConn) error) (conn *net.TCPConn, r Result, err error) {
	err = namespace.Do(d.NetNS, func() error {
		start := time.Now()
		dialer := net.Dialer{Timeout: d.Wait, Control: prepare}
		opened, err := dialer.DialContext(ctx, "tcp", d.To.String())
		timeout, isNetError := errors.AsType[net.Error](err)
		switch {
		case err == nil:
			conn, r = opened.(*net.TCPConn), Result{Outcome: Answered, From: d.To.Addr(), Took: time.Since(start)}
		case errors.Is(err, unix.ECONNREFUSED):
			r = Result{Outcome: Refused, From: d.To.Addr(), Took: time.Since(start)}
		case errors.Is(err, os.ErrDeadlineExceeded), isNetError && timeout.Timeout():
		case errors.Is(err, unix.EHOSTUNREACH), errors.Is(err, unix.ENETUNREACH), errors.Is(err, unix.EACCES):
			r.Outcome = Unreachable
		default:
			r.Outcome = Unsent
		}
		return nil
	})
	return conn, r, err
}

// Try opens the connection and closes it. Unlike Open it hears the ICMP error itself, so
// it tells Prohibited and Rejected from the rest, and says who sent them.
func (d Dial) Try() (Result, error) {
	errs, err := Echo{NetNS: d.NetNS, To: d.To.Addr()}.listen()
	if err != nil {
		return Result{}, err
	}
	defer errs.Close()
	// The kernel may report an ICMP error only after a retransmission, so we stop the dial.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var port uint16
	heard := make(chan Result, 1)
	conn, r, err := d.open(ctx, func(_, _ string, socket syscall.RawConn) (err error) {
		if port, err = d.prepare(socket); err == nil {
			go func() {
				heard <- d.hearError(errs, port)
				cancel()
			}()
		}
		return err
	})
	if conn != nil {
		conn.Close()
	} else if port != 0 {
		// An error that ended the dial is already queued.
		_ = errs.SetReadDeadline(time.Now().Add(50 * time.Millisecond)) // cannot fail on an open socket
		if e := <-heard; e.Outcome != Silence {
			r = e
		}
	}
	r.Port = port
	return r, err
}

// prepare sets the TTL, and binds the socket so that its port is known before it sends.
func (d Dial) prepare(socket syscall.RawConn) (port uint16, err error) {
	v6 := d.To.Addr().Is6()
	name, level, hops := unix.Sockaddr(&unix.SockaddrInet4{}), unix.IPPROTO_IP, unix.IP_TTL
	if v6 {
		name, level, hops = &unix.SockaddrInet6{}, unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS
	}
	controlErr := socket.Control(func(fd uintptr) {
		const defaultTTL = -1
		if err = unix.SetsockoptInt(int(fd), level, hops, cmp.Or(d.TTL, defaultTTL)); err != nil {
			return
		}
		if err = unix.Bind(int(fd), name); err == nil {
			name, err = unix.Getsockname(int(fd))
		}
	})
	if err = errors.Join(err, controlErr); err != nil {
		return 0, fmt.Errorf("prepare a TCP socket: %w", err)
	}
	if v6 {
		return uint16(name.(*unix.SockaddrInet6).Port), nil
	}
	return uint16(name.(*unix.SockaddrInet4).Port), nil
}

// hearError waits for an ICMP error that quotes the dial's packet, until errs fails.
func (d Dial) hearError(errs *net.IPConn, port uint16) Result {
	v6, start := d.To.Addr().Is6(), time.Now()
	ports := 8 + Echo{To: d.To.Addr()}.headerSize() // where the quoted TCP header starts
	for m := make([]byte, 1500); ; {
		n, sender, err := errs.ReadFromIP(m)
		if err != nil {
			return Result{}
		}
		if n < ports+4 || binary.BigEndian.Uint16(m[ports:]) != port || binary.BigEndian.Uint16(m[ports+2:]) != d.To.Port() {
			continue
		}
		outcome := errorOutcome(m, v6)
		if outcome == Unreachable && (!v6 && m[1] == 3 || v6 && m[1] == 4) {
			outcome = Rejected
		}
		if from, _ := netip.AddrFromSlice(sender.IP); outcome != Silence {
			return Result{Outcome: outcome, From: from.Unmap(), Took: time.Since(start)}
		}
	}
}
