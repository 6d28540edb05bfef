package podprobe

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/namespace"
	"github.com/causeway-cni/causeway/internal/kernel/probe"
)

// wait is how long each packet has for its answer.
const wait = time.Second

// Listen opens the responder's socket in the pod.
func (p *Pod) Listen() (listener net.Listener, err error) {
	err = namespace.Do(p.Path(), func() (err error) {
		listener, err = net.Listen("tcp", fmt.Sprint(":", kernel.ProbePort))
		return err
	})
	return listener, err
}

// Target is one address of a peer to probe.
type Target struct {
	To  netip.Addr // mapped
	MTU int
	// PingOnly spares a route peer's host, which is not ours, any TCP.
	PingOnly bool
	// Known is the digest of the far side's description from an earlier Observation.
	Known string
}

// Observation is what became of the probes of one target. A probe is not sent once an
// earlier one has failed.
type Observation struct {
	Ping probe.Result
	// Prohibited says that the target refuses pings, as an earlier release does outside its expose.
	Prohibited bool
	// NodePing and NodeTCP are the same probes from the node itself, which are not forwarded
	// there. Each is sent only if the pod's has failed.
	NodePing, NodeTCP probe.Outcome
	TCP               probe.Outcome
	// Greeted says that a responder took the connection, and Stalled that its large packets were then lost.
	Greeted, Stalled bool
	// Mute says that the connection opened, and not even the greeting came.
	Mute bool
	// Largest is the size of the largest ping that came back, if a full-sized one was lost without a word. Otherwise it is 0.
	Largest int

	Digest string
	Side   *Side // nil if it is as Known, or if there is no responder
}

// Observe probes a target from the pod. It takes milliseconds if all is well, and up to 15 s if not.
func (p *Pod) Observe(t Target) (o Observation, err error) {
	if o.Ping, err = ping(p.Path(), t.To, 0); err != nil {
		return o, err
	}
	if o.Ping.Outcome != probe.Answered {
		fromNode, err := ping("", t.To, 0)
		o.NodePing = fromNode.Outcome
		o.Prohibited = o.Ping.Outcome == probe.Prohibited && o.Ping.From == t.To || o.NodePing != probe.Answered && probe.Prohibits(t.To, 2*wait)
		return o, err
	}
	if !t.PingOnly {
		if err := p.observeTCP(t, &o); err != nil {
			return o, err
		}
	}
	// A path that says "too big" is no black hole: a pod learns its MTU from that.
	if full, err := ping(p.Path(), t.To, t.MTU); err != nil || full.Outcome != probe.Silence {
		return o, err
	}
	o.Largest, err = p.largestPing(t, max(wait/10, min(wait, 4*o.Ping.Took)))
	return o, err
}

// ping tries twice, since one packet may be lost to chance, a handshake or ARP.
func ping(netNS string, to netip.Addr, size int) (r probe.Result, err error) {
	for try := 0; try < 2 && r.Outcome == probe.Silence && err == nil; try++ {
		r, err = probe.Echo{NetNS: netNS, To: to, Size: size, Wait: wait}.Send()
	}
	return r, err
}

func (p *Pod) observeTCP(t Target, o *Observation) error {
	dial := probe.Dial{NetNS: p.Path(), To: netip.AddrPortFrom(t.To, kernel.ProbePort), Wait: 2 * wait} // time for a second SYN
	conn, result, err := dial.Open()
	if conn != nil {
		defer reset(conn)
		answer, failure := ask(conn, t.Known, t.MTU, wait)
		o.TCP, o.Digest, o.Side = probe.Answered, answer.Digest, answer.Side
		o.Mute, o.Stalled = errors.Is(failure, errMute), errors.Is(failure, errStalled)
		o.Greeted = failure == nil || o.Stalled
		return nil
	}
	if result.Outcome == probe.Refused { // by a reset, or by a firewall's ICMP error
		result, err = dial.Try()
	}
	if o.TCP = result.Outcome; err != nil || answers(o.TCP) {
		return err
	}
	dial.NetNS = ""
	result, err = dial.Try()
	o.NodeTCP = result.Outcome
	return err
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // without it the connection only lingers
	conn.Close()
}

// largestPing bisects between the size of a small ping, which came back, and the MTU, which did not.
func (p *Pod) largestPing(t Target, wait time.Duration) (int, error) {
	fits, fails := 64, t.MTU
	for fails-fits > 1 {
		size := (fits + fails) / 2
		r, err := probe.Echo{NetNS: p.Path(), To: t.To, Size: size, Wait: wait}.Send()
		if err != nil {
			return 0, err
		}
		if r.Outcome == probe.Answered {
			fits = size
		} else {
			fails = size
		}
	}
	return fits, nil
}
