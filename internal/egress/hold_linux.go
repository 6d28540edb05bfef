package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// heldFile lists the egress addresses that we may have added. Nothing in the kernel
// tells them from the node's own addresses.
const heldFile = "held"

// syncAddresses adds the egress addresses that this node should hold, and removes those
// that it no longer should. It deletes from a.holds any that it cannot add.
func (a *applier) syncAddresses() error {
	var ours []netip.Addr
	load(a.path(heldFile), &ours)
	addrs, err := a.conn.Addrs()
	if err != nil {
		return err
	}
	present := map[netip.Addr]bool{}
	for _, have := range addrs {
		addr := have.Addr()
		_, wanted := a.holds[addr]
		switch _, mine := slices.BinarySearchFunc(ours, addr, netip.Addr.Compare); {
		case wanted && !mine:
			delete(a.holds, addr)
			err = errors.Join(err, fmt.Errorf("the egress address %s is this node's own: list it in reservedIPs", addr))
		case wanted:
			present[addr] = true
		case mine:
			a.retired = append(a.retired, addr)
			if failure := a.release(have); failure != nil {
				return failure
			}
		}
	}
	if failure := store(a.path(heldFile), sortedAddrs(a.holds)); failure != nil {
		return failure
	}
	for _, addr := range sortedAddrs(a.holds) {
		if !present[addr] {
			if failure := a.hold(addr, addrs); failure != nil {
				delete(a.holds, addr)
				err = errors.Join(err, fmt.Errorf("hold the egress address %s: %w", addr, failure))
				continue
			}
		}
		a.hosted = append(a.hosted, addr)
	}
	return err
}

func (a *applier) release(have rtnl.Addr) error {
	link, err := a.conn.LinkAt(have.Index)
	if link == nil {
		return err
	}
	return a.conn.SyncAddrs(a.rec, link, nil, func(other rtnl.Addr) bool { return other == have })
}

// hold adds addr to the device that is on its subnet, or else to the device of the route
// to it. The address is marked deprecated, so that the node never picks it as a source.
func (a *applier) hold(addr netip.Addr, addrs []rtnl.Addr) error {
	r, _, err := a.conn.Lookup(addr)
	if i := slices.IndexFunc(addrs, func(have rtnl.Addr) bool { return have.Contains(addr) }); i >= 0 {
		r.Index = addrs[i].Index
	}
	if err != nil || r.Index == 0 {
		return errors.Join(err, errors.New("this node has no route to it, so is not on its network: check the pool's nodeSelector and labelValue"))
	}
	link, err := a.conn.LinkAt(r.Index)
	if link == nil {
		return errors.Join(err, errors.New("its device has gone"))
	}
	return a.conn.SyncAddrs(a.rec, link, []rtnl.WantedAddr{{Prefix: prefix.Single(addr), Deprecated: true}}, nil)
}

var emptyHolderTable = nft.Table{Family: nft.Inet, Name: "causeway-egress-holder"}

// holderTable translates transit sources to egress addresses, and drops new inbound
// connections to those addresses. A node that holds no address has the table too, to
// drop packets from nodes that still take it for the holder.
func (a *applier) holderTable(layout markLayout) nft.Table {
	table := emptyHolderTable
	if len(a.Cluster) == 0 { // egress is being removed
		return table
	}
	var source, guard, leaving []nft.Rule
	for _, v6 := range []bool{false, true} {
		addrs := slices.DeleteFunc(sortedAddrs(a.holds), func(addr netip.Addr) bool { return addr.Is6() != v6 })
		chains := map[uint32]string{}
		for _, addr := range addrs {
			name := fmt.Sprintf("as-%x", addr.AsSlice())
			chains[uint32(a.holds[addr])] = name
			table.Chains = append(table.Chains, nft.Chain{Name: name, Rules: []nft.Rule{{nft.SNAT(addr)}}})
		}
		inTransit := nft.Saddr.In(transitOf(v6))
		if len(addrs) > 0 {
			source = append(source, nft.Rule{inTransit, nft.Saddr.DispatchLow(v6, idBits, chains)})
			guard = append(guard, nft.Rule{nft.Daddr.OneOf(addrs), nft.Jump("held")})
		}
		source = append(source, nft.Rule{inTransit, nft.Count("not-held"), nft.Drop()})
		leaving = append(leaving, nft.Rule{inTransit, nft.Jump("in-transit")})
	}
	table.Chains = append(table.Chains,
		nft.Chain{Name: "source", Base: sourceHook, Rules: source},
		// Drop a packet that has a transit source and is not marked for another node. Such a
		// source outlives a change of route in conntrack, and an invalid packet skips the
		// holder's SNAT.
		nft.Chain{Name: "leaving", Base: afterSourceHook, Rules: leaving},
		nft.Chain{Name: "in-transit", Rules: []nft.Rule{{layout.unset(), nft.Drop()}, {layout.is(markHere), nft.Drop()}}},
		// A NAT chain sees only a connection's first packet. This one runs before a NodePort's
		// DNAT.
		nft.Chain{Name: "guard", Base: nft.Base{Type: nft.NAT, Hook: nft.Prerouting, Priority: kernel.HookBeforeDNAT}, Rules: guard},
		nft.Chain{Name: "held", Rules: []nft.Rule{{nft.ICMP(false), nft.Accept()}, {nft.ICMP(true), nft.Accept()}, {nft.Count("inbound"), nft.Drop()}}})
	var replies []nft.Rule
	for _, addr := range a.Watch {
		replies = append(replies, nft.Rule{nft.Daddr.In(prefix.Single(addr)), nft.Reply(), nft.Count(repliesCounter(addr))})
	}
	if len(replies) > 0 { // otherwise no packet pays for the chain
		base := nft.Base{Type: nft.Filter, Hook: nft.Prerouting, Priority: kernel.HookAfterConntrack}
		table.Chains = append(table.Chains, nft.Chain{Name: "replies", Base: base, Rules: replies})
	}
	return table
}

func repliesCounter(addr netip.Addr) string { return fmt.Sprintf("replies-%x", addr.AsSlice()) }

// Replied returns those of watched that a reply has come for since they entered Plan.Watch.
func Replied(watched []netip.Addr) ([]netip.Addr, error) {
	counters, err := nft.Counters(emptyHolderTable)
	return slices.DeleteFunc(slices.Clone(watched), func(addr netip.Addr) bool { return counters[repliesCounter(addr)] == 0 }), err
}
