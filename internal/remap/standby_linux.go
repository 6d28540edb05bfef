package remap

import (
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// A standby gateway routes a packet for the peer by where it comes from:
//
//	another node     the standby table  by its own link
//	one of its pods  the pod table      through the active gateway, to a probe address too
//	anywhere else    the mapped table   as its pods' but, to a probe address, by its own link
//
// The last kind leaves with the node's source address, which the peer has as this gateway's
// probe address and so answers by this gateway's link. The pod table exists only if the
// last two differ.

// standbyTable holds a standby gateway's routes into its own link.
//
// What other nodes hand to it leaves by that link, so packets cannot loop while the nodes
// disagree on which gateway is active. What the link cannot carry is refused, since the
// gateways before it may have no link either.
func (s *State) standbyTable() int { return networkID(s.Network) }

// podTable holds a standby gateway's routes through the active one. All that the peer sends
// to the standby's pods comes from there, and strict rp_filter demands that they answer that way.
func (s *State) podTable() int { return networkID(s.Network) + kernel.RemapPodTables }

// partsPodsFromNode reports whether, in one family, the node's own packets take other routes
// to the peer than its pods' do.
func (l *Link) partsPodsFromNode(v6 bool) bool {
	path := l.path(v6)
	return path.Standby && path.Direct && slices.ContainsFunc(l.Endpoints, func(e peer.Endpoint) bool { return e.Probe.IsValid() && e.Probe.Is6() == v6 })
}

// keyedBySource reports whether all of the node's own packets of one family must take its own
// link, since the peer accepts a probe address only from the WireGuard key that it is listed with.
func (l *Link) keyedBySource(v6 bool) bool {
	return l.Kind == peer.WireGuard && l.partsPodsFromNode(v6)
}

func (s *State) hasPodRules(v6 bool) bool {
	return slices.ContainsFunc(s.Links, func(l *Link) bool { return l.partsPodsFromNode(v6) })
}

func (s *State) isStandby(v6 bool) bool {
	return slices.ContainsFunc(s.Links, func(l *Link) bool { return l.path(v6).Standby })
}

// handedOn returns State.HandedOn. Other nodes need not be on the device that leads to the
// active gateway. Cilium's routes name a device that this node's own pods are behind too.
func (c *compiler) handedOn() (devices []string) {
	for _, l := range c.Links {
		for _, v6 := range families {
			if path := l.path(v6); path.Standby {
				devices = append(devices, path.Through.Dev)
			}
		}
	}
	if len(devices) > 0 && c.Transit == nil && !c.Cilium.Present {
		devices = append(devices, c.facts.NodeDevices...)
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

// standbyRules lead to the three tables. Those for the pod table come last, since they take
// every source in localCIDRs that the others have left.
func (s *State) standbyRules() []rtnl.Rule {
	var first, ofPods []rtnl.Rule
	priority := s.firstPriority()
	for _, cidr := range s.Local {
		v6 := cidr.Addr().Is6()
		if !s.isStandby(v6) {
			continue
		}
		for _, device := range s.HandedOn {
			first = append(first, rtnl.Rule{Priority: priority, From: cidr, InDevice: device, Table: s.standbyTable()})
		}
		if !s.hasPodRules(v6) {
			continue
		}
		ofNode := rtnl.Rule{Priority: priority, From: cidr, InDevice: "lo", Table: s.mappedTable()}
		if slices.Contains(s.IPVS, cidr) { // see sourceRules
			first = append(first, ofNode)
		} else if own := prefix.OfFamily(s.Sources, v6); cidr.Contains(own) {
			ofNode.From = prefix.Single(own)
			first = append(first, ofNode)
		}
		ofPods = append(ofPods, s.stackLookups(rtnl.Rule{Priority: min(priority+1, s.RulePriority), From: cidr, Table: s.podTable()})...)
	}
	return append(first, ofPods...)
}
