package wgoverlay

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Overlay refuses a packet whose source or destination is outside the pods' subnets.
type Overlay struct {
	primary.WireGuardDevice // if there is one for each family, that of IPv4

	PublicKey [32]byte
	Nodes     []Node // the others, in the order of their subnets
}

// Node is another node of an Overlay.
type Node struct {
	PublicKey [32]byte
	Endpoints []netip.Addr   // its addresses on the underlay
	Subnets   []netip.Prefix // of its pods, sorted, so that the first is of the device's family
}

// Address returns one that the overlay delivers to the node, though maybe not the node's own.
func (n Node) Address() netip.Addr { return n.Subnets[0].Addr() }

// Find returns the node that has addr, on the underlay or among its pods.
func (o *Overlay) Find(addr netip.Addr) (Node, bool) {
	for _, n := range o.Nodes {
		if slices.Contains(n.Endpoints, addr) || prefix.AnyContains(n.Subnets, addr) {
			return n, true
		}
	}
	return Node{}, false
}

// Read returns the overlay of one or more devices, which have the same key.
func Read(conn *rtnl.Conn, devices []primary.WireGuardDevice, cluster []netip.Prefix) (*Overlay, error) {
	overlay, nodes := &Overlay{WireGuardDevice: devices[0]}, map[[32]byte]Node{}
	for _, device := range devices {
		key, peers, err := tunnel.ReadPeers(conn, device.Name)
		if err != nil {
			return nil, err
		}
		overlay.PublicKey = cmp.Or(overlay.PublicKey, key)
		for _, p := range peers {
			n := nodes[p.PublicKey]
			n.PublicKey, n.Endpoints = p.PublicKey, append(n.Endpoints, p.Endpoint.Addr())
			n.Subnets = append(n.Subnets, slices.DeleteFunc(p.Allowed, func(cidr netip.Prefix) bool { return !prefix.AnyCovers(cluster, cidr) })...)
			nodes[p.PublicKey] = n
		}
	}
	for _, n := range nodes {
		slices.SortFunc(n.Subnets, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
		if len(n.Subnets) > 0 && n.Address().Is6() == overlay.Address.Is6() {
			overlay.Nodes = append(overlay.Nodes, n)
		}
	}
	slices.SortFunc(overlay.Nodes, func(a, b Node) int { return a.Address().Compare(b.Address()) })
	return overlay, nil
}
