package hns

import (
	"net/netip"
	"os"
	"reflect"
	"slices"

	"github.com/causeway-cni/causeway/internal/hnsapi"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
)

// syncRoutes makes the node's routes match the remotes, and adds to the plan's
// faults those that no gateway can serve.
func (n *Node) syncRoutes(p *plan, rec *drift.Reconciler) error {
	path := n.recordPath(p.Name)
	if _, err := os.Stat(path); err != nil && len(p.remotes) == 0 {
		return nil
	}
	if !rec.DryRun {
		lock, err := lockRecord(path)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	have, err := n.hns.Routes(p.network)
	if err != nil {
		return err
	}
	old, next := n.readRecord(p.Name), record{Remotes: p.remotes}
	for _, r := range p.remotes {
		next.Routed = append(next.Routed, r.Mapped)
	}
	during := record{p.remotes, slices.Clone(old.Routed)}
	for _, cidr := range next.Routed {
		if !slices.Contains(during.Routed, cidr) {
			during.Routed = append(during.Routed, cidr)
		}
	}
	save := func(r record) error {
		if rec.DryRun || reflect.DeepEqual(r, old) {
			return nil
		}
		old = r
		return writeRecord(path, r)
	}
	// A route is on record before it exists, and until it is gone.
	if err := save(during); err != nil {
		return err
	}
	if err := n.repairRoutes(p, have, during.Routed, rec); err != nil {
		return err
	}
	return save(next)
}

// removeRoutes looks on every network, since the one that was chosen is unknown
// without flannel's lease.
func (n *Node) removeRoutes(name string, rec *drift.Reconciler) error {
	path := n.recordPath(name)
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	lock, err := lockRecord(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	networks, err := n.hns.Networks()
	if err != nil {
		return err
	}
	for _, network := range slices.DeleteFunc(networks, func(n hnsapi.Network) bool { return !usable(n) }) {
		have, err := n.hns.Routes(network)
		if err == nil {
			err = n.repairRoutes(&plan{facts: facts{network: network}}, have, n.readRecord(name).Routed, rec)
		}
		if err != nil {
			return err
		}
	}
	if rec.DryRun {
		return nil
	}
	return os.Remove(path)
}

func (n *Node) repairRoutes(p *plan, have []hnsapi.Route, routed []netip.Prefix, rec *drift.Reconciler) error {
	var ours, flannels, want []hnsapi.Route
	for _, r := range have {
		switch {
		case slices.Contains(routed, r.To):
			ours = append(ours, r)
		case p.network.Type == hnsapi.Overlay || p.inCluster(r.To):
			flannels = append(flannels, r)
		}
	}
	for _, r := range p.remotes {
		if route, err := p.route(r, flannels); err != nil {
			p.faults = append(p.faults, err)
		} else {
			want = append(want, route)
		}
	}
	for _, r := range without(ours, want) {
		err := rec.Repair(func() error { return n.hns.DeleteRoute(p.network, r) }, "the route to %s through %s is out of date", r.To, r.Via)
		if err != nil && !hnsapi.IsGone(err) {
			return err
		}
	}
	for _, r := range without(want, ours) {
		if err := rec.Repair(func() error { return n.hns.AddRoute(p.network, r) }, "the route to %s through %s is missing", r.To, r.Via); err != nil {
			return err
		}
	}
	return nil
}

func without(routes, others []hnsapi.Route) []hnsapi.Route {
	return slices.DeleteFunc(slices.Clone(routes), func(r hnsapi.Route) bool {
		return slices.ContainsFunc(others, func(o hnsapi.Route) bool {
			return r.To == o.To && r.Via == o.Via && r.VNI == o.VNI && colonMAC(r.MAC) == colonMAC(o.MAC)
		})
	})
}
