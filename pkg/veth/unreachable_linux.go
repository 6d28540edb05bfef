package veth

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// unreachableInPlace reports whether each subnet has its unreachable route. That takes
// one route lookup for each, and a dump only if another route covers one.
func (n *node) unreachableInPlace(subnets []netip.Prefix) bool {
	if !slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool {
		_, err := n.RouteGet(subnet.Addr().AsSlice())
		return !errors.Is(err, unix.EHOSTUNREACH)
	}) {
		return true
	}
	rec := &drift.Reconciler{DryRun: true}
	return n.syncUnreachable(rec, subnets) == nil && len(rec.Found) == 0
}

// syncUnreachable keeps an unreachable route for each subnet that only this node has
// pods in. Without one, packets for a deleted pod would follow the default route, and
// could loop. The metric is high, so any other route wins, and it identifies the
// network.
func (n *node) syncUnreachable(rec *drift.Reconciler, subnets []netip.Prefix) error {
	metric := kernel.VethFirst + int(binary.BigEndian.Uint32(n.digest())%kernel.VethCount)
	have, err := n.Routes(rtnl.Protocol)
	if err != nil {
		return err
	}
	have = slices.DeleteFunc(have, func(r rtnl.Route) bool { return r.Metric != metric })
	var want []rtnl.Route
	for _, subnet := range subnets {
		want = append(want, rtnl.Route{Dst: subnet, Metric: metric, Unreachable: true})
	}
	if err := n.EnsureRoutes(rec, want, have); err != nil {
		return err
	}
	return n.PruneRoutes(rec, want, have)
}
