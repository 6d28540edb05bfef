package rtnl

import (
	"fmt"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
)

// DeleteLink deletes a link, unless it is nil or has gone meanwhile.
func (c *Conn) DeleteLink(link netlink.Link) error {
	if link == nil {
		return nil
	}
	c.Forget(link)
	if err := ignore(c.LinkDel(link), unix.ENODEV); err != nil {
		return fmt.Errorf("delete %s: %w", link.Attrs().Name, err)
	}
	return nil
}

// DeleteLinks is DeleteLink for any number of links. Each request to delete waits
// tens of milliseconds for the kernel, so it puts the links in a device group and
// deletes the group with one.
func (c *Conn) DeleteLinks(links ...netlink.Link) error {
	doomed := map[int]netlink.Link{}
	for _, link := range links {
		if link != nil {
			doomed[link.Attrs().Index] = link
		}
	}
	if len(doomed) < 2 {
		for _, link := range doomed {
			return c.DeleteLink(link)
		}
		return nil
	}
	group, err := c.freeGroup(doomed)
	if err != nil {
		return err
	}
	for _, link := range doomed {
		c.Forget(link)
		if err := ignore(c.LinkSetGroup(link, int(group)), unix.ENODEV); err != nil {
			return fmt.Errorf("delete %s: put it in the device group %d: %w", link.Attrs().Name, group, err)
		}
	}
	_, err = c.query(unix.RTM_DELLINK, unix.NLM_F_ACK, nl.NewIfInfomsg(unix.AF_UNSPEC), nl.NewRtAttr(unix.IFLA_GROUP, nl.Uint32Attr(group)))
	if ignore(err, unix.ENODEV) != nil { // ENODEV: all had gone
		return fmt.Errorf("delete the %d devices in group %d: %w", len(doomed), group, err)
	}
	return nil
}

// freeGroup returns a device group that has no device outside doomed. The usual group
// may have one, if a process was killed before it deleted the group.
func (c *Conn) freeGroup(doomed map[int]netlink.Link) (uint32, error) {
	links, err := c.Links()
	taken := map[uint32]bool{}
	for _, link := range links {
		if doomed[link.Attrs().Index] == nil {
			taken[link.Attrs().Group] = true
		}
	}
	group := uint32(kernel.DoomedDeviceGroup)
	for taken[group] {
		group++
	}
	return group, err
}
