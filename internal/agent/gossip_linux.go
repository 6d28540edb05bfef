package agent

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/gossip"
)

// gossipSession is this node's part in the gossip, which starts anew when its address
// or the key changes. The zero value has not joined.
type gossipSession struct {
	group    *gossip.Group
	address  netip.AddrPort
	key      []byte
	joinedAt time.Time
}

func (s *gossipSession) join(name string, address netip.AddrPort, key []byte, now time.Time) (err error) {
	if s.group != nil && address == s.address && bytes.Equal(key, s.key) {
		return nil
	}
	s.close()
	s.address, s.key, s.joinedAt = address, key, now
	s.group, err = gossip.Start(name, address, key)
	return err
}

func (s *gossipSession) has(node string) bool { return s.group != nil && s.group.Has(node) }

func (s *gossipSession) invite(node string, addr netip.Addr) {
	if s.group != nil {
		s.group.Invite(node, addr)
	}
}

func (s *gossipSession) close() {
	if s.group != nil {
		s.group.Close()
	}
}
