package tunnel

import (
	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Holder is a Kind that carries nothing, and only holds addresses. It is a bridge with no
// ports, since not every kernel has dummy devices.
type Holder struct{}

func (Holder) fits(link netlink.Link) bool { return link.Type() == "bridge" }

func (Holder) udpPort() uint16 { return 0 }

func (Holder) create(c *rtnl.Conn, attrs netlink.LinkAttrs) error {
	return c.LinkAdd(&netlink.Bridge{LinkAttrs: attrs})
}

func (Holder) syncEndpoints(*rtnl.Conn, *drift.Reconciler, Device, netlink.Link) error { return nil }
