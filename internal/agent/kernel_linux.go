package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// settle lets a burst of changes end before the kernel is compared with the plan.
const settle = 100 * time.Millisecond

// resyncPeriod is the time between two comparisons that nothing has prompted. They find
// what the kernel does not announce, such as a sysctl or a legacy iptables rule,
// and are spaced out as the cluster grows and they cost more.
func (a *agent) resyncPeriod() time.Duration {
	size := a.nodes.size()
	if s := a.applied.Load(); s != nil {
		size += 20 * len(s.entries)
	}
	return time.Duration(1+size/500) * time.Second
}

// watchKernel prompts a comparison whenever something of ours may have gone.
func (a *agent) watchKernel(ctx context.Context) error {
	routing := uint32(unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE |
		unix.RTMGRP_IPV4_RULE | 1<<(unix.RTNLGRP_IPV6_RULE-1))
	return errors.Join(
		a.subscribe(ctx, unix.NETLINK_ROUTE, routing, a.routingConcerns),
		a.subscribe(ctx, unix.NETLINK_NETFILTER, 1<<(unix.NFNLGRP_NFTABLES-1), rulesetConcerns))
}

func (a *agent) subscribe(ctx context.Context, protocol int, groups uint32, concerns func(syscall.NetlinkMessage) bool) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return fmt.Errorf("open netlink: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "netlink")
	context.AfterFunc(ctx, func() { socket.Close() })
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return fmt.Errorf("listen to the kernel's changes, which needs a privileged container: %w", err)
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 4<<20) // an overflow only costs a comparison
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			n, err := socket.Read(buffer)
			if err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
			messages, unreadable := syscall.ParseNetlinkMessage(buffer[:n])
			if err != nil || unreadable != nil || slices.ContainsFunc(messages, concerns) {
				a.nodeKernelChanged.raise()
				a.peersKernelChanged.raise()
				a.egressWake.raise()
			}
		}
	}()
	return nil
}

// routingConcerns ignores the devices of pods, and the routes that the
// agent itself deletes when a node leaves.
func (a *agent) routingConcerns(m syscall.NetlinkMessage) bool {
	switch m.Header.Type {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		name := string(attribute(m, unix.IFLA_IFNAME))
		return !slices.ContainsFunc([]string{"cwv", "veth", "cali", "lxc"}, func(pod string) bool { return strings.HasPrefix(name, pod) })
	case unix.RTM_NEWADDR, unix.RTM_DELADDR:
		return len(m.Data) >= unix.SizeofIfAddrmsg && m.Data[3] == unix.RT_SCOPE_UNIVERSE
	case unix.RTM_DELROUTE:
		dst, _ := netip.AddrFromSlice(attribute(m, unix.RTA_DST))
		toNode := slices.ContainsFunc(a.ClusterCIDRs, func(cidr netip.Prefix) bool { return cidr.Contains(dst) })
		return len(m.Data) >= unix.SizeofRtMsg && m.Data[5] == rtnl.Protocol && (!toNode || a.mesh.Routes(dst))
	}
	return m.Header.Type == unix.RTM_DELRULE
}

func attribute(m syscall.NetlinkMessage, kind uint16) []byte {
	attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
	for _, a := range attributes {
		if a.Attr.Type == kind {
			return a.Value
		}
	}
	return nil
}

// rulesetConcerns looks for our name, which each of our tables and chains has.
func rulesetConcerns(m syscall.NetlinkMessage) bool {
	switch m.Header.Type & 0xff {
	case unix.NFT_MSG_DELTABLE, unix.NFT_MSG_DELCHAIN, unix.NFT_MSG_DELRULE, unix.NFT_MSG_DELSETELEM:
		return bytes.Contains(bytes.ToLower(m.Data), []byte("causeway"))
	}
	return false
}
