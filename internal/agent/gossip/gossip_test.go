package gossip

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"
)

func startOnLoopback(t *testing.T, name, key string) *Group {
	g, err := Start(name, netip.MustParseAddrPort("127.0.0.1:0"), []byte(key))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func TestGossipIsClosedToThoseWithoutTheKey(t *testing.T) {
	g := startOnLoopback(t, "first-node", "the key")
	for key, want := range map[string]bool{"the key": true, "another key": false} {
		name := "node with " + key
		if _, err := g.list.Join([]string{startOnLoopback(t, name, key).list.LocalNode().Address()}); g.Has(name) != want {
			t.Errorf("the %s is a member: %t (%v)", name, !want, err)
		}
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { _, _ = g.list.Join([]string{listener.Addr().String()}) }() // which gives up, and closes
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	// The first byte is memberlist's message type, and a compressed message would hide the name too.
	const encrypted = 10
	if heard, _ := io.ReadAll(conn); len(heard) == 0 || heard[0] != encrypted || bytes.Contains(heard, []byte("first-node")) {
		t.Errorf("a listener heard %q", heard)
	}
}
