package podprobe

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
	"unicode"
)

// askOf makes an exchange with whatever serves the other end of a pipe.
func askOf(known string, wait time.Duration, serve func(net.Conn)) (response, error) {
	near, far := net.Pipe()
	defer near.Close()
	go serve(far)
	return ask(near, known, 1450, wait)
}

func answering(text string) func(net.Conn) {
	return func(conn net.Conn) {
		defer conn.Close()
		go io.Copy(io.Discard, conn) //nolint:errcheck // it ends with the connection
		_, _ = io.WriteString(conn, greeting)
		_, _ = io.WriteString(conn, text)
	}
}

func TestASideIsSentOnlyOnce(t *testing.T) {
	side := fitting("192.0.2.", "203.0.113.")
	serve := func(conn net.Conn) { respond(conn, side) }
	first, err := askOf("", time.Minute, serve)
	if err != nil || first.Side == nil || len(first.Side.Holders) != 2 || len(first.Padding) != 2*1450 {
		t.Fatalf("got %+v, %v", first.Side, err)
	}
	if second, err := askOf(first.Digest, time.Minute, serve); err != nil || second.Side != nil || second.Digest != first.Digest {
		t.Errorf("the second time: got %+v, %v", second.Side, err)
	}
	if changed, err := askOf(first.Digest, time.Minute, func(conn net.Conn) { respond(conn, &Side{Fault: "TCPLost"}) }); err != nil || changed.Side == nil {
		t.Errorf("after a change: got %+v, %v", changed.Side, err)
	}
}

func TestAStallIsToldFromAnotherProgram(t *testing.T) {
	_, err := askOf("", 200*time.Millisecond, func(conn net.Conn) { _, _ = io.WriteString(conn, greeting) })
	if !errors.Is(err, errStalled) {
		t.Errorf("a responder whose large packets are lost gives %v", err)
	}
	if _, err := askOf("", time.Millisecond, func(net.Conn) {}); !errors.Is(err, errMute) {
		t.Errorf("a connection that carries nothing gives %v", err)
	}
	for name, serve := range map[string]func(net.Conn){
		"another protocol": func(conn net.Conn) { _, _ = io.WriteString(conn, "SSH-2.0-OpenSSH_9.2p1\r\n") },
		"no peer of its":   func(conn net.Conn) { respond(conn, nil) },
		"no side":          answering(`{"digest": "x"}`),
		"no digest":        answering(`{"side": {}}`),
		"an endless text":  answering(`{"padding": "` + strings.Repeat(" ", 2*maxMessage)),
	} {
		if _, err := askOf("", time.Minute, serve); !errors.Is(err, errNoResponder) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

// A peer is not trusted, so nothing that it says may crash the agent, or steer a terminal.
func FuzzWhatAPeerSays(f *testing.F) {
	f.Add(`{"digest": "x", "side": {"cidrs": ["10.1.0.0/16"], "expose": ["10.71.0.0/24", ""], "networks": [{"remote": "fd00::/64", "mapped": "10.244.0.0/16"}]}}`)
	f.Add(`{"digest": "x", "side": {"holders": [{"name": "a\u001b[2J"}, {"name": "b"}, {"name": "c"}, {"name": "d"}]}}`)
	f.Add(`{"digest": "x", "side": {"endpoints": [{"address": "fe80::1%\u001b[2J", "down": true}]}}`)
	f.Add(`{"digest": "x", "side": {"fault": "a\nb"}}`)
	f.Add(`{"digest": "x", "side": {"networks": [{"remote": "fd00::/64", "mapped": "10.0.0.0/8"}, {"mapped": "10.0.0.0/8"}]}}`)
	f.Add(`{"digest": "x", "side": {"networks": [{"remote": "10.0.0.0/8", "mapped": "fd00::/8"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		answer, err := askOf("", time.Minute, answering(text))
		if err != nil {
			return
		}
		ours := fitting("192.0.2.", "203.0.113.")
		ours.Expose = cidrs("fd00:71::/64", "10.71.0.0/24")
		for _, m := range Compare("west", ours, answer.Side).Mismatches {
			if strings.ContainsFunc(m.String(), unicode.IsControl) {
				t.Errorf("got the message %q", m)
			}
		}
	})
}
