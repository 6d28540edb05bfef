package egress

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
)

const (
	// routeID is the metric of our routes. The table for the holder with mark n is routeID+n.
	routeID      = kernel.EgressMetric
	rulePriority = kernel.RuleEgress
)

// paths holds the next hop to each other node's pods, and the packet mark of each
// holder.
type paths struct {
	Plan
	hops  map[netip.Prefix]primary.Hop // by pod CIDR
	marks map[string]uint8             // of the holders in use
}

// findPaths reads the next hops and gives each holder a mark. A holder keeps its mark
// from the last run, so that routes and nftables rules need not change at one instant.
func (a *applier) findPaths() (*paths, error) {
	p := &paths{Plan: a.Plan, marks: map[string]uint8{}}
	if len(a.Claims) == 0 {
		return p, nil
	}
	finder, err := primary.NewFinder(a.conn, a.Cluster)
	if err == nil {
		p.hops, err = finder.ByPodCIDR()
	}
	var last nodeRecord
	load(a.path("node"), &last)
	used := map[uint8]bool{}
	for _, mark := range last.Marks {
		used[mark] = true
	}
	holders := map[string]bool{}
	for _, c := range a.Claims {
		for _, address := range c.Addresses {
			holders[address.Holder] = true
		}
	}
	delete(holders, "")
	delete(holders, a.Self)
	for _, holder := range slices.Sorted(maps.Keys(holders)) {
		mark := last.Marks[holder]
		for free := uint8(1); mark == 0 && free < markHere; free++ {
			if !used[free] {
				mark, used[free] = free, true
			}
		}
		if mark != 0 {
			p.marks[holder] = mark
		}
	}
	return p, err
}

func (p *paths) hopTo(node string, v6 bool) (primary.Hop, bool) {
	for _, cidr := range p.Nodes[node] {
		if h, ok := p.hops[cidr]; ok && cidr.Addr().Is6() == v6 {
			return h, true
		}
	}
	return primary.Hop{}, false
}

// routing chooses, for each family, the first of c's addresses that this node can reach.
func (p *paths) routing(c Claim) Routing {
	r := Routing{Claim: c, Routes: []Route{}}
	reasons := map[bool]string{}
	for _, address := range c.Addresses {
		v6 := address.Addr.Is6()
		if _, done := r.route(v6); done {
			continue
		}
		if route, err := p.routeVia(c.ID, address); err != nil {
			reasons[v6] = err.Error()
		} else {
			r.Routes, reasons[v6] = append(r.Routes, route), ""
		}
	}
	r.Refusal = cmp.Or(reasons[false], reasons[true])
	return r
}

func (p *paths) routeVia(id int, a Address) (Route, error) {
	if a.Holder == p.Self {
		return Route{Address: a, Source: a.Addr, Mark: markHere}, nil
	}
	h, routed := p.hopTo(a.Holder, a.Addr.Is6())
	number, err := p.number(p.Self)
	switch {
	case a.Holder == "":
		err = fmt.Errorf("no live node of the site %q can hold %s", a.Site, a.Addr)
	case !routed:
		err = fmt.Errorf("this node has no route to the pods of %s, which holds %s", a.Holder, a.Addr)
	case p.marks[a.Holder] == 0:
		err = fmt.Errorf("%s is one of more than %d holders: narrow the pools' nodeSelector", a.Holder, markHere-1)
	}
	return Route{Address: a, Source: transit(number, id, a.Addr.Is6()), Mark: p.marks[a.Holder], Device: h.Dev}, err
}

// routes returns a routing table and rule for each holder. On a holder it adds the
// return route to each node's transit addresses.
func (p *paths) routes(holder bool) (routes []rtnl.Route, rules []rtnl.Rule) {
	for node, cidrs := range p.Nodes {
		for _, cidr := range cidrs {
			h, routed := p.hops[cidr]
			if !routed {
				continue
			}
			if number, err := p.number(node); holder && err == nil {
				routes = append(routes, rtnl.Route{Dst: transitBlock(number, cidr.Addr().Is6()), Metric: routeID, Dev: h.Dev, Via: h.Via})
			}
			mark := int(p.marks[node])
			if mark == 0 {
				continue
			}
			everywhere, _ := cidr.Addr().Prefix(0)
			routes = append(routes, rtnl.Route{Table: routeID + mark, Dst: everywhere, Metric: routeID, Dev: h.Dev, Via: h.Via})
			for _, cluster := range p.Cluster {
				if cluster.Addr().Is6() == cidr.Addr().Is6() {
					rules = append(rules, rtnl.Rule{Priority: rulePriority, From: cluster, Mark: uint32(mark), Mask: markMask, Table: routeID + mark})
				}
			}
		}
	}
	return routes, rules
}

// addRoutes adds the missing routes and rules, and returns a function that removes the
// outdated ones. Call that once no packet gets their marks, or such packets would take
// the default route.
func (a *applier) addRoutes(p *paths) (prune func() error, err error) {
	want, wantRules := p.routes(len(a.holds) > 0)
	have, err := a.conn.Routes(rtnl.Protocol)
	if err != nil {
		return nil, err
	}
	have = slices.DeleteFunc(have, func(r rtnl.Route) bool { return r.Metric != routeID })
	if err := a.conn.EnsureRoutes(a.rec, want, have); err != nil {
		return nil, err
	}
	for _, r := range want {
		if r.Table == 0 || r.Dst.Addr().Is6() {
			continue
		}
		// Without this, rp_filter would ignore the mark in its reverse path lookup.
		if err := rtnl.Sysctl(a.rec, "ipv4/conf/"+r.Dev+"/src_valid_mark", "1"); err != nil {
			return nil, err
		}
	}
	haveRules, err := a.conn.Rules(routeID, routeID+markMask)
	if err != nil {
		return nil, err
	}
	return func() error {
		return errors.Join(a.conn.PruneRules(a.rec, wantRules, haveRules), a.conn.PruneRoutes(a.rec, want, have))
	}, a.conn.EnsureRules(a.rec, wantRules, haveRules)
}
