package podprobe

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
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
	maxConnections = 64        // of each peer, that the responder serves at a time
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

// Serve answers probes until the listener is closed. sideFor returns the name of the peer that
// has a mapped address, and our side of its link. An address of no peer gets no answer.
func Serve(listener net.Listener, sideFor func(netip.Addr) (string, *Side)) {
	slotsOf := map[string]chan struct{}{}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		peer, side := sideFor(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
		if slotsOf[peer] == nil {
			slotsOf[peer] = make(chan struct{}, maxConnections)
		}
		slots := slotsOf[peer]
		select {
		case slots <- struct{}{}:
			go func() {
				defer func() { <-slots }()
				respond(conn, side)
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

var (
	errNoResponder = errors.New("what has taken the connection is no responder")
	errMute        = errors.New("nothing comes by the connection")
	errStalled     = errors.New("large packets are lost")
)

// ask makes the caller's part of an exchange. It fails with one of those errors.
func ask(conn net.Conn, known string, mtu int, wait time.Duration) (r response, err error) {
	hello := make([]byte, len(greeting))
	_ = conn.SetDeadline(time.Now().Add(3 * wait)) // cannot fail on an open connection
	if n, err := io.ReadFull(conn, hello); n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		return r, errMute
	} else if string(hello) != greeting {
		return r, errNoResponder
	}
	_ = conn.SetDeadline(time.Now().Add(3 * wait))
	if err = json.NewEncoder(conn).Encode(request{known, strings.Repeat(" ", min(2*mtu, maxPadding))}); err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&r)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return response{}, errStalled
	}
	if err != nil || r.Digest == "" || r.Side == nil && r.Digest != known || r.Side != nil && !r.Side.wellFormed() {
		return response{}, errNoResponder
	}
	return r, nil
}
