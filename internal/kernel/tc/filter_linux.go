// Package tc builds the BPF filters of a peer's device, and keeps them attached.
//
// They outlive a firewall reload, and they rewrite an address at a fraction of
// what an nftables rule costs.
package tc

import (
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Filter is a program for one direction of a device. The zero Filter is none.
type Filter struct {
	name string // ends in a digest of the code, so that a comparison needs nothing else
	code []byte
}

// Filters are those that a network has on a device.
type Filters struct{ In, Out Filter }

func begin() *program {
	p := &program{code: make([]instruction, 0, 128), places: make([]int, 0, 32)}
	p.move(skb, r1)
	return p
}

func (p *program) filter(purpose string) Filter {
	code, h := p.bytes(), fnv.New64a()
	h.Write(code)
	return Filter{fmt.Sprintf("causeway-%s-%016x", purpose, h.Sum64()), code}
}

// Sync makes f the filters of a device of ours. Each is replaced in one step.
func (f Filters) Sync(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link) error {
	if err := f.In.sync(c, rec, link, at(link, netlink.HANDLE_MIN_INGRESS, kernel.FilterOwnDevice, 1)); err != nil {
		return err
	}
	return f.Out.sync(c, rec, link, at(link, netlink.HANDLE_MIN_EGRESS, kernel.FilterOwnDevice, 1))
}

// SyncAsGuest is Sync for a device that is not ours, whose other filters stay.
// owner tells our networks apart. An ingress qdisc there has no place for Out, and
// one with a shared block has none at all.
func (f Filters) SyncAsGuest(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link, qdisc rtnl.Qdisc, owner uint32) error {
	if qdisc.Shared {
		return nil
	}
	if err := f.In.sync(c, rec, link, at(link, netlink.HANDLE_MIN_INGRESS, kernel.FilterForeignDevice, owner)); err != nil || qdisc.Kind == "ingress" {
		return err
	}
	return f.Out.sync(c, rec, link, at(link, netlink.HANDLE_MIN_EGRESS, kernel.FilterForeignDevice, owner))
}

func at(link netlink.Link, parent uint32, priority uint16, handle uint32) netlink.FilterAttrs {
	return netlink.FilterAttrs{LinkIndex: link.Attrs().Index, Parent: parent, Handle: handle, Priority: priority, Protocol: unix.ETH_P_ALL}
}

func (f Filter) sync(c *rtnl.Conn, rec *drift.Reconciler, link netlink.Link, place netlink.FilterAttrs) error {
	have, err := c.FilterName(place)
	switch {
	case err != nil:
		return fmt.Errorf("read the tc filters of %s: %w", link.Attrs().Name, err)
	case have == f.name:
		return nil
	case f.name == "":
		del := func() error { return c.FilterDel(&netlink.BpfFilter{FilterAttrs: place, Fd: -1}) }
		return rec.Repair(del, "tc filter %s on %s is not in the plan", have, link.Attrs().Name)
	}
	return rec.Repair(func() error { return f.attach(c, place) }, "device %s lacks the tc filter %s", link.Attrs().Name, f.name)
}

func (f Filter) attach(c *rtnl.Conn, place netlink.FilterAttrs) error {
	const needs = "the kernel needs CONFIG_BPF_SYSCALL, sch_ingress and cls_bpf"
	fd, err := load(f.code)
	if err != nil {
		return fmt.Errorf("load the BPF program: %w: %s, and the caller must be real root", err, needs)
	}
	defer unix.Close(fd)
	err = c.QdiscAdd(&netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: place.LinkIndex, Parent: netlink.HANDLE_CLSACT, Handle: netlink.MakeHandle(0xffff, 0)}})
	if err == nil || errors.Is(err, unix.EEXIST) {
		err = c.FilterReplace(&netlink.BpfFilter{FilterAttrs: place, Fd: fd, Name: f.name, DirectAction: true})
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, needs)
	}
	return nil
}
