package pools

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// Liveness is what one node knows of the others, with no help from the API server.
type Liveness struct {
	Running func(node string) bool // its agent is in the gossip
	Alive   func(node string) bool // its agent is in the gossip, or the node answers ping
}

// Claims returns each namespace's addresses, those of the node self's own site
// first, with their holders. Nodes with the same inputs compute the same holders.
func Claims(resources []api.EgressPool, namespaces []Namespace, nodes []Node, self Node, live Liveness) map[string]egress.Claim {
	claims := map[string]egress.Claim{}
	for _, n := range namespaces {
		claims[n.Name] = egress.Claim{Pool: n.Pool, Problem: Unserved(resources, n)}
	}
	for _, resource := range resources {
		p := inForce(resource)
		if p == nil {
			continue
		}
		eligible, ownSite := p.eligible(nodes), self.Labels[p.label]
		for _, n := range resource.Status.Namespaces {
			if claims[n.Name].Pool != resource.Name {
				continue
			}
			claim := egress.Claim{Pool: resource.Name, ID: int(n.ID), Destinations: p.destinations, Problem: n.Problem}
			var others []egress.Address
			for _, a := range n.Addresses {
				addr, err := netip.ParseAddr(a.Address)
				if err != nil {
					continue
				}
				if address := (egress.Address{Addr: addr, Site: a.Site, Holder: live.holder(a, eligible[a.Site])}); a.Site == ownSite {
					claim.Addresses = append(claim.Addresses, address)
				} else {
					others = append(others, address)
				}
			}
			claim.Addresses = append(claim.Addresses, others...)
			claims[n.Name] = claim
		}
	}
	return claims
}

// Unserved says why a namespace may have no entry in its pool's status.
func Unserved(resources []api.EgressPool, n Namespace) string {
	switch i := slices.IndexFunc(resources, func(p api.EgressPool) bool { return p.Name == n.Pool }); {
	case i < 0:
		return fmt.Sprintf("%s: there is no EgressPool named %.253q: create it, or correct the annotation", api.EgressPoolAnnotation, n.Pool)
	case resources[i].Status.Accepted == nil:
		return fmt.Sprintf("the EgressPool %s has not been accepted: see its status", n.Pool)
	}
	return "no address has been allocated yet"
}

// holder is the address's home while that is alive, even with its agent stopped, as
// its kernel goes on holding the address. Otherwise it is chosen by rendezvous
// hashing, which spreads a dead node's addresses and moves no others.
func (l Liveness) holder(a api.EgressAddress, eligible []string) string {
	if slices.Contains(eligible, a.Home) && l.Alive(a.Home) {
		return a.Home
	}
	running := slices.DeleteFunc(slices.Clone(eligible), func(node string) bool { return !l.Running(node) })
	if len(running) == 0 {
		return ""
	}
	weight := func(node string) uint64 {
		sum := sha256.Sum256([]byte(a.Address + " " + node))
		return binary.BigEndian.Uint64(sum[:])
	}
	return slices.MaxFunc(running, func(a, b string) int { return cmp.Compare(weight(a), weight(b)) })
}
