package probe

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/namespace"
)

// Dial is one attempt to open a TCP connection.
type Dial struct {
	NetNS string // the path of the network namespace to dial from; empty means the caller's
	To    netip.AddrPort
	Wait  time.Duration
}

// Open returns the connection if the outcome is Answered. The kernel does not say who
// sent an ICMP error, nor whether it was a prohibition, so that is Unreachable with no From.
func (d Dial) Open() (conn *net.TCPConn, r Result, err error) {
	err = namespace.Do(d.NetNS, func() error {
		start := time.Now()
		opened, err := net.DialTimeout("tcp", d.To.String(), d.Wait)
		timeout, isNetError := errors.AsType[net.Error](err)
		switch {
		case err == nil:
			conn, r = opened.(*net.TCPConn), Result{Answered, d.To.Addr(), time.Since(start)}
		case errors.Is(err, unix.ECONNREFUSED):
			r = Result{Refused, d.To.Addr(), time.Since(start)}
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
