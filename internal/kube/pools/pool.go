// Package pools decides which namespace has which egress address, and which node
// holds it. It is pure.
package pools

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Node is a node as pools see it.
type Node struct {
	Name   string
	Labels labels.Set
}

// Namespace is a namespace that has opted in, with its annotations.
type Namespace struct{ Name, Pool, Requested string }

// pool is a valid spec.
type pool struct {
	selector     labels.Selector
	label        string
	ranges       []siteRange
	slots        []slot // in the order of the spec
	reserved     map[netip.Addr]bool
	destinations []netip.Prefix
}

// slot is a site and an IP family. A namespace has one address for each slot.
type slot struct {
	site string
	v6   bool
}

type siteRange struct {
	slot
	cidr netip.Prefix
}

func parse(spec api.EgressPoolSpec) (*pool, error) {
	p := &pool{selector: labels.Everything(), label: spec.TopologyLabel, reserved: map[netip.Addr]bool{}}
	if spec.NodeSelector != nil {
		var err error
		if p.selector, err = metav1.LabelSelectorAsSelector(spec.NodeSelector); err != nil {
			return nil, fmt.Errorf("nodeSelector: %w", err)
		}
	}
	for i, a := range spec.CIDRAssignments {
		if err := p.assign(a); err != nil {
			return nil, fmt.Errorf("cidrAssignments[%d].%w", i, err)
		}
	}
	for i, text := range spec.Destinations {
		cidr, err := prefix.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("destinations[%d]: %w", i, err)
		}
		p.destinations = append(p.destinations, cidr)
	}
	return p, nil
}

func (p *pool) assign(a api.CIDRAssignment) error {
	cidr, err := prefix.Parse(a.CIDR)
	if err != nil {
		return fmt.Errorf("cidr: %w", err)
	}
	if !cidr.Addr().IsGlobalUnicast() {
		return fmt.Errorf("cidr: %s is not a routed range: give the site's egress subnet", cidr)
	}
	if i := slices.IndexFunc(p.ranges, func(r siteRange) bool { return r.cidr.Overlaps(cidr) }); i >= 0 {
		return fmt.Errorf("cidr: %s overlaps cidrAssignments[%d] %s: list each address once", cidr, i, p.ranges[i].cidr)
	}
	for i, text := range a.ReservedIPs {
		addr, err := prefix.ParseAddr(text)
		if err == nil && !cidr.Contains(addr) {
			err = fmt.Errorf("%s is not in %s: move it to the entry that has it", addr, cidr)
		}
		if err != nil {
			return fmt.Errorf("reservedIPs[%d]: %w", i, err)
		}
		p.reserved[addr] = true
	}
	s := slot{a.LabelValue, cidr.Addr().Is6()}
	p.ranges = append(p.ranges, siteRange{s, cidr})
	if !slices.Contains(p.slots, s) {
		p.slots = append(p.slots, s)
	}
	return nil
}

// slotOf returns the slot that addr could fill, or why it can fill none.
func (p *pool) slotOf(addr netip.Addr, inUse map[netip.Addr]string) (slot, error) {
	i := slices.IndexFunc(p.ranges, func(r siteRange) bool { return r.cidr.Contains(addr) })
	if i < 0 {
		return slot{}, fmt.Errorf("%s is in no CIDR of the pool", addr)
	}
	r := p.ranges[i]
	hasEnds := r.cidr.Bits() < addr.BitLen()-1
	switch {
	case hasEnds && addr == r.cidr.Addr():
		return r.slot, fmt.Errorf("%s is the network address of %s", addr, r.cidr)
	case hasEnds && addr.Is4() && addr == netipx.PrefixLastIP(r.cidr):
		return r.slot, fmt.Errorf("%s is the broadcast address of %s", addr, r.cidr)
	case p.reserved[addr]:
		return r.slot, fmt.Errorf("%s is in reservedIPs", addr)
	case inUse[addr] != "":
		return r.slot, fmt.Errorf("%s belongs to the node %s or its router", addr, inUse[addr])
	}
	return r.slot, nil
}

// eligible returns, for each site, the names of the nodes that may hold its
// addresses, sorted.
func (p *pool) eligible(nodes []Node) map[string][]string {
	sites := map[string][]string{}
	for _, n := range nodes {
		site := n.Labels[p.label]
		if p.selector.Matches(n.Labels) && slices.ContainsFunc(p.slots, func(s slot) bool { return s.site == site }) {
			sites[site] = append(sites[site], n.Name)
		}
	}
	for _, names := range sites {
		slices.Sort(names)
	}
	return sites
}

// inForce returns nil for a pool that has never been accepted.
func inForce(resource api.EgressPool) *pool {
	if resource.Status.Accepted == nil {
		return nil
	}
	p, _ := parse(*resource.Status.Accepted) // it was parsed before it was accepted
	return p
}

// Eligible returns the sorted names of the nodes that may hold an address of any
// pool, by its spec or by the last one accepted.
func Eligible(resources []api.EgressPool, nodes []Node) []string {
	var all []string
	for _, resource := range resources {
		edited, _ := parse(resource.Spec)
		for _, p := range []*pool{edited, inForce(resource)} {
			if p == nil {
				continue
			}
			for _, names := range p.eligible(nodes) {
				all = append(all, names...)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func oldestFirst(a, b api.EgressPool) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
