package peering

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// complete returns each peer's spec with every mapped CIDR written out, and sets
// Err where it cannot.
func (c Cluster) complete(results []Result) []api.PeerSpec {
	specs := make([]api.PeerSpec, len(results))
	var taken []netip.Prefix
	for i, r := range results {
		specs[i] = r.Peer.Spec
		specs[i].Networks = slices.Clone(r.Peer.Spec.Networks)
		for j := range specs[i].Networks {
			n := &specs[i].Networks[j]
			switch earlier := c.earlierChoice(r.Peer, n.Remote); {
			case n.Mapped == "":
				n.Mapped = string(n.Remote)
			case n.Mapped != api.Auto:
			case earlier != "":
				n.Mapped = earlier
			case !c.Choose:
				results[i].Err = ErrPending
			default:
				if taken == nil {
					taken = c.taken(results)
				}
				mapped, err := choose(n.Remote, taken)
				if err != nil {
					results[i].Err = fmt.Errorf("spec.networks[%d]: %w", j, err)
					continue
				}
				n.Mapped, taken = mapped.String(), append(taken, mapped)
			}
		}
	}
	return specs
}

// earlierChoice returns the CIDR that remote is mapped to in p's status. It returns ""
// if there is none, or if egress has made it unusable.
func (c Cluster) earlierChoice(p *api.Peer, remote api.CIDR) string {
	for _, n := range p.Status.Networks {
		_, unusable := c.transitOverlap(n.Mapped)
		if n.Remote == remote && !unusable {
			return n.Mapped
		}
	}
	return ""
}

func choose(remote api.CIDR, taken []netip.Prefix) (netip.Prefix, error) {
	p, err := prefix.Parse(string(remote))
	if err != nil {
		return p, err
	}
	return peer.ChooseMapped(p, taken)
}

// taken returns all that a choice must keep clear of. A Node does not say how wide
// its subnet is, so the /24 or /64 around it stands for that. The transit ranges
// count even with egress off, since it may be turned on.
func (c Cluster) taken(results []Result) []netip.Prefix {
	taken := slices.Concat(c.Local, c.Avoid, egress.Transit)
	around := func(addr netip.Addr) {
		if p, err := addr.Prefix(map[bool]int{false: 24, true: 64}[addr.Is6()]); err == nil && addr.IsValid() {
			taken = append(taken, p)
		}
	}
	for addr := range c.Nodes() {
		around(addr)
	}
	for _, r := range results {
		for _, spec := range []*api.PeerSpec{&r.Peer.Spec, r.Peer.Status.Accepted} {
			if spec == nil {
				continue
			}
			for _, n := range spec.Networks {
				if n.Mapped == "" {
					n.Mapped = string(n.Remote)
				}
				if p, err := prefix.Parse(n.Mapped); err == nil {
					taken = append(taken, p)
				}
			}
			for _, text := range underlay(spec) {
				addr, _ := netip.ParseAddr(string(text))
				around(addr)
			}
		}
	}
	slices.SortFunc(taken, netip.Prefix.Compare)
	return slices.Compact(taken)
}

func underlay(spec *api.PeerSpec) []api.Address {
	var addrs []api.Address
	if spec.VXLAN != nil {
		for _, e := range spec.VXLAN.Endpoints {
			addrs = append(addrs, e.Address)
		}
	}
	if spec.WireGuard != nil {
		for _, e := range spec.WireGuard.Endpoints {
			addrs = append(addrs, e.Address)
		}
	}
	if spec.Route != nil {
		addrs = append(addrs, spec.Route.Via, spec.Route.SNAT)
	}
	return addrs
}
