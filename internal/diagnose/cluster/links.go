package cluster

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Links returns the peers that the agents have put in force and that some node
// holds. Gateways are given by their InternalIPs.
func (c *Cluster) Links() (links []peer.Peer, err error) {
	local, err := c.localCIDRs()
	if err != nil {
		return nil, err
	}
	resolver := peering.Cluster{
		Local: local, KeyDir: "/", Egress: c.runsEgress(), Nodes: func() map[netip.Addr]string { return nil },
		Gateways: func(selector labels.Selector) (gateways []peering.Gateway) {
			for _, n := range c.matching(selector) {
				gateways = append(gateways, peering.Gateway{Name: n.Name, Addrs: n.InternalIPs})
			}
			return gateways
		},
	}
	for _, r := range resolver.Resolve(c.Peers) {
		if e := r.Entry; e != nil && (e.Accepted.GatewaySelector == nil || len(e.Gateways) > 0) {
			link, err := e.Link(local)
			if err != nil {
				return nil, err
			}
			links = append(links, link.Peer)
		}
	}
	return links, nil
}
