package egress

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
)

// ciliumTunnel is the device of Cilium's routes in tunnel mode. Cilium picks the far node
// by the packet's destination, so it cannot carry a packet for the outside.
const ciliumTunnel = primary.CiliumHostDevice

// calicoTunnels carry blocks that Calico hands out with no regard to spec.podCIDRs.
var calicoTunnels = []string{"vxlan.calico", "vxlan-v6.calico", "tunl0"}

// wireGuardOverlays are flannel's and Calico's.
var wireGuardOverlays = []string{"flannel-wg", "flannel-wg-v6", "wireguard.cali", "wg-v6.cali"}

// hopKey is a node and an IP family.
type hopKey struct {
	node string
	v6   bool
}

// findHops returns the next hop to each of the wanted nodes that has one.
func (p Plan) findHops(finder *primary.Finder, wanted func(node string) bool) (map[hopKey]primary.Hop, error) {
	byCIDR, err := finder.ByPodCIDR()
	if err != nil {
		return nil, err
	}
	owners := map[netip.Addr]string{}
	for _, host := range p.Hosts {
		for _, addr := range host.Addrs {
			owners[addr] = host.Name
		}
	}
	hops := map[hopKey]primary.Hop{}
	for _, cidr := range slices.SortedFunc(maps.Keys(byCIDR), netip.Prefix.Compare) {
		h := byCIDR[cidr]
		if node, direct := owners[h.Via]; direct && wanted(node) && h.Dev != ciliumTunnel {
			hops[hopKey{node, cidr.Addr().Is6()}] = h
		}
	}
	// Where the primary CNI has its own IPAM, one node's block can equal another's spec.podCIDRs.
	for node, cidrs := range p.Nodes {
		for _, cidr := range cidrs {
			h, routed := byCIDR[cidr]
			if routed && wanted(node) && owners[h.Via] == "" && h.Dev != ciliumTunnel && !slices.Contains(calicoTunnels, h.Dev) {
				hops[hopKey{node, cidr.Addr().Is6()}] = h
			}
		}
	}
	for _, host := range p.Hosts {
		for _, cluster := range p.Cluster {
			key := hopKey{host.Name, cluster.Addr().Is6()}
			for _, addr := range host.Addrs {
				if _, done := hops[key]; done || !wanted(host.Name) {
					break
				}
				h, found, err := finder.To(addr, key.v6)
				if err != nil {
					return nil, err
				}
				if found && h.Dev != ciliumTunnel {
					hops[key] = h
				}
			}
		}
	}
	return hops, nil
}

// encryption names what encrypts pods' traffic between nodes, or is empty. Each of these
// takes only packets between the cluster's own addresses.
func encryption(conn *rtnl.Conn, finder *primary.Finder, cilium primary.Cilium, cluster []netip.Prefix) (string, error) {
	if cilium.Encrypts {
		return "Cilium", nil
	}
	if finder.AwaitsWireGuard() {
		return "flannel", nil
	}
	for _, name := range wireGuardOverlays {
		if link, err := conn.Link(name); link != nil || err != nil {
			return "the WireGuard device " + name, err
		}
	}
	ipsec, err := primary.UsesIPsec(cluster)
	if ipsec {
		return "IPsec", nil
	}
	return "", err
}
