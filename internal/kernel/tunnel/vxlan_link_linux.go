package tunnel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// vxlanLink is the kernel's device under a VXLAN or an Overlay. It does not learn,
// and has no default destination.
type vxlanLink struct {
	vni   uint32
	port  uint16
	local netip.Addr // the source of its packets; if zero or unspecified, the route decides
	// macPrefix is how its MAC starts; the rest is random, so that the two ends
	// differ. We always set the MAC: udev would replace one that the kernel chose,
	// and that erases the neighbours.
	macPrefix []byte
}

func (v vxlanLink) udpPort() uint16 { return v.port }

func (v vxlanLink) fits(link netlink.Link) bool {
	have, ok := link.(*netlink.Vxlan)
	if !ok {
		return false
	}
	sameLocal := have.SrcAddr.Equal(v.local.AsSlice()) || have.SrcAddr == nil && v.local.IsUnspecified()
	plain := !have.Learning && have.Group == nil && have.VtepDevIndex == 0 && have.TTL == 0
	return have.VxlanId == int(v.vni) && have.Port == int(v.port) && sameLocal && plain && bytes.HasPrefix(have.HardwareAddr, v.macPrefix)
}

func (v vxlanLink) create(c *rtnl.Conn, attrs netlink.LinkAttrs) error {
	attrs.HardwareAddr = binary.BigEndian.AppendUint64(slices.Clone(v.macPrefix), rand.Uint64())[:6]
	err := c.LinkAdd(&netlink.Vxlan{LinkAttrs: attrs, VxlanId: int(v.vni), Port: int(v.port), SrcAddr: v.local.AsSlice(), UDPCSum: true})
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return fmt.Errorf("%w: load the vxlan kernel module", err)
	case errors.Is(err, unix.EEXIST):
		return fmt.Errorf("%w: another device has VNI %d on UDP port %d, so choose another on both sides", err, v.vni, v.port)
	}
	return err
}

// Overlay is a Kind: VXLAN between nodes that know each other's MACs.
type Overlay struct {
	vxlanLink
	neighbours []rtnl.Neighbour
}

// NewOverlay plans a device that sends from local, and has the given MAC and
// permanent entries.
func NewOverlay(vni uint32, port uint16, local netip.Addr, mac [6]byte, neighbours []rtnl.Neighbour) *Overlay {
	return &Overlay{vxlanLink{vni, port, local, mac[:]}, neighbours}
}

func (o *Overlay) syncEndpoints(c *rtnl.Conn, rec *drift.Reconciler, _ Device, link netlink.Link) error {
	return c.SyncNeighbours(rec, link, o.neighbours)
}
