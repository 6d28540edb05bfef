package cluster

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Links returns the peers that the agents have put in force and that some node
// holds. Gateways are given by their InternalIPs.
func (c *Cluster) Links() (links []peer.Peer, err error) {
	resolver, err := c.Resolver()
	if err != nil {
		return nil, err
	}
	resolver.Nodes = func() map[netip.Addr]string { return nil }
	for _, r := range resolver.Resolve(c.Peers) {
		if e := r.Entry; e != nil && (e.Accepted.GatewaySelector == nil || len(e.Gateways) > 0) {
			link, err := e.Link(resolver.Local)
			if err != nil {
				return nil, err
			}
			links = append(links, link.Peer)
		}
	}
	return links, nil
}

// Resolver returns what the agents validate Peers against, as far as the API tells it.
func (c *Cluster) Resolver() (peering.Cluster, error) {
	local, err := c.localCIDRs()
	if err != nil {
		return peering.Cluster{}, err
	}
	addresses := map[netip.Addr]string{}
	for _, n := range c.Nodes {
		for _, addr := range slices.Concat(n.InternalIPs, n.ExternalIPs) {
			addresses[addr] = n.Name
		}
	}
	resolver := peering.Cluster{
		Local: local, KeyDir: "/", Egress: c.runsEgress(), Nodes: func() map[netip.Addr]string { return addresses },
		Gateways: func(selector labels.Selector) (gateways []peering.Gateway) {
			for _, n := range c.matching(selector) {
				gateways = append(gateways, peering.Gateway{Name: n.Name, Addrs: n.InternalIPs})
			}
			return gateways
		},
	}
	if given := c.where(func(n *Node) bool { return n.Report != nil && len(n.Report.AutoRanges) > 0 }); len(given) > 0 {
		resolver.AutoRanges, err = peer.ParseLocal(given[0].Report.AutoRanges)
	}
	return resolver, err
}
