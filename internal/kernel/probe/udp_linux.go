package probe

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// PortRejected reports whether a datagram to the UDP port is refused, by ICMP or
// by this host's own firewall. An open port and a dropped packet are both silent.
func PortRejected(to netip.AddrPort, datagram []byte, wait time.Duration) bool {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return true
	}
	defer conn.Close()
	if _, err = conn.Write(datagram); err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(wait)) // cannot fail on an open socket
		_, err = conn.Read(make([]byte, 1))
	}
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}

// HandshakesArrive reports whether, within wait, a WireGuard handshake message
// gets through this host's firewall to port, or to any port from source.
func HandshakesArrive(port uint16, source netip.AddrPort, wait time.Duration) bool {
	var wg sync.WaitGroup
	var seen [2]bool
	for i, network := range []string{"ip4:udp", "ip6:udp"} {
		conn, err := net.ListenIP(network, nil) // gets a copy of each datagram
		if err != nil {
			continue
		}
		defer conn.Close()
		_ = conn.SetReadDeadline(time.Now().Add(wait)) // cannot fail on an open socket
		wg.Go(func() {
			for m := make([]byte, 256); !seen[i]; {
				n, sender, err := conn.ReadFromIP(m)
				if err != nil {
					return
				}
				from, _ := netip.AddrFromSlice(sender.IP)
				initiation, response := n == 8+148 && m[8] == 1, n == 8+92 && m[8] == 2
				ours := binary.BigEndian.Uint16(m[2:]) == port || netip.AddrPortFrom(from.Unmap(), binary.BigEndian.Uint16(m)) == source
				seen[i] = ours && (initiation || response)
			}
		})
	}
	wg.Wait()
	return seen[0] || seen[1]
}
