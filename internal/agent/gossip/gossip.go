// Package gossip tells which nodes' agents are running, by memberlist, with no
// help from the API server.
package gossip

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// Group is this agent's membership.
type Group struct {
	list *memberlist.Memberlist
	port uint16

	mu      sync.Mutex
	members map[string]bool
	joining map[string]bool
}

// Start listens on TCP and UDP at self. Only agents with the same key are heard.
func Start(name string, self netip.AddrPort, key []byte) (*Group, error) {
	g := &Group{port: self.Port(), members: map[string]bool{}, joining: map[string]bool{}}
	secret := sha256.Sum256(key)
	c := memberlist.DefaultLANConfig()
	c.Name, c.SecretKey, c.Events, c.LogOutput = name, secret[:], (*events)(g), io.Discard
	c.BindAddr, c.BindPort, c.AdvertiseAddr, c.AdvertisePort = self.Addr().String(), int(self.Port()), self.Addr().String(), int(self.Port())
	// A silent agent is dropped from the group in about a second. That is safe, because
	// a node counts as dead only when it does not answer ping either.
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval, c.TCPTimeout = 150*time.Millisecond, 70*time.Millisecond, 50*time.Millisecond, time.Second
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 2, 1, 1
	c.DeadNodeReclaimTime = time.Millisecond // a node may come back with another address
	var err error
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, fmt.Errorf("--egress-port: listen on %s: %w", self, err)
	}
	return g, nil
}

// Close stops without announcing a leave, since the node goes on holding its addresses.
func (g *Group) Close() { _ = g.list.Shutdown() } // it never fails

// Has reports whether a node's agent is running.
func (g *Group) Has(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members[name]
}

// Invite tries, in the background, to reach a node that is not a member. That is
// how a group forms, and how it heals after a partition.
func (g *Group) Invite(name string, addr netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members[name] || g.joining[name] {
		return
	}
	g.joining[name] = true
	go func() {
		_, _ = g.list.Join([]string{netip.AddrPortFrom(addr, g.port).String()}) // the next invitation tries again
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.joining, name)
	}()
}

type events Group

func (e *events) NotifyJoin(n *memberlist.Node)  { e.set(n.Name, true) }
func (e *events) NotifyLeave(n *memberlist.Node) { e.set(n.Name, false) }
func (e *events) NotifyUpdate(*memberlist.Node)  {}

func (e *events) set(name string, member bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if member {
		e.members[name] = true
	} else {
		delete(e.members, name)
	}
}
