package hns

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/hnsapi"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// remote is a peer's mapped CIDR. HNS cannot translate prefixes, so pods send to
// it, from their own addresses, through a Linux gateway.
type remote struct {
	Peer     string       `json:"peer"`
	Mapped   netip.Prefix `json:"mapped"`
	Gateways []netip.Addr `json:"gateways"`
}

// planPeers sets the plan's remotes. Only inline peers that are invalid are an error.
func (n *Node) planPeers(p *plan) error {
	specs, err := p.Specs()
	var peers []peer.Peer
	if err == nil {
		if peers, err = peer.Parse(p.cluster, specs); err != nil && p.PeersFile != "" {
			err = fmt.Errorf("peersFile: %s: %w", p.PeersFile, err)
		}
	}
	if err != nil && p.PeersFile != "" {
		p.remotes = n.readRecord(p.Name).Remotes
		p.faults = append(p.faults, fmt.Errorf("%w; until then the last valid peers stay in force", err))
		return nil
	}
	own := append([]netip.Prefix{p.subnet.Prefix, p.network.LAN, netip.PrefixFrom(p.network.Provider, 32)}, p.services...)
	for _, pr := range peers {
		for _, network := range pr.Networks {
			if i := slices.IndexFunc(own, network.Mapped.Overlaps); i >= 0 {
				p.faults = append(p.faults, cnierr.Config("peer %q: mapped: %s overlaps %s, which this node uses: choose another /%d", pr.Name, network.Mapped, own[i], network.Mapped.Bits()))
			} else if network.Mapped.Addr().Is4() {
				p.remotes = append(p.remotes, remote{pr.Name, network.Mapped, pr.Gateways})
			}
		}
	}
	return err
}

// route returns the route through the first of r's gateways that the node can
// hand a packet to. On an overlay that is a copy of flanneld's route to the
// gateway's pods, so that the gateway receives it as it does their traffic.
func (f facts) route(r remote, flannels []hnsapi.Route) (hnsapi.Route, error) {
	if len(r.Gateways) == 0 {
		return hnsapi.Route{}, cnierr.Config("peer %q: gateways: missing, and a Windows node cannot translate %s itself: list the Linux nodes that hold the link", r.Peer, r.Mapped)
	}
	for _, gateway := range r.Gateways {
		if gateway == f.network.Provider {
			continue
		}
		// A gateway may be named by its address among the pods.
		if i := slices.IndexFunc(flannels, func(r hnsapi.Route) bool { return r.Via == gateway || r.To.Contains(gateway) }); i >= 0 {
			route := flannels[i]
			route.To = r.Mapped
			return route, nil
		}
		if f.network.Type == hnsapi.L2Bridge && f.network.LAN.Contains(gateway) {
			return hnsapi.Route{To: r.Mapped, Via: gateway}, nil
		}
	}
	return hnsapi.Route{}, fmt.Errorf("peer %q: gateways: flannel has no route to any of %v on network %s, so %s is unreachable: list the addresses that flanneld announces for the gateways, and check that it runs on them", r.Peer, r.Gateways, f.network.Name, r.Mapped)
}
