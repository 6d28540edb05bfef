package podprobe

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"
)

// An exchange has three messages. The responder's greeting is small, and shows that it is
// there. The request and the response are JSON, and each fills several packets of the
// link's MTU. Later versions may add fields to those.
const greeting = "causeway-probe 1\n"

const (
	maxMessage     = 1 << 20   // far above the side of a mesh with the most endpoints
	maxPadding     = 2 * 65000 // twice the largest MTU
	maxConnections = 64        // that the responder serves at a time
	serveTimeout   = 10 * time.Second
)

type request struct {
	Known   string `json:"known,omitempty"` // the digest of the side that the caller has
	Padding string `json:"padding"`
}

type response struct {
	Side    *Side  `json:"side,omitempty"` // left out if the caller has it
	Digest  string `json:"digest"`
	Padding string `json:"padding"`
}

// Serve answers probes until the listener is closed. sideFor returns our side of the link to
// the peer that has a mapped address, or nil for an address of no peer, which gets no answer.
func Serve(listener net.Listener, sideFor func(netip.Addr) *Side) {
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case slots <- struct{}{}:
			go func() {
				defer func() { <-slots }()
				respond(conn, sideFor(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()))
			}()
		default:
			conn.Close()
		}
	}
}

// respond reports no error, since it is the caller who judges the exchange.
func respond(conn net.Conn, side *Side) {
	defer conn.Close()
	if side == nil || conn.SetDeadline(time.Now().Add(serveTimeout)) != nil {
		return
	}
	var asked request
	if _, err := io.WriteString(conn, greeting); err != nil || json.NewDecoder(io.LimitReader(conn, maxPadding+1024)).Decode(&asked) != nil {
		return
	}
	encoded, _ := json.Marshal(side) // plain data
	sum := sha256.Sum256(encoded)
	answer := response{Digest: hex.EncodeToString(sum[:]), Padding: strings.Repeat(" ", len(asked.Padding))}
	if answer.Digest != asked.Known {
		answer.Side = side
	}
	if json.NewEncoder(conn).Encode(answer) == nil {
		_, _ = conn.Read(make([]byte, 1)) // the caller resets, which leaves no TIME_WAIT on either node
	}
}

var errNoResponder = errors.New("no responder")

// ask makes the caller's part of an exchange. It fails with errNoResponder if whatever has
// taken the connection does not behave as one, and with a timeout if large packets stall.
func ask(conn net.Conn, known string, mtu int, wait time.Duration) (r response, err error) {
	hello := make([]byte, len(greeting))
	_ = conn.SetDeadline(time.Now().Add(wait)) // cannot fail on an open connection
	if _, err := io.ReadFull(conn, hello); err != nil || string(hello) != greeting {
		return r, errNoResponder
	}
	_ = conn.SetDeadline(time.Now().Add(2 * wait))
	if err = json.NewEncoder(conn).Encode(request{known, strings.Repeat(" ", min(2*mtu, maxPadding))}); err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&r)
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return r, err
	}
	if err != nil || r.Digest == "" || r.Side == nil && r.Digest != known || r.Side != nil && !r.Side.wellFormed() {
		return response{}, errNoResponder
	}
	return r, nil
}
