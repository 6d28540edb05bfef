package veth

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// stack is the network stack of the node or of a pod.
type stack struct{ *rtnl.Conn }

func openStack() (stack, error) {
	conn, err := rtnl.Open()
	return stack{conn}, err
}

// lookup returns the route that a packet to addr would take, or the zero route.
func (s stack) lookup(addr netip.Addr, options netlink.RouteGetOptions) netlink.Route {
	routes, err := s.RouteGetWithOptions(addr.AsSlice(), &options)
	if err != nil || len(routes) == 0 {
		return netlink.Route{}
	}
	return routes[0]
}

// holds reports whether packets to addr are delivered locally. A link-local
// address needs the index of its device.
func (s stack) holds(addr netip.Addr, device int) bool {
	return s.lookup(addr, netlink.RouteGetOptions{OifIndex: device}).Type == unix.RTN_LOCAL
}

// carrier returns the device of the host route (/32 or /128) to addr, or nil.
func (s stack) carrier(addr netip.Addr) netlink.Link {
	route := s.lookup(addr, netlink.RouteGetOptions{FIBMatch: true})
	if route.Type != unix.RTN_UNICAST || !toPrefix(route.Dst).IsSingleIP() {
		return nil
	}
	link, err := s.LinkByIndex(route.LinkIndex)
	if err != nil {
		return nil
	}
	return link
}

func (s stack) addresses(link netlink.Link) ([]netip.Prefix, error) {
	all, err := s.Addrs()
	var addrs []netip.Prefix
	for _, a := range all {
		if a.Index == link.Attrs().Index {
			addrs = append(addrs, a.Prefix)
		}
	}
	return addrs, err
}

// await polls for work that the kernel finishes after a request has returned.
// That takes microseconds, which the runtime's timers would round up.
func await(what string, done func() bool) error {
	const limit = 20 * time.Second
	for start, pause := time.Now(), 20*time.Microsecond; !done(); pause = min(2*pause, 10*time.Millisecond) {
		if time.Since(start) > limit {
			return fmt.Errorf("waited %s for %s", limit, what)
		}
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil) // waking early is harmless
	}
	return nil
}

// setting is a sysctl below /proc/sys/net of the calling thread's namespace.
type setting struct{ key, value string }

func readSetting(key string) string {
	value, _ := rtnl.ReadSysctl(key)
	return value
}

// set skips settings that do not exist, as those of IPv6 may not.
func set(settings ...setting) error {
	for _, s := range settings {
		if err := rtnl.Sysctl(&drift.Reconciler{}, s.key, s.value); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func needsDevice(addr netip.Addr) bool { return addr.Is6() && addr.IsLinkLocalUnicast() }

func isUp(link netlink.Link) bool { return link.Attrs().Flags&net.FlagUp != 0 }

func toAddr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

func toPrefix(n *net.IPNet) netip.Prefix {
	if n == nil {
		return netip.Prefix{}
	}
	ones, _ := n.Mask.Size()
	return netip.PrefixFrom(toAddr(n.IP), ones)
}
