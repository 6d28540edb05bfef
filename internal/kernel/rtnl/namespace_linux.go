package rtnl

import (
	"fmt"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// NamespaceID returns the ID (netnsid) by which c's namespace knows ns, or -1 if it
// has none. Reading a veth gives an ID to the namespace of its peer.
func (c *Conn) NamespaceID(ns netns.NsHandle) (int, error) {
	replies, err := c.query(unix.RTM_GETNSID, 0, nl.NewRtGenMsg(), nl.NewRtAttr(unix.NETNSA_FD, nl.Uint32Attr(uint32(ns))))
	if err != nil {
		return -1, fmt.Errorf("read the ID of a network namespace: %w", err)
	}
	return int(int32(attrs(replies[0][sizeofRtGenMsg:]).number(unix.NETNSA_NSID))), nil
}

// sizeofRtGenMsg includes the padding.
const sizeofRtGenMsg = 4

// PeerNamespace returns the ID of the namespace that holds the other end of a veth.
// It is negative if that is the veth's own namespace, or one that is being destroyed.
func PeerNamespace(veth netlink.Link) int { return int(int32(veth.Attrs().NetNsID)) }
