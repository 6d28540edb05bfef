package tunnel

import (
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// SourceCheck is how the IPv4 reverse path filter treats what arrives on a device.
type SourceCheck int

// The last two are for a device on which packets arrive although the route to their source
// leads elsewhere.
const (
	NodeDefault SourceCheck = iota
	Loose                   // holds whatever the node's own setting is, but gives the device an address
	Unchecked               // needs no address, but holds only while conf/all/rp_filter is 0
)

// Placeholder is the address of a Loose device. The kernel treats the loose reverse
// path filter as strict on a device with no address, so the device gets one that is
// never chosen as a source. Our ruleset does the strict check.
var Placeholder = netip.MustParsePrefix("169.254.202.202/32")

// syncIP keeps the device's sysctls and addresses.
func (d Device) syncIP(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link) error {
	needed, err := d.neededSettings(c, link)
	if err != nil {
		return err
	}
	if err := c.SyncSettings(rec, link, needed...); err != nil {
		return err
	}
	if !rec.DryRun && !d.Shared {
		if err := d.resetOtherSettings(c, link); err != nil {
			return err
		}
	}
	want := rtnl.Wanted(d.Addrs...)
	if d.SourceCheck == Loose {
		want = append(want, rtnl.WantedAddr{Prefix: Placeholder, HostScope: true})
	}
	return c.SyncAddrs(rec, link, want, func(a rtnl.Addr) bool { return a.Global || a.Prefix == Placeholder || a.Addr().Is6() && !d.Shared })
}

// neededSettings returns the sysctls without which traffic stops.
func (d Device) neededSettings(c *rtnl.Conn, link netlink.Link) ([]rtnl.Value, error) {
	var needed []rtnl.Value
	switch d.SourceCheck {
	case Loose:
		needed = append(needed, rtnl.RPFilter.To(2))
	case Unchecked:
		needed = append(needed, rtnl.RPFilter.To(0))
	case NodeDefault:
	}
	if !d.Shared { // Cilium takes over any device that has an address, even a link-local one
		const none = 1
		needed = append(needed, rtnl.AddrGenMode.To(none))
	}

	// IPv4 forwards only what arrives on a device that has forwarding on. A node
	// whose pods have only IPv6 has it off everywhere, and that is no fault.
	forwards, _, err := c.Setting(link, rtnl.Forwarding)
	if err == nil && forwards == 0 {
		forwards, err = c.NodeSetting("all", rtnl.Forwarding)
		needed = append(needed, rtnl.Forwarding.To(forwards))
	}
	if err != nil || !d.IPv6 {
		return needed, err
	}

	// A link has IPv6 settings only while its MTU is at least 1280. On a dry run, an
	// MTU that is too low has been reported and is still there.
	_, hasIPv6, err := c.Setting(link, rtnl.DisableIPv6)
	if err == nil && !hasIPv6 && link.Attrs().MTU == d.MTU {
		return nil, fmt.Errorf("device %s cannot carry IPv6: its MTU of %d is below 1280, or the kernel was started with ipv6.disable=1", d, d.MTU)
	}
	return append(needed, rtnl.DisableIPv6.To(0), rtnl.IPv6MTU.To(link.Attrs().MTU)), err
}

// resetOtherSettings gives the node's defaults back to the sysctls that an earlier
// plan may have needed and this one does not. A check ignores them: no value stops
// our traffic, and systemd-sysctl gives every new device its own rp_filter.
func (d Device) resetOtherSettings(c *rtnl.Conn, link netlink.Link) error {
	var settings []rtnl.Setting
	if d.SourceCheck == NodeDefault {
		settings = append(settings, rtnl.RPFilter)
	}
	if !d.IPv6 {
		settings = append(settings, rtnl.DisableIPv6)
	}
	var defaults []rtnl.Value
	for _, s := range settings {
		_, exists, err := c.Setting(link, s)
		if err != nil {
			return err
		}
		if !exists {
			continue
		}
		value, err := c.NodeSetting("default", s)
		if err != nil {
			return err
		}
		defaults = append(defaults, s.To(value))
	}
	return c.SyncSettings(&drift.Reconciler{}, link, defaults...)
}
