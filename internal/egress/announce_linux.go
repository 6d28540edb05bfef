package egress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Announce tells the neighbours that this node has the addresses, which are
// sorted, by gratuitous ARP or an unsolicited neighbour advertisement.
func Announce(addrs []netip.Addr) error {
	conn, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	all, err := conn.Addrs()
	if err != nil {
		return err
	}
	// One socket for all: closing a packet socket takes the kernel milliseconds.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open a packet socket: %w", err)
	}
	defer unix.Close(fd)
	for _, a := range all {
		if _, listed := slices.BinarySearchFunc(addrs, a.Addr(), netip.Addr.Compare); !listed {
			continue
		}
		if link, _ := conn.LinkAt(a.Index); link != nil && len(link.Attrs().HardwareAddr) == 6 {
			err = errors.Join(err, announce(fd, link, a.Addr()))
		}
	}
	return err
}

func announce(fd int, link netlink.Link, addr netip.Addr) error {
	mac := link.Attrs().HardwareAddr
	etherType, to, packet := uint16(unix.ETH_P_ARP), [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, gratuitousARP(mac, addr)
	if addr.Is6() {
		etherType, to, packet = unix.ETH_P_IPV6, [8]byte{0x33, 0x33, 0, 0, 0, 1}, advertisement(mac, addr)
	}
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, etherType))
	if err := unix.Sendto(fd, packet, 0, &unix.SockaddrLinklayer{Protocol: protocol, Ifindex: link.Attrs().Index, Halen: 6, Addr: to}); err != nil {
		return fmt.Errorf("announce %s on %s: %w", addr, link.Attrs().Name, err)
	}
	return nil
}

// gratuitousARP is a request for the sender's own address (RFC 5227).
func gratuitousARP(mac net.HardwareAddr, addr netip.Addr) []byte {
	header := []byte{0, 1, 0x08, 0x00, 6, 4, 0, 1} // Ethernet, IPv4, their lengths, request
	return slices.Concat(header, mac, addr.AsSlice(), make([]byte, 6), addr.AsSlice())
}

// advertisement is an IPv6 packet to all nodes that overrides their entry (RFC 4861).
func advertisement(mac net.HardwareAddr, addr netip.Addr) []byte {
	const router, override = 0x80, 0x20
	message := slices.Concat([]byte{136, 0, 0, 0, router | override, 0, 0, 0}, addr.AsSlice(), []byte{2, 1}, mac)
	addrs := append(addr.AsSlice(), netip.IPv6LinkLocalAllNodes().AsSlice()...)
	sum := uint32(len(message) + unix.IPPROTO_ICMPV6)
	for word := range slices.Chunk(slices.Concat(addrs, message), 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	sum = sum>>16 + sum&0xffff
	binary.BigEndian.PutUint16(message[2:], ^uint16(sum+sum>>16))
	return slices.Concat([]byte{0x60, 0, 0, 0, 0, byte(len(message)), unix.IPPROTO_ICMPV6, 255}, addrs, message)
}
