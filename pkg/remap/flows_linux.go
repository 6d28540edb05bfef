package remap

import (
	"fmt"
	"net/netip"

	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/kernel/conntrack"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// staleFlows selects the conntrack entries that were made under other rules
// than the plan's. An entry fixes a connection's NAT, and a steady UDP flow
// never lets it expire. Entries that the plan would make again are kept, so a
// change to one peer does not disturb another's connections.
type staleFlows struct {
	*plan
	retired []netip.Prefix // mapped before, and no longer
}

func (p *plan) forgetStaleFlows(previous []peer.Peer) error {
	stale := staleFlows{plan: p}
	for _, old := range previous {
		for _, n := range old.Networks {
			if p.siteOf(n.Mapped.Addr()) == nil || p.siteOf(netipx.PrefixLastIP(n.Mapped)) == nil {
				stale.retired = append(stale.retired, n.Mapped)
			}
		}
	}
	if err := conntrack.Delete(stale.match); err != nil {
		return fmt.Errorf("delete outdated conntrack entries: %w", err)
	}
	return nil
}

func (s staleFlows) match(e conntrack.Entry) bool {
	client, dialled := e.Original.Src.Addr(), e.Original.Dst.Addr()
	server, seenAs := e.Reply.Src.Addr(), e.Reply.Dst.Addr()
	if st := s.siteOf(server); st != nil {
		return seenAs != s.sourceFor(st, client) && seenAs != *st.snat.of(client.Is6())
	}
	if s.siteOf(client) != nil {
		return dialled == server && prefix.AnyContains(s.Local, server) && seenAs != client
	}
	return prefix.AnyContains(s.retired, server) || prefix.AnyContains(s.retired, client)
}

// siteOf returns the site whose mapped CIDRs hold addr, or nil.
func (p *plan) siteOf(addr netip.Addr) *site {
	for _, st := range p.sites {
		for _, n := range st.Networks {
			if n.Mapped.Contains(addr) {
				return st
			}
		}
	}
	return nil
}
