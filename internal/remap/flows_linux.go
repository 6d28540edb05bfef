package remap

import (
	"net/netip"

	"github.com/causeway-cni/causeway/internal/kernel/conntrack"
	"github.com/causeway-cni/causeway/internal/prefixmap"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// linkNetwork is a network together with its link.
type linkNetwork struct {
	Network
	link *Link
}

func (s *State) networksByMapped() prefixmap.Map[linkNetwork] {
	var all []linkNetwork
	for _, l := range s.Links {
		for _, n := range l.Networks {
			all = append(all, linkNetwork{n, l})
		}
	}
	return prefixmap.New(all, func(n linkNetwork) netip.Prefix { return n.Mapped })
}

// isStale returns a test for the conntrack entries that were made under other rules than
// those of s, which follows previous. An entry fixes a connection's NAT, and a steady UDP
// flow never lets it expire. Entries that s would make again are not stale, so a change
// to one peer does not disturb another's connections.
func (s *State) isStale(previous Settings) func(conntrack.Entry) bool {
	now, before := s.networksByMapped(), previous.byMapped()
	return func(e conntrack.Entry) bool {
		client, dialled := e.Original.Src.Addr(), e.Original.Dst.Addr()
		server, seenAs := e.Reply.Src.Addr(), e.Reply.Dst.Addr()
		if n, mapped := now.Find(server); mapped {
			return !n.Closed && seenAs != s.sourceFor(n.link, client) && seenAs != n.link.path(client.Is6()).SNAT
		}
		if n, mapped := now.Find(client); mapped {
			return !n.Closed && dialled == server && prefix.AnyContains(s.Local, server) && seenAs != client
		}
		_, toRetired := before.Find(server)
		_, fromRetired := before.Find(client)
		return toRetired || fromRetired
	}
}
