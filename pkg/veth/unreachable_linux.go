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
	covered := slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool {
		_, err := n.RouteGet(subnet.Addr().AsSlice())
		return !errors.Is(err, unix.EHOSTUNREACH)
	})
	rec := &drift.Reconciler{DryRun: true}
	if covered {
		return n.syncUnreachable(rec, subnets) == nil && len(rec.Found) == 0
	}
	return n.syncSubnetRules(rec, subnets, nil) == nil && len(rec.Found) == 0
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
	var former []netip.Prefix
	for _, r := range have {
		former = append(former, r.Dst)
	}
	if err := n.syncSubnetRules(rec, subnets, former); err != nil {
		return err
	}
	return n.PruneRoutes(rec, want, have)
}

// syncSubnetRules keeps a routing rule for each IPv6 subnet that looks it up in the main table
// before any other program's, and removes those of former subnets. A VPN exempts a subnet by
// a throw route, at which the reverse path check of nftables stops in Linux 7.3, so that it
// would drop all that the pods send.
func (n *node) syncSubnetRules(rec *drift.Reconciler, subnets, former []netip.Prefix) error {
	rulesFor := func(subnets []netip.Prefix) (rules []rtnl.Rule) {
		for _, subnet := range subnets {
			if subnet.Addr().Is6() {
				rules = append(rules, rtnl.Rule{Priority: kernel.RulePods, From: netip.PrefixFrom(netip.IPv6Unspecified(), 0), To: subnet, Table: unix.RT_TABLE_MAIN})
			}
		}
		return rules
	}
	want, old := rulesFor(subnets), rulesFor(former)
	if len(want)+len(old) == 0 {
		return nil
	}
	have, err := n.Rules(unix.RT_TABLE_MAIN, unix.RT_TABLE_MAIN)
	if err != nil {
		return err
	}
	if err := n.EnsureRules(rec, want, have); err != nil {
		return err
	}
	ours := slices.DeleteFunc(have, func(r rtnl.Rule) bool { return !slices.Contains(old, r) })
	return n.PruneRules(rec, want, ours)
}
