package tunnel

import (
	"bytes"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Veth is a Kind: one end of a veth pair whose other end is in the same namespace. Syncing
// either end makes the pair.
type Veth struct {
	Other         string // the name of the other end
	MAC, OtherMAC [6]byte
	NextHops      []netip.Addr // a route via one of these leads to the other end
}

func (v *Veth) fits(link netlink.Link) bool {
	return link.Type() == "veth" && bytes.Equal(link.Attrs().HardwareAddr, v.MAC[:])
}

func (v *Veth) udpPort() uint16 { return 0 }

func (v *Veth) create(c *rtnl.Conn, attrs netlink.LinkAttrs) error {
	if stale, _ := c.Link(v.Other); stale != nil { // it went with this end, but c remembers it
		c.Forget(stale)
	}
	attrs.HardwareAddr = v.MAC[:]
	pair := netlink.NewVeth(attrs)
	pair.PeerName, pair.PeerHardwareAddr = v.Other, v.OtherMAC[:]
	return c.LinkAdd(pair)
}

func (v *Veth) syncEndpoints(c *rtnl.Conn, rec *drift.Reconciler, _ Device, link netlink.Link) error {
	var want []rtnl.Neighbour
	for _, hop := range v.NextHops {
		want = append(want, rtnl.Neighbour{Addr: hop, MAC: v.OtherMAC})
	}
	return c.SyncNeighbours(rec, link, want)
}
