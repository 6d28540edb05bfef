package rtnl

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
)

// Neighbour is a permanent entry of a link: the MAC of an address or, if FDB is
// set, the address of the VXLAN endpoint behind a MAC.
type Neighbour struct {
	Addr netip.Addr
	MAC  [6]byte
	FDB  bool
}

func (n Neighbour) String() string {
	if n.FDB {
		return fmt.Sprintf("forwarding entry %s dst %s", net.HardwareAddr(n.MAC[:]), n.Addr)
	}
	return fmt.Sprintf("neighbour %s lladdr %s", n.Addr, net.HardwareAddr(n.MAC[:]))
}

// Neighbours returns a VXLAN link's permanent neighbours and forwarding entries.
func (c *Conn) Neighbours(link netlink.Link) ([]Neighbour, error) {
	index := link.Attrs().Index
	if known, ok := c.ahead[index]; ok {
		delete(c.ahead, index) // the caller may change them
		return known, nil
	}
	all, err := c.neighbours(nl.NewRtAttr(unix.NDA_IFINDEX, nl.Uint32Attr(uint32(index))))
	return all[index], err
}

func (c *Conn) neighbours(filter ...nl.NetlinkRequestData) (map[int][]Neighbour, error) {
	all := map[int][]Neighbour{}
	for _, family := range []uint8{unix.AF_BRIDGE, unix.AF_UNSPEC} {
		replies, err := c.query(unix.RTM_GETNEIGH, unix.NLM_F_DUMP, append([]nl.NetlinkRequestData{&netlink.Ndmsg{Family: family}}, filter...)...)
		if err != nil {
			return nil, fmt.Errorf("list neighbours: %w", err)
		}
		for _, m := range replies {
			a, index := attrs(m[unix.SizeofNdMsg:]), int(nl.NativeEndian().Uint32(m[4:]))
			addr, mac := a.addr(unix.NDA_DST), a.get(unix.NDA_LLADDR)
			if permanent := nl.NativeEndian().Uint16(m[8:])&unix.NUD_PERMANENT != 0; permanent && addr.IsValid() && len(mac) == 6 {
				all[index] = append(all[index], Neighbour{addr, [6]byte(mac), family == unix.AF_BRIDGE})
			}
		}
	}
	return all, nil
}

// SyncNeighbours makes want the only permanent entries of a VXLAN link.
func (c *Conn) SyncNeighbours(rec *drift.Reconciler, link netlink.Link, want []Neighbour) error {
	have, err := c.Neighbours(link)
	if err != nil {
		return err
	}
	name := link.Attrs().Name
	for _, n := range without(have, want) {
		if err := rec.Repair(func() error { return ignore(c.NeighDel(n.encode(link)), unix.ENOENT) }, "%s on %s is not in the plan", n, name); err != nil {
			return err
		}
	}
	for _, n := range without(want, have) {
		if err := rec.Repair(func() error { return c.NeighSet(n.encode(link)) }, "%s is missing on %s", n, name); err != nil {
			return err
		}
	}
	return nil
}

func (n Neighbour) encode(link netlink.Link) *netlink.Neigh {
	out := &netlink.Neigh{LinkIndex: link.Attrs().Index, Family: familyOf(n.Addr), State: netlink.NUD_PERMANENT, IP: n.Addr.AsSlice(), HardwareAddr: n.MAC[:]}
	if n.FDB {
		out.Family, out.Flags = unix.AF_BRIDGE, netlink.NTF_SELF
	}
	return out
}
