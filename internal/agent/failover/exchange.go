package failover

import (
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

const (
	requestEvery   = 10 // ticks
	staleAfter     = 3  // requests in a row with no reply
	repeats        = 3  // ticks in a row on which a change is sent, in case of loss
	maxSubscribers = 1 << 15
	subscriberLife = 5 * time.Second
)

// exchange carries link reports between gateways and the other nodes. It listens on
// the node's address among the pods, so it travels as pod traffic does and needs
// no opening in a firewall between the nodes.
type exchange struct {
	port    uint16
	cluster []netip.Prefix
	token   token

	mu          sync.Mutex
	conn        *net.UDPConn
	source      netip.Addr
	ticks       int
	own         linkReport
	encoded     []byte // own, encoded
	repeatsLeft int    // how many more times the last change is sent
	subscribers map[netip.Addr]subscriber
	replies     map[netip.Addr]*lastReply
}

type subscriber struct {
	token token
	at    time.Time
}

type lastReply struct {
	report     linkReport
	unanswered int
}

func newExchange(port uint16, cluster []netip.Prefix) *exchange {
	x := &exchange{port: port, cluster: cluster, subscribers: map[netip.Addr]subscriber{}, replies: map[netip.Addr]*lastReply{}}
	rand.Read(x.token[:])
	return x
}

// listen moves the exchange to source; a zero one closes it.
func (x *exchange) listen(source netip.Addr) (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.conn != nil && source == x.source {
		return nil
	}
	if x.conn != nil {
		x.conn.Close()
	}
	x.conn, x.source = nil, source
	if source.IsValid() {
		if x.conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(source, x.port))); err == nil {
			_ = x.conn.SetWriteBuffer(4 << 20) // as far as the kernel allows
			go x.receive(x.conn)
		}
	}
	return err
}

func (x *exchange) receive(conn *net.UDPConn) {
	for buffer := make([]byte, 1<<16); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && n >= headerSize && buffer[0] == version && from.Port() == x.port {
			x.handle(from.Addr().Unmap(), buffer[1], token(buffer[2:]), buffer[headerSize:n])
		}
	}
}

func (x *exchange) handle(from netip.Addr, kind byte, t token, body []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch h := x.replies[from]; {
	case kind == kindRequest && x.own != nil && prefix.AnyContains(x.cluster, from):
		if _, known := x.subscribers[from]; known || len(x.subscribers) < maxSubscribers {
			x.subscribers[from] = subscriber{t, time.Now()}
		}
		x.send(from, append(header(kindReply, t), x.encoded...))
	case kind == kindReply && t == x.token && h != nil:
		if v, ok := decodeReport(body); ok {
			h.report, h.unanswered = v, 0
		}
	}
}

// send gives up on a full buffer rather than hold up the probes. What is lost is
// asked for again.
func (x *exchange) send(to netip.Addr, message []byte) {
	if x.conn != nil && x.conn.SetWriteDeadline(time.Now().Add(50*time.Millisecond)) == nil {
		_, _ = x.conn.WriteToUDPAddrPort(message, netip.AddrPortFrom(to, x.port))
	}
}

// follow sets the gateways to ask.
func (x *exchange) follow(gateways []netip.Addr) {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.replies, func(a netip.Addr, _ *lastReply) bool { return !slices.Contains(gateways, a) })
	for _, a := range gateways {
		if x.replies[a] == nil {
			x.replies[a], x.ticks = &lastReply{}, 0
		}
	}
}

// tick sends this node's report to the subscribers if it has changed, and requests the
// gateways' reports when that is due. own is nil until the peers have first been applied.
func (x *exchange) tick(own linkReport) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !maps.Equal(own, x.own) {
		x.encoded, x.repeatsLeft = own.encode(), repeats
	}
	x.own = own
	if x.repeatsLeft > 0 {
		x.repeatsLeft--
		for to, a := range x.subscribers {
			x.send(to, append(header(kindReply, a.token), x.encoded...))
		}
	}
	x.ticks++
	if x.ticks%requestEvery != 1 {
		return
	}
	maps.DeleteFunc(x.subscribers, func(_ netip.Addr, a subscriber) bool { return time.Since(a.at) > subscriberLife })
	for to, h := range x.replies {
		h.unanswered++
		x.send(to, header(kindRequest, x.token))
	}
}

// last returns a gateway's latest report, and how many requests it has left unanswered since.
func (x *exchange) last(gateway netip.Addr) (linkReport, int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if h := x.replies[gateway]; h != nil {
		return h.report, h.unanswered
	}
	return nil, 0
}
