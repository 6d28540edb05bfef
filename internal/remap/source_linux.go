package remap

import (
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// readSpares returns the addresses that no pod will get, for a node that lacks one of its own.
func readSpares() []netip.Addr {
	reservation, _ := primary.ReadReservation()
	return append(reservation.Addresses, primary.FlannelGateways()...)
}

// borrowSources takes a spare address for each family in which the node has none among its pods.
func (c *compiler) borrowSources() {
	for _, spare := range c.facts.Spares {
		if prefix.AnyContains(c.Local, spare) && !prefix.OfFamily(c.Sources, spare.Is6()).IsValid() {
			c.Borrowed = append(c.Borrowed, spare)
			c.Sources = slices.SortedFunc(slices.Values(append(slices.Clone(c.Sources), spare)), netip.Addr.Compare)
		}
	}
}

func (s *State) sourceDevice() tunnel.Device {
	d := tunnel.Device{
		Name: withHash(primary.AddressedDevicePrefix+"-s", s.Network), Alias: alias(s.Network, "(the node's address among its pods)"),
		MTU: 1500, IPv6: prefix.OfFamily(s.Borrowed, true).IsValid(), Kind: tunnel.Holder{},
	}
	for _, addr := range s.Borrowed {
		d.Addrs = append(d.Addrs, prefix.Single(addr))
	}
	return d
}
