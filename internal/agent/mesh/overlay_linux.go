package mesh

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// syncOverlay keeps the device only while some node is reached by it, since it
// opens a port.
func (m *Mesh) syncOverlay(conn *rtnl.Conn, rec *drift.Reconciler, mtu int, neighbours []rtnl.Neighbour) error {
	link, err := conn.Link(Device)
	if err != nil {
		return err
	}
	if link != nil && (!m.overlay || !m.fits(link)) {
		if err := rec.Repair(func() error { return conn.DeleteLink(link) }, "device %s is not as planned", Device); err != nil {
			return err
		}
		link = nil
	}
	if !m.overlay {
		return nil
	}
	if link == nil {
		mac := m.self.mac()
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.MTU, attrs.HardwareAddr = Device, mtu, mac[:]
		vxlan := &netlink.Vxlan{LinkAttrs: attrs, VxlanId: int(m.VNI), Port: int(m.Port), SrcAddr: m.self.Addrs[0].AsSlice(), UDPCSum: true}
		if err := rec.Repair(func() error { return conn.LinkAdd(vxlan) }, "device %s (VNI %d, UDP port %d) is missing", Device, m.VNI, m.Port); err != nil {
			return err
		}
		if link, err = conn.Link(Device); link == nil {
			return cmp.Or(err, fmt.Errorf("the new device %s has vanished", Device))
		}
		rec = &drift.Reconciler{} // that the rest is missing is no news
	}
	if err := m.configure(conn, rec, link, mtu); err != nil {
		return err
	}
	return conn.SyncNeighbours(rec, link, neighbours)
}

func (m *Mesh) fits(link netlink.Link) bool {
	have, ok := link.(*netlink.Vxlan)
	mac := m.self.mac()
	return ok && have.VxlanId == int(m.VNI) && have.Port == int(m.Port) && !have.Learning &&
		have.SrcAddr.Equal(m.self.Addrs[0].AsSlice()) && bytes.Equal(have.HardwareAddr, mac[:])
}

func (m *Mesh) configure(conn *rtnl.Conn, rec *drift.Reconciler, link netlink.Link, mtu int) error {
	attrs, sources := link.Attrs(), m.self.Sources()
	if attrs.MTU != mtu {
		if err := rec.Repair(func() error { return conn.LinkSetMTU(link, mtu) }, "device %s has MTU %d, not %d", Device, attrs.MTU, mtu); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(sources, netip.Addr.Is6) {
		if err := rtnl.Sysctl(rec, "ipv6/conf/"+Device+"/disable_ipv6", "0"); err != nil {
			return err
		}
	}
	if attrs.Flags&net.FlagUp == 0 {
		if err := rec.Repair(func() error { return conn.LinkSetUp(link) }, "device %s (UDP port %d) is down", Device, m.Port); err != nil {
			return err
		}
	}
	return hold(conn, rec, link, sources)
}

// hold gives the device the node's addresses among the pods. The node's own
// packets, and those that kube-proxy masquerades, then have a source whose
// replies come back over the overlay, as strict rp_filter demands.
func hold(conn *rtnl.Conn, rec *drift.Reconciler, link netlink.Link, sources []netip.Addr) error {
	addrs, err := conn.Addrs()
	if err != nil {
		return err
	}
	addrs = slices.DeleteFunc(addrs, func(a rtnl.Addr) bool { return a.Index != link.Attrs().Index || !a.Global })
	for _, source := range sources {
		if slices.ContainsFunc(addrs, func(a rtnl.Addr) bool { return a.Addr() == source }) {
			continue
		}
		addr := &netlink.Addr{IPNet: netipx.PrefixIPNet(prefix.Single(source)), Flags: unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE}
		if err := rec.Repair(func() error { return conn.AddrAdd(link, addr) }, "device %s lacks the address %s", Device, source); err != nil {
			return err
		}
	}
	for _, a := range addrs {
		if slices.Contains(sources, a.Addr()) {
			continue
		}
		addr := &netlink.Addr{IPNet: netipx.PrefixIPNet(a.Prefix)}
		if err := rec.Repair(func() error { return conn.AddrDel(link, addr) }, "the address %s on %s is not in the plan", a.Prefix, Device); err != nil {
			return err
		}
	}
	return nil
}
