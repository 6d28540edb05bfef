package mesh

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// metric tells these routes from Causeway's others.
const metric = kernel.MeshMetric

// ErrNeedsSync is Update's error for a change that affects more than one node.
var ErrNeedsSync = errors.New("the change needs a full pass")

// Mesh keeps this node's routes to the others. Sync and Update must not run
// concurrently. The other methods may be called at any time.
type Mesh struct {
	planner
	overlay bool // the device exists

	mu     sync.Mutex
	nodes  map[string]Node
	routed map[string][]Route
	claims map[netip.Addr]int // how many nodes have a pod CIDR that starts here
}

// New returns a mesh that has changed nothing yet.
func New(c Config) *Mesh { return &Mesh{planner: planner{Config: c}} }

// Sync makes the kernel match the cluster and returns the pods' MTU. If two nodes have
// the same pod CIDR, it is routed to the one that comes first in others.
func (m *Mesh) Sync(rec *drift.Reconciler, self Node, others []Node) (mtu int, err error) {
	conn, err := rtnl.Open()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if mtu, err = m.readFacts(conn, self); err != nil {
		return 0, err
	}
	routes, neighbours := m.plan(others)
	m.overlay = len(neighbours) > 0
	err = m.syncOverlay(conn, rec, mtu, neighbours)
	return mtu, errors.Join(err, syncRoutes(conn, rec, routes))
}

// readFacts finds the subnets of the node's addresses, and returns the pods' MTU.
func (m *Mesh) readFacts(conn *rtnl.Conn, self Node) (mtu int, err error) {
	addrs, err := conn.Addrs()
	if err != nil {
		return 0, err
	}
	m.self, m.subnets = self, nil
	for _, own := range self.Addrs {
		for _, a := range addrs {
			if a.Addr() != own {
				continue
			}
			if link, _ := conn.LinkAt(a.Index); link != nil {
				m.subnets, mtu = append(m.subnets, subnet{a.Masked(), link.Attrs().Name}), cmp.Or(mtu, link.Attrs().MTU)
			}
		}
	}
	if len(m.subnets) == 0 || !m.subnets[0].Contains(self.Addrs[0]) {
		return 0, fmt.Errorf("no device holds the Node's InternalIP %v: give the kubelet a --node-ip that one does", self.Addrs)
	}
	mtu = min(mtu, 65000)
	switch {
	case m.MTU != 0:
		return m.MTU, nil
	case m.Mode == Never:
		return mtu, nil
	case self.Addrs[0].Is6(): // leave room for VXLAN even if no node needs it yet: a running pod's MTU cannot change
		return mtu - 70, nil
	}
	return mtu - 50, nil
}

func (m *Mesh) plan(others []Node) (routes []rtnl.Route, neighbours []rtnl.Neighbour) {
	nodes, routed, claims := make(map[string]Node, len(others)), make(map[string][]Route, len(others)), make(map[netip.Addr]int, len(others))
	for _, n := range others {
		planned := slices.DeleteFunc(m.planRoutes(n), func(r Route) bool { return claims[r.CIDR.Addr()] > 0 })
		for _, cidr := range n.PodCIDRs {
			claims[cidr.Addr()]++
		}
		nodes[n.Name], routed[n.Name] = n, planned
		routes, neighbours = append(routes, kernelRoutes(planned)...), append(neighbours, neighboursOf(n, planned)...)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nodes, m.routed, m.claims = nodes, routed, claims
	return routes, neighbours
}

func kernelRoutes(planned []Route) []rtnl.Route {
	var routes []rtnl.Route
	for _, r := range planned {
		routes = append(routes, rtnl.Route{Dst: r.CIDR, Metric: metric, Dev: r.Dev, Via: r.Via})
	}
	return routes
}

func neighboursOf(n Node, planned []Route) []rtnl.Neighbour {
	var entries []rtnl.Neighbour
	for _, r := range planned {
		if r.Dev == Device {
			entries = append(entries, rtnl.Neighbour{Addr: r.Host, MAC: n.mac(), FDB: true}, rtnl.Neighbour{Addr: r.Via, MAC: n.mac()})
		}
	}
	return entries
}

// syncRoutes goes on after a route that the kernel refuses, so that one node
// cannot cut off those that come after it.
func syncRoutes(conn *rtnl.Conn, rec *drift.Reconciler, want []rtnl.Route) error {
	all, err := conn.Routes(rtnl.Protocol)
	if err != nil {
		return err
	}
	have := map[netip.Prefix][]rtnl.Route{}
	for _, r := range all {
		if r.Metric == metric && r.Table == 0 {
			have[r.Dst] = append(have[r.Dst], r)
		}
	}
	for i, r := range want {
		err = cmp.Or(err, conn.EnsureRoutes(rec, want[i:i+1], have[r.Dst]))
		delete(have, r.Dst)
	}
	return cmp.Or(err, conn.PruneRoutes(rec, nil, slices.Concat(slices.Collect(maps.Values(have))...)))
}

// Update applies a change to one other node, at a cost that does not depend on the
// number of nodes. A Node with only a name has been deleted. After an error, call Sync.
func (m *Mesh) Update(n Node) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.nodes == nil {
		return ErrNeedsSync
	}
	old, before, planned := m.nodes[n.Name], m.routed[n.Name], m.planRoutes(n)
	neighbours, contested := neighboursOf(n, planned), false
	for _, cidr := range old.PodCIDRs {
		if m.claims[cidr.Addr()]--; m.claims[cidr.Addr()] > 0 {
			contested = true
		} else {
			delete(m.claims, cidr.Addr())
		}
	}
	for _, cidr := range n.PodCIDRs {
		m.claims[cidr.Addr()]++
		contested = contested || m.claims[cidr.Addr()] > 1
	}
	if contested || len(neighbours) > 0 && !m.overlay {
		return ErrNeedsSync
	}
	m.nodes[n.Name], m.routed[n.Name] = n, planned
	if len(n.PodCIDRs) == 0 {
		delete(m.nodes, n.Name)
		delete(m.routed, n.Name)
	}
	return change(kernelRoutes(before), kernelRoutes(planned), neighboursOf(old, before), neighbours)
}

func change(oldRoutes, routes []rtnl.Route, oldNeighbours, neighbours []rtnl.Neighbour) error {
	conn, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	rec := &drift.Reconciler{}
	if len(oldNeighbours)+len(neighbours) > 0 {
		link, err := conn.Link(Device)
		if link == nil {
			return cmp.Or(err, ErrNeedsSync)
		}
		if err := conn.ChangeNeighbours(rec, link, oldNeighbours, neighbours); err != nil {
			return err
		}
	}
	for i, r := range oldRoutes {
		if link, _ := conn.Link(r.Dev); link != nil { // the kernel deletes a device's routes with it
			oldRoutes[i].Index = link.Attrs().Index
		}
	}
	return errors.Join(conn.EnsureRoutes(rec, routes, nil), conn.PruneRoutes(rec, routes, oldRoutes))
}

// RoutesTo returns how a node's pods are reached.
func (m *Mesh) RoutesTo(node string) []Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.routed[node]
}

// Routes reports whether some node's pod CIDR starts at addr.
func (m *Mesh) Routes(addr netip.Addr) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.claims[addr] > 0
}

// Remove deletes the routes and the overlay.
func Remove() error {
	conn, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	rec := &drift.Reconciler{}
	return errors.Join(syncRoutes(conn, rec, nil), removeOverlay(conn, rec))
}
