package main

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// A workload is a fixed amount of traffic. One thread is both client and server,
// and the kernel carries each packet all the way inside the call that sends it,
// so the time is that of the path, with no waking of threads in it.
type workload struct {
	name, unit string
	units      float64 // in one run
	rounds     int
	prepare    func(*bench, *path) (run func())
}

const (
	blocks, blockSize = 200, 60 << 10
	bursts, burstSize = 40, 32
	connections       = 150
	refusals          = 300
)

var workloads = []workload{
	{"TCP throughput", "Gbit/s", blocks * blockSize * 8 / 1e9, 400, prepareStream},
	{"small packets", "k/s", bursts * burstSize / 1e3, 400, prepareDatagrams},
	{"new connections", "k/s", connections / 1e3, 300, prepareConnections},
}

// measure runs the workload on the paths in turn, and records the times in them.
func (w workload) measure(b *bench, rounds int, paths ...*path) {
	runs := map[*path]func(){}
	for _, p := range paths {
		runs[p] = w.prepare(b, p)
	}
	inTurn(rounds, paths, func(p *path, _ int) { p.times[w.name] = append(p.times[w.name], timeOnOneCPU(b, p, runs[p])) })
}

// rate returns the median rate that measure found on a path.
func (w workload) rate(p *path) string {
	return fmt.Sprintf("%.1f %s", w.units/p.times[w.name].median().Seconds(), w.unit)
}

// timeOnOneCPU runs inside the client, on a thread that cannot move.
func timeOnOneCPU(b *bench, p *path, run func()) (took time.Duration) {
	b.check(p.client.Do(func() error {
		var all, first unix.CPUSet
		if err := unix.SchedGetaffinity(0, &all); err != nil {
			return err
		}
		for cpu := 0; first.Count() == 0; cpu++ {
			if all.IsSet(cpu) {
				first.Set(cpu)
			}
		}
		err := unix.SchedSetaffinity(0, &first)
		start := time.Now()
		run()
		took = time.Since(start)
		return errors.Join(err, unix.SchedSetaffinity(0, &all))
	}), "pin a thread")
	return took
}

// socket returns a blocking socket of the calling thread's namespace, on which a
// lost packet fails the benchmark after a while.
func (b *bench) socket(kind int) int {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	b.check(err, "socket")
	for _, option := range []int{unix.SO_RCVTIMEO, unix.SO_SNDTIMEO} {
		b.check(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, option, &unix.Timeval{Sec: 10}), "set a timeout")
	}
	return fd
}

func (b *bench) socketIn(pod *lab.Pod, kind int) (fd int) {
	pod.Must(func() error {
		fd = b.socket(kind)
		return nil
	})
	b.Cleanup(func() { unix.Close(fd) })
	return fd
}

// call repeats a system call that the Go runtime's signals interrupt.
func (b *bench) call(doing string, f func() (int, error)) int {
	for {
		if n, err := f(); !errors.Is(err, unix.EINTR) {
			b.check(err, doing)
			return n
		}
	}
}

// listen returns a socket of the server, and the address that the client dials.
func (b *bench) listen(p *path, kind, port int) (int, unix.Sockaddr) {
	fd := b.socketIn(p.server, kind)
	b.check(unix.Bind(fd, &unix.SockaddrInet4{Port: port}), "bind")
	if kind == unix.SOCK_STREAM {
		b.check(unix.Listen(fd, 16), "listen")
	}
	return fd, &unix.SockaddrInet4{Addr: p.dial.As4(), Port: port}
}

func (b *bench) connect(client, listener int, to unix.Sockaddr) (server int) {
	b.call("connect", func() (int, error) {
		if err := unix.Connect(client, to); !errors.Is(err, unix.EISCONN) {
			return 0, err
		}
		return 0, nil
	})
	return b.call("accept", func() (int, error) {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		return fd, err
	})
}

func prepareStream(b *bench, p *path) func() {
	listener, to := b.listen(p, unix.SOCK_STREAM, 5001)
	client := b.socketIn(p.client, unix.SOCK_STREAM)
	b.check(errors.Join(unix.SetsockoptInt(client, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(client, unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1410),          // the same on every path
		unix.SetsockoptString(client, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno"), // which does not pace
		unix.SetsockoptInt(client, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 1<<20)), "set up the stream")
	server, block := b.connect(client, listener, to), make([]byte, blockSize)
	b.Cleanup(func() { unix.Close(server) })
	return func() {
		for range blocks {
			for left := b.call("write", func() (int, error) { return unix.Write(client, block) }); left > 0; {
				left -= b.call("read", func() (int, error) { return unix.Read(server, block) })
			}
		}
	}
}

func prepareDatagrams(b *bench, p *path) func() {
	server, to := b.listen(p, unix.SOCK_DGRAM, 5002)
	client, payload := b.socketIn(p.client, unix.SOCK_DGRAM), make([]byte, 64)
	b.check(unix.Connect(client, to), "connect")
	return func() {
		for range bursts {
			for range burstSize {
				b.call("send", func() (int, error) { return unix.Write(client, payload) })
			}
			for range burstSize {
				b.call("receive", func() (int, error) { return unix.Read(server, payload) })
			}
		}
	}
}

func prepareConnections(b *bench, p *path) func() {
	listener, to := b.listen(p, unix.SOCK_STREAM, 5003)
	return func() {
		for range connections {
			client := b.socket(unix.SOCK_STREAM)
			server := b.connect(client, listener, to)
			// A reset ends it, so that no port waits in TIME_WAIT.
			b.check(unix.SetsockoptLinger(client, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}), "set linger")
			b.check(errors.Join(unix.Close(client), unix.Close(server)), "close")
		}
	}
}

// icmpErrors are translated by rules of their own, which find the network by the quoted packet.
var icmpErrors = workload{"ICMP errors", "k/s", refusals / 1e3, 300, prepareRefusals}

// prepareRefusals sends datagrams to a closed port, and waits for each one's "port unreachable".
func prepareRefusals(b *bench, p *path) func() {
	p.server.Sysctl("net.ipv4.icmp_ratemask", "0")
	client, payload := b.socketIn(p.client, unix.SOCK_DGRAM), make([]byte, 64)
	b.check(unix.Connect(client, &unix.SockaddrInet4{Addr: p.dial.As4(), Port: 5004}), "connect")
	return func() {
		for range refusals {
			b.call("send", func() (int, error) { return unix.Write(client, payload) })
			b.call("wait for the refusal", func() (int, error) {
				if _, err := unix.Read(client, payload); !errors.Is(err, unix.ECONNREFUSED) {
					return 0, err
				}
				return 0, nil
			})
		}
	}
}
