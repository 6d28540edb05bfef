package probe

import (
	"net/netip"
	"time"
)

// Prohibits reports whether, within wait, a host tells this one by ICMP that some packet is
// prohibited. A host sends about one such error a second, so while other probes are being
// refused too, the answer to one Echo is likely to be left out.
func Prohibits(host netip.Addr, wait time.Duration) bool {
	conn, err := Echo{To: host}.open()
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(wait)) // cannot fail on an open socket
	for message := make([]byte, 128); ; {
		n, sender, err := conn.ReadFromIP(message)
		if err != nil {
			return false
		}
		from, _ := netip.AddrFromSlice(sender.IP)
		if n >= 2 && from.Unmap() == host && errorOutcome(message, host.Is6()) == Prohibited {
			return true
		}
	}
}
