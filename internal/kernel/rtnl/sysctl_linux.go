package rtnl

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
)

// Settings are named below this, and are those of the calling thread's namespace.
const sysctls = "/proc/sys/net/"

// ReadSysctl returns a setting, which must be a number.
func ReadSysctl(key string) (string, error) {
	var value [24]byte
	fd, err := unix.Open(sysctls+key, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: sysctls + key, Err: err}
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, value[:])
	if err != nil {
		return "", &os.PathError{Op: "read", Path: sysctls + key, Err: err}
	}
	return strings.TrimSpace(string(value[:n])), nil
}

// Sysctl keeps a setting at value. It reads first, since many writes take the
// kernel's routing lock even to change nothing.
func Sysctl(rec *drift.Reconciler, key, value string) error {
	have, err := ReadSysctl(key)
	if err != nil || have == value {
		return err
	}
	return rec.Repair(func() error { return os.WriteFile(sysctls+key, []byte(value), 0) }, "%s%s is %s, not %s", sysctls, key, have, value)
}

// A lookup below /proc/sys/net/ipv4 grows slower with every namespace that has made
// one, a pod's included. So what each ADD needs there goes by netlink.

// Forward keeps forwarding on for IPv6 or IPv4.
func (c *Conn) Forward(rec *drift.Reconciler, v6 bool) error {
	const device, forwarding, all = 1, 2, math.MaxUint32 // in linux/netconf.h
	family, key := uint8(unix.AF_INET), "ipv4/ip_forward"
	if v6 {
		family, key = unix.AF_INET6, "ipv6/conf/all/forwarding"
	}
	replies, _ := c.query(unix.RTM_GETNETCONF, 0, &nl.RtGenMsg{RtGenmsg: unix.RtGenmsg{Family: family}}, nl.NewRtAttr(device, nl.Uint32Attr(all)))
	if len(replies) == 1 && attrs(replies[0][4:]).number(forwarding) != 0 {
		return nil
	}
	return Sysctl(rec, key, "1")
}

// IPv4Setting names a setting below ipv4/conf/DEVICE by its number in linux/ip.h.
type IPv4Setting int

// The settings in use.
const (
	Forwarding IPv4Setting = 1
	RPFilter   IPv4Setting = 8
	ARPIgnore  IPv4Setting = 19
)

// SetIPv4 changes settings of a link.
func (c *Conn) SetIPv4(link netlink.Link, settings map[IPv4Setting]uint32) error {
	msg, spec := nl.NewIfInfomsg(unix.AF_UNSPEC), nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	msg.Index = int32(link.Attrs().Index)
	conf := spec.AddRtAttr(unix.AF_INET, nil).AddRtAttr(unix.IFLA_INET_CONF, nil)
	for setting, value := range settings {
		conf.AddRtAttr(int(setting), nl.Uint32Attr(value))
	}
	if _, err := c.query(unix.RTM_SETLINK, unix.NLM_F_ACK, msg, spec); err != nil {
		return fmt.Errorf("change the IPv4 settings of %s: %w", link.Attrs().Name, err)
	}
	return nil
}
