package tunnel

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Port returns the UDP port of a tunnel's device, or 0 if it has none.
func Port(link netlink.Link) uint16 {
	if vxlan, ok := link.(*netlink.Vxlan); ok {
		return uint16(vxlan.Port)
	}
	if device, err := readWireGuard(link.Attrs().Name); err == nil {
		return uint16(device.ListenPort)
	}
	return 0
}

// PortTaken reports whether a socket has the port on "udp4", "udp6" or, with "udp", either.
func PortTaken(network string, port uint16) bool {
	conn, err := net.ListenUDP(network, &net.UDPAddr{Port: int(port)})
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, unix.EADDRINUSE)
}

func explainPort(err error, port uint16) error {
	if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("%w: another program has the tunnel's UDP port %d, so choose another on both sides", err, port)
	}
	return err
}
