package firewall

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
)

// ourDevices begins the name of each peer's device.
const ourDevices = "cwp"

// PortHolder names the other program's device or process that keeps a tunnel of ours
// from listening on a UDP port, or returns "". VXLAN devices share a port if they
// receive alike.
func PortHolder(port uint16, forVXLAN bool) string {
	sockets := socketsOn(port)
	if len(sockets) == 0 {
		return ""
	}
	links, _ := netlink.LinkList() // without it the holder has no name
	shared := false
	for _, link := range links {
		name := link.Attrs().Name
		vxlan, isVXLAN := link.(*netlink.Vxlan)
		switch {
		case listensOn(link) != port:
		case strings.HasPrefix(name, ourDevices), forVXLAN && isVXLAN && !vxlan.FlowBased && !vxlan.GBP:
			shared = true
		default:
			return fmt.Sprintf("the %s device %s", link.Type(), name)
		}
	}
	if shared {
		return ""
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); slices.Contains(sockets, target) {
			process := filepath.Dir(filepath.Dir(path))
			name, _ := os.ReadFile(process + "/comm")
			return fmt.Sprintf("the process %s (PID %s)", strings.TrimSpace(string(name)), filepath.Base(process))
		}
	}
	return "another program's socket"
}

// CalicoDevice names Calico's VXLAN device if it has the port, or returns "". Calico
// drops that port's packets from every host outside its cluster.
func CalicoDevice(port uint16) string {
	for _, name := range []string{"vxlan.calico", "vxlan-v6.calico"} {
		if link, err := netlink.LinkByName(name); err == nil && listensOn(link) == port {
			return name
		}
	}
	return ""
}

func listensOn(link netlink.Link) uint16 {
	switch link.Type() {
	case "geneve":
		return link.(*netlink.Geneve).Dport
	case "vxlan", "wireguard", "tuntap":
		return tunnel.Port(link)
	}
	return 0
}

// socketsOn returns the UDP sockets on a port, as the links in /proc/PID/fd name them.
// Binding the port to find out could make a concurrent apply fail.
func socketsOn(port uint16) (sockets []string) {
	const localColumn, inodeColumn = 1, 9
	for _, name := range []string{"udp", "udp6"} {
		table, _ := os.ReadFile("/proc/thread-self/net/" + name) // udp6 is missing without IPv6
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > inodeColumn && strings.HasSuffix(f[localColumn], fmt.Sprintf(":%04X", port)) {
				sockets = append(sockets, "socket:["+f[inodeColumn]+"]")
			}
		}
	}
	return sockets
}
