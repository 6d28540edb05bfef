package rtnl

import (
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// ChangeNeighbours replaces the entries old of a link by want. Unlike
// SyncNeighbours it lists nothing, so its cost is that of the change.
func (c *Conn) ChangeNeighbours(link netlink.Link, old, want []Neighbour) error {
	for _, n := range without(old, want) {
		if err := ignore(c.NeighDel(n.encode(link)), unix.ENOENT); err != nil {
			return fmt.Errorf("delete %s: %w", n, err)
		}
	}
	for _, n := range without(want, old) {
		if err := c.NeighSet(n.encode(link)); err != nil {
			return fmt.Errorf("add %s: %w", n, err)
		}
	}
	return nil
}
