package pools

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/egress"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// Cluster is what addresses are allocated from.
type Cluster struct {
	Pools      []api.EgressPool
	Namespaces []Namespace // oldest first
	Nodes      []Node
	Inside     []netip.Prefix        // what no pool may overlap
	InUse      map[netip.Addr]string // addresses of nodes and routers, with the node
	// Running reports whether a node's agent runs, and so could take an address.
	Running func(node string) bool
}

// Allocation is what one pool's status should say, except which node hosts each address.
type Allocation struct {
	Pool       api.EgressPool
	Refused    error // why the spec is not in force
	Accepted   *api.EgressPoolSpec
	Namespaces []api.EgressNamespace // by name
}

// Allocate keeps all that the pools' statuses record and is still valid, and fills
// in the rest. One namespace's problem holds up no other.
func (c Cluster) Allocate() []Allocation {
	resources := slices.SortedFunc(slices.Values(c.Pools), oldestFirst)
	ids := c.ids(resources)
	var all []Allocation
	for i, resource := range resources {
		a := Allocation{Pool: resource, Accepted: resource.Status.Accepted}
		p, err := parse(resource.Spec)
		if err == nil {
			err = c.checkOverlap(p, slices.Delete(slices.Clone(resources), i, i+1))
		}
		if a.Refused = err; err == nil {
			a.Accepted = &resource.Spec
			resources[i].Status.Accepted = a.Accepted // so that later pools see it
		} else {
			p = inForce(resource)
		}
		if p != nil {
			a.Namespaces = c.allocate(p, resource, ids)
			c.spread(p, a.Namespaces)
		}
		all = append(all, a)
	}
	return all
}

func (c Cluster) checkOverlap(p *pool, others []api.EgressPool) error {
	for i, r := range p.ranges {
		inside := slices.Concat(c.Inside, egress.Transit)
		if j := slices.IndexFunc(inside, r.cidr.Overlaps); j >= 0 {
			return fmt.Errorf("cidrAssignments[%d].cidr: %s overlaps %s, which the cluster uses: give the site's egress subnet", i, r.cidr, inside[j])
		}
		for _, other := range others {
			if o := inForce(other); o != nil && slices.ContainsFunc(o.ranges, func(theirs siteRange) bool { return theirs.cidr.Overlaps(r.cidr) }) {
				return fmt.Errorf("cidrAssignments[%d].cidr: %s overlaps a CIDR of the pool %s: give each address to one pool", i, r.cidr, other.Name)
			}
		}
	}
	return nil
}

// ids returns each namespace's ID, or 0 if none is left. An ID that any status
// still has is not given out again, since a holder may not have let go of it yet.
func (c Cluster) ids(resources []api.EgressPool) map[string]int32 {
	ids, used := map[string]int32{}, map[int32]bool{}
	wants := map[string]string{}
	for _, n := range c.Namespaces {
		wants[n.Name] = n.Pool
	}
	for _, resource := range resources {
		for _, n := range resource.Status.Namespaces {
			if wants[n.Name] == resource.Name && !used[n.ID] {
				ids[n.Name] = n.ID
			}
			used[n.ID] = true
		}
	}
	next := int32(1)
	for _, n := range c.Namespaces {
		for ; ids[n.Name] == 0 && next <= egress.MaxID; next++ {
			if !used[next] {
				ids[n.Name] = next
			}
		}
	}
	return ids
}

// allocator tracks one pool's addresses while they are being allocated.
type allocator struct {
	*pool
	inUse  map[netip.Addr]string
	owners map[netip.Addr]string
	held   map[string]map[slot]api.EgressAddress // by namespace
	cursor map[netip.Prefix]netip.Addr           // all before it are taken
}

// allocate first keeps the existing allocations, then grants requested addresses, and
// only then chooses free ones, so that it never chooses an address that is requested.
func (c Cluster) allocate(p *pool, resource api.EgressPool, ids map[string]int32) []api.EgressNamespace {
	namespaces := slices.DeleteFunc(slices.Clone(c.Namespaces), func(n Namespace) bool { return n.Pool != resource.Name })
	b := &allocator{p, c.InUse, map[netip.Addr]string{}, map[string]map[slot]api.EgressAddress{}, map[netip.Prefix]netip.Addr{}}
	for _, n := range namespaces {
		b.held[n.Name] = map[slot]api.EgressAddress{}
	}
	for _, n := range resource.Status.Namespaces {
		b.keep(n)
	}
	entries := make([]api.EgressNamespace, len(namespaces))
	for i, n := range namespaces {
		entries[i] = api.EgressNamespace{Name: n.Name, ID: ids[n.Name]}
		if entries[i].ID == 0 {
			entries[i].Problem = fmt.Sprintf("more than %d namespaces ask for egress addresses", egress.MaxID)
		} else if err := b.grant(n); err != nil {
			entries[i].Problem = fmt.Sprintf("%s: %v: ask for a free address of the pool, or remove the annotation", api.EgressAddressesAnnotation, err)
		}
	}
	for i := range entries {
		e := &entries[i]
		refused := e.Problem != "" // so it gets nothing that it did not ask for
		for _, s := range p.slots {
			if _, has := b.held[e.Name][s]; !has && !refused && !b.choose(e.Name, s) {
				e.Problem = cmp.Or(e.Problem, fmt.Sprintf("the pool %s has no free address left in %v for the site %s: add a CIDR", resource.Name, p.cidrs(s), s.site))
			}
			if a, has := b.held[e.Name][s]; has {
				e.Addresses = append(e.Addresses, a)
			}
		}
	}
	slices.SortFunc(entries, func(a, b api.EgressNamespace) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}

func (p *pool) cidrs(s slot) (cidrs []netip.Prefix) {
	for _, r := range p.ranges {
		if r.slot == s {
			cidrs = append(cidrs, r.cidr)
		}
	}
	return cidrs
}

func (b *allocator) give(namespace string, s slot, addr netip.Addr, home string) {
	if old, has := b.held[namespace][s]; has {
		delete(b.owners, netip.MustParseAddr(old.Address))
	}
	b.owners[addr], b.held[namespace][s] = namespace, api.EgressAddress{Address: addr.String(), Site: s.site, Home: home}
}

func (b *allocator) keep(n api.EgressNamespace) {
	for _, a := range n.Addresses {
		addr, _ := netip.ParseAddr(a.Address)
		if s, err := b.slotOf(addr, b.inUse); err == nil && b.held[n.Name] != nil && b.owners[addr] == "" {
			b.give(n.Name, s, addr, a.Home)
		}
	}
}

// grant gives a namespace all the addresses that it asks for, or changes nothing.
func (b *allocator) grant(n Namespace) error {
	wanted := map[slot]netip.Addr{}
	for _, text := range strings.FieldsFunc(n.Requested, func(c rune) bool { return c == ',' || c <= ' ' }) {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return fmt.Errorf("%.60q is not an IP address", text)
		}
		s, err := b.slotOf(addr, b.inUse)
		switch owner := b.owners[addr]; {
		case err != nil:
			return err
		case owner != "" && owner != n.Name:
			return fmt.Errorf("%s belongs to the namespace %s", addr, owner)
		case wanted[s].IsValid() && wanted[s] != addr:
			return fmt.Errorf("%s and %s are both of the site %s", wanted[s], addr, s.site)
		}
		wanted[s] = addr
	}
	for s, addr := range wanted {
		if b.owners[addr] == "" {
			b.give(n.Name, s, addr, "")
		}
	}
	return nil
}

func (b *allocator) choose(namespace string, s slot) bool {
	for _, cidr := range b.cidrs(s) {
		addr, begun := b.cursor[cidr]
		if !begun {
			addr = cidr.Addr()
		}
		for ; cidr.Contains(addr); addr = addr.Next() {
			if _, err := b.slotOf(addr, b.inUse); err == nil && b.owners[addr] == "" {
				b.give(namespace, s, addr, "")
				b.cursor[cidr] = addr
				return true
			}
		}
		b.cursor[cidr] = addr
	}
	return false
}

// spread gives each address a home among its site's nodes, so that no two differ
// by more than one address, and moves as few as that allows. A node whose agent is
// not running keeps what it has, for when it is back, and gets no more.
func (c Cluster) spread(p *pool, entries []api.EgressNamespace) {
	eligible := p.eligible(c.Nodes)
	homes := map[string]map[string][]*api.EgressAddress{} // by site and node
	for i := range entries {
		for j := range entries[i].Addresses {
			a := &entries[i].Addresses[j]
			if !slices.Contains(eligible[a.Site], a.Home) {
				a.Home = ""
			}
			if homes[a.Site] == nil {
				homes[a.Site] = map[string][]*api.EgressAddress{}
			}
			homes[a.Site][a.Home] = append(homes[a.Site][a.Home], a)
		}
	}
	for site, load := range homes {
		running := slices.DeleteFunc(eligible[site], func(node string) bool { return !c.Running(node) })
		byLoad := func(a, b string) int { return cmp.Compare(len(load[a]), len(load[b])) }
		for len(running) > 0 {
			from, to := "", slices.MinFunc(running, byLoad)
			if len(load[from]) == 0 {
				from = slices.MaxFunc(running, byLoad)
				if len(load[from])-len(load[to]) < 2 {
					break
				}
			}
			a := load[from][0]
			a.Home, load[from], load[to] = to, load[from][1:], append(load[to], a)
		}
	}
}
