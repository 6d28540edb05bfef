package veth

import (
	"fmt"
	"net/netip"
	"strings"
)

// A host end's alias records what ADD gave the pod:
//
//	causeway-veth mtu 1500, 10.1.0.2/24 via 10.1.0.1, fd00:1::2/64 via fd00:1::1
//
// It lasts exactly as long as the link, whatever happens to routes, leases and
// runtime files, and the pod cannot change it. Later versions must read this format.
const (
	aliasHead    = "causeway-veth mtu %d"
	aliasAddress = "%s via %s"
	maxAlias     = 255 // IFALIASZ, less the terminator
)

// formatAlias returns "" if the pod has more addresses than an alias can hold.
func formatAlias(mtu int, addresses []address) string {
	parts := []string{fmt.Sprintf(aliasHead, mtu)}
	for _, own := range addresses {
		parts = append(parts, fmt.Sprintf(aliasAddress, own.withLength(), own.Gateway))
	}
	alias := strings.Join(parts, ", ")
	if len(alias) > maxAlias {
		return ""
	}
	return alias
}

// parseAlias returns no addresses for an alias that is not ours.
func parseAlias(alias string) (mtu int, addresses []address) {
	parts := strings.Split(alias, ", ")
	if _, err := fmt.Sscanf(parts[0], aliasHead, &mtu); err != nil {
		return 0, nil
	}
	for _, part := range parts[1:] {
		addrText, gatewayText, _ := strings.Cut(part, " via ")
		addr, err := netip.ParsePrefix(addrText)
		if err != nil {
			return 0, nil
		}
		gateway, err := netip.ParseAddr(gatewayText)
		if err != nil || gateway.Is6() != addr.Addr().Is6() {
			return 0, nil
		}
		addresses = append(addresses, address{addr.Addr(), newSegment(addr, gateway)})
	}
	return mtu, addresses
}
