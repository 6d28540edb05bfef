package remap

import "net/netip"

// Subnets returns those of the node's own addresses.
func (s *State) Subnets() (subnets []netip.Prefix) {
	for _, a := range s.addrs {
		subnets = append(subnets, a.Masked())
	}
	return subnets
}
