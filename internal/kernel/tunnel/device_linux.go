// Package tunnel keeps the VXLAN or WireGuard device of a peer as planned.
package tunnel

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
)

// Device is the plan for one peer's device.
type Device struct {
	Name  string
	Alias string // says whose it is
	MTU   int
	IPv6  bool // it carries IPv6
	Loose bool // packets arrive on it although the route to their source leads elsewhere
	Kind  Kind

	Filters tc.Filters
}

// Kind is what differs between VXLAN and WireGuard.
type Kind interface {
	// fits reports whether link can be kept.
	fits(link netlink.Link) bool
	// create makes the link, down.
	create(c *rtnl.Conn, attrs netlink.LinkAttrs) error
	// syncEndpoints runs once the link is up.
	syncEndpoints(c *rtnl.Conn, rec *drift.Reconciler, d Device, link netlink.Link) error
}

// Fits reports whether Sync would keep link, the device that has d's name.
func (d Device) Fits(link netlink.Link) bool { return d.Kind.fits(link) }

// Sync makes the device match d.
func (d Device) Sync(c *rtnl.Conn, rec *drift.Reconciler) error {
	link, err := c.Link(d.Name)
	if err != nil {
		return err
	}
	if link != nil && d.Fits(link) {
		return d.configure(c, rec, link)
	}
	fault := "device %s (%s) is missing"
	if link != nil {
		fault = "device %s (%s) has another kind, VNI or port than planned"
	}
	return rec.Repair(func() error { return d.replace(c, link) }, fault, d.Name, d.Alias)
}

func (d Device) replace(c *rtnl.Conn, old netlink.Link) error {
	if old != nil {
		if err := Delete(c, old); err != nil {
			return err
		}
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU = d.Name, d.MTU
	if err := d.Kind.create(c, attrs); err != nil {
		return err
	}
	link, err := c.Link(d.Name)
	if link == nil {
		return fmt.Errorf("the new device has vanished: %w", err)
	}
	if err = d.configure(c, &drift.Reconciler{}, link); err != nil {
		_ = Delete(c, link) // the first error is the one to report
	}
	return err
}

// Delete removes a peer's device.
func Delete(c *rtnl.Conn, link netlink.Link) error {
	err := c.DeleteLink(link)
	if _, userspace := link.(*netlink.Tuntap); userspace && err == nil {
		awaitUserspaceExit(link.Attrs().Name)
	}
	return err
}

func (d Device) configure(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link) error {
	attrs := link.Attrs()
	if attrs.Alias != d.Alias {
		if err := rec.Repair(func() error { return c.LinkSetAlias(link, d.Alias) }, "device %s lacks the alias %q", d.Name, d.Alias); err != nil {
			return err
		}
	}
	if attrs.MTU != d.MTU {
		if err := rec.Repair(func() error { return c.LinkSetMTU(link, d.MTU) }, "device %s has MTU %d, not %d", d.Name, attrs.MTU, d.MTU); err != nil {
			return err
		}
	}
	if err := d.Filters.Sync(c, rec, link); err != nil {
		return err
	}
	if d.IPv6 && (attrs.MTU >= 1280 || !rec.DryRun) { // below that, the link has no IPv6 settings
		if err := rtnl.Sysctl(rec, "ipv6/conf/"+d.Name+"/disable_ipv6", "0"); err != nil {
			return err
		}
	}
	if d.Loose {
		if err := loosen(c, rec, link); err != nil {
			return err
		}
	}
	if attrs.Flags&net.FlagUp == 0 {
		if err := rec.Repair(func() error { return explainPort(c.LinkSetUp(link)) }, "device %s is down", d.Name); err != nil {
			return err
		}
	}
	return d.Kind.syncEndpoints(c, rec, d, link)
}

// loosen sets the loose reverse path filter; our ruleset does the strict check.
// The kernel treats loose as strict on a device with no address, so the device
// gets one that is never chosen as a source.
func loosen(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link) error {
	name, placeholder := link.Attrs().Name, netip.MustParsePrefix("169.254.202.202/32")
	addrs, err := c.Addrs()
	if err != nil {
		return err
	}
	held := false
	for _, a := range addrs {
		held = held || a.Index == link.Attrs().Index && a.Prefix == placeholder
	}
	if !held {
		add := func() error {
			return c.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(placeholder), Scope: unix.RT_SCOPE_HOST})
		}
		if err := rec.Repair(add, "device %s lacks the address %s", name, placeholder); err != nil {
			return err
		}
	}
	return rtnl.Sysctl(rec, "ipv4/conf/"+name+"/rp_filter", "2")
}
