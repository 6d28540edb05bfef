// Package mesh routes pod traffic between the nodes of one cluster: directly to
// a node on a shared subnet, and over VXLAN to any other.
//
// A node's end of the overlay is derived from its name, address and pod CIDRs, so nodes
// publish nothing to each other. Package primary finds the next hops on this overlay as
// it does on flannel's.
package mesh

import (
	"crypto/sha256"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Device is the name of the overlay's device.
const Device = "cwnodes"

// Mode says when the overlay is used.
type Mode string

// The modes. With Never, a node on another subnet is left to the network's routers.
const (
	Auto   Mode = "auto"
	Always Mode = "always"
	Never  Mode = "never"
)

// Config is the same on every node.
type Config struct {
	Cluster []netip.Prefix // no route is made for a pod CIDR outside these
	Mode    Mode
	Port    uint16
	VNI     uint32
	MTU     int // of pods; 0 means derived
}

// Node is a node of the cluster.
type Node struct {
	Name     string
	Addrs    []netip.Addr // at most one of each family, IPv4 first
	PodCIDRs []netip.Prefix
}

// Equal reports whether n and o need the same routes.
func (n Node) Equal(o Node) bool {
	return n.Name == o.Name && slices.Equal(n.Addrs, o.Addrs) && slices.Equal(n.PodCIDRs, o.PodCIDRs)
}

// Sources returns the first address of each pod CIDR, which the node holds as its pods'
// gateway.
func (n Node) Sources() []netip.Addr {
	var sources []netip.Addr
	for _, cidr := range n.PodCIDRs {
		sources = append(sources, cidr.Addr().Next())
	}
	slices.SortFunc(sources, netip.Addr.Compare)
	return sources
}

func (n Node) mac() [6]byte {
	sum := sha256.Sum256([]byte(n.Name))
	sum[0] = sum[0]&^1 | 2 // unicast, locally administered
	return [6]byte(sum[:6])
}

// Route is how one pod CIDR of another node is reached.
type Route struct {
	CIDR netip.Prefix
	Dev  string
	Via  netip.Addr
	Host netip.Addr // the node's own address that the packets go to
}

// subnet is a subnet that one of this node's devices is on.
type subnet struct {
	netip.Prefix
	dev string
}

// planner holds what decides the routes: the config, and this node's addresses and
// subnets.
type planner struct {
	Config
	self    Node
	subnets []subnet
}

// planRoutes returns the routes to n's pods. It skips a CIDR that is outside the
// cluster's or overlaps this node's, since that route would take traffic that is not
// n's.
func (p planner) planRoutes(n Node) []Route {
	var planned []Route
	for _, cidr := range n.PodCIDRs {
		if !prefix.AnyCovers(p.Cluster, cidr) || slices.ContainsFunc(p.self.PodCIDRs, cidr.Overlaps) {
			continue
		}
		direct, host := prefix.OfFamily(n.Addrs, cidr.Addr().Is6()), prefix.OfFamily(n.Addrs, p.self.Addrs[0].Is6())
		shared := slices.IndexFunc(p.subnets, func(sub subnet) bool { return sub.Contains(direct) })
		switch {
		case slices.Contains(p.self.Addrs, direct) || slices.Contains(p.self.Addrs, host): // a stale Node object for this machine
		case shared >= 0 && p.Mode != Always:
			planned = append(planned, Route{cidr, p.subnets[shared].dev, direct, direct})
		case host.IsValid() && p.Mode != Never:
			planned = append(planned, Route{cidr, Device, nextHop(n, cidr), host})
		}
	}
	return planned
}

// nextHop is an address that nobody holds; a permanent neighbour resolves it.
func nextHop(n Node, cidr netip.Prefix) netip.Addr {
	if cidr.Addr().Is4() {
		return cidr.Addr()
	}
	addr, mac := [16]byte{0xfe, 0x80}, n.mac()
	copy(addr[10:], mac[:])
	return netip.AddrFrom16(addr)
}
