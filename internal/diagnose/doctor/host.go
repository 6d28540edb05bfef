package doctor

import (
	"net"
	"net/netip"
	"time"

	"go4.org/netipx"
)

// host is what checks need to know about the machine.
type host struct {
	addresses []address
	err       error // from listing the addresses
	booted    time.Time
}

type address struct {
	device string
	netip.Addr
}

func readHost() host {
	h := host{booted: time.Now().Add(-uptime())}
	devices, err := net.Interfaces()
	h.err = err
	for _, device := range devices {
		addrs, _ := device.Addrs() // a pod's device may have been deleted since the listing
		for _, a := range addrs {
			if subnet, ok := a.(*net.IPNet); ok {
				if addr, ok := netipx.FromStdIP(subnet.IP); ok && addr.IsGlobalUnicast() {
					h.addresses = append(h.addresses, address{device.Name, addr})
				}
			}
		}
	}
	return h
}
