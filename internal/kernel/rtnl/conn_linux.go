// Package rtnl reads a namespace's links, addresses, routes, rules and
// neighbours in netip types, and keeps a set of each equal to a plan.
//
// Changes go through vishvananda/netlink. Reading does not, because that library
// fetches everything and filters afterwards, which would make each ADD slower
// with every pod on the node.
package rtnl

import (
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Conn is a connection to one network namespace. It remembers the links, addresses
// and settings that it has seen, so it should not outlive one pass over a plan.
type Conn struct {
	*netlink.Handle
	*socket
	companions []io.Closer

	byName       map[string]netlink.Link
	nodeSettings map[string]int

	// These are by link index.
	byIndex    map[int]netlink.Link
	attributes map[int]attrs       // of the link's message
	addrs      map[int][]Addr      // nil until Addrs is called
	staleAddrs map[int]bool        // the link has changed since then
	ahead      map[int][]Neighbour // see ReadVXLANs
}

// Open connects to the calling thread's namespace.
func Open() (*Conn, error) { return open(netns.None()) }

// OpenAt connects to the namespace ns, which the caller may then close.
func OpenAt(ns netns.NsHandle) (*Conn, error) {
	if !ns.IsOpen() { // which netlink would take for the current namespace
		return nil, errors.New("open netlink: the network namespace has been closed")
	}
	return open(ns)
}

func open(ns netns.NsHandle) (*Conn, error) {
	handle, err := netlink.NewHandleAt(ns, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	raw, err := nl.GetNetlinkSocketAt(ns, netns.None(), unix.NETLINK_ROUTE)
	if err != nil {
		handle.Close()
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	c := &Conn{
		Handle: handle, socket: &socket{raw, make([]byte, 64<<10)},
		byName: map[string]netlink.Link{}, nodeSettings: map[string]int{},
		byIndex: map[int]netlink.Link{}, attributes: map[int]attrs{}, staleAddrs: map[int]bool{},
	}
	// With this option the kernel applies a list request's filters.
	if err := unix.SetsockoptInt(raw.GetFd(), unix.SOL_NETLINK, unix.NETLINK_GET_STRICT_CHK, 1); err != nil {
		c.Close()
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	return c, nil
}

// Close releases the sockets.
func (c *Conn) Close() {
	c.Handle.Close()
	c.socket.Close()
	for _, companion := range c.companions {
		companion.Close()
	}
}

// Companion returns c's client of type T for another kernel API, such as WireGuard's. It
// calls open the first time, and closes the client with c.
func Companion[T io.Closer](c *Conn, open func() (T, error)) (T, error) {
	for _, companion := range c.companions {
		if client, ok := companion.(T); ok {
			return client, nil
		}
	}
	client, err := open()
	if err == nil {
		c.companions = append(c.companions, client)
	}
	return client, err
}

// attrs are the attributes that follow a message's fixed header.
type attrs []byte

// get returns the value of an attribute, or nil.
func (a attrs) get(kind uint16) attrs {
	for len(a) >= unix.SizeofRtAttr {
		size := int(nl.NativeEndian().Uint16(a))
		if size < unix.SizeofRtAttr || size > len(a) {
			break
		}
		if nl.NativeEndian().Uint16(a[2:])&nl.NLA_TYPE_MASK == kind {
			return a[unix.SizeofRtAttr:size]
		}
		a = a[min(len(a), (size+3)&^3):]
	}
	return nil
}

func (a attrs) number(kind uint16) int {
	if v := a.get(kind); len(v) == 4 {
		return int(nl.NativeEndian().Uint32(v))
	}
	return 0
}

func (a attrs) addr(kind uint16) netip.Addr {
	addr, _ := netip.AddrFromSlice(a.get(kind))
	return addr
}

// prefix reads an address that the kernel leaves out when its length is 0.
func (a attrs) prefix(kind uint16, family, bits uint8) netip.Prefix {
	switch {
	case bits > 0:
		return netip.PrefixFrom(a.addr(kind), int(bits))
	case family == unix.AF_INET6:
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

func isIP(family uint8) bool { return family == unix.AF_INET || family == unix.AF_INET6 }

func familyOf(a netip.Addr) int {
	if a.Is6() {
		return unix.AF_INET6
	}
	return unix.AF_INET
}
