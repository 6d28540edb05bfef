package remap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// attachment is one interface of a pod. ADD records it, so that a later change
// of the peers can reach the pod.
type attachment struct {
	NetNS     string    `json:"netns"`
	IfName    string    `json:"ifName"`
	Addresses []address `json:"addresses"` // one for each family
}

type address struct {
	Prefix  netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway"` // zero if the node answers for any address
}

func (r records) attachmentPath(containerID, ifName string) string {
	return r.path("pods", containerID+":"+ifName)
}

// attachmentOf takes the interface's addresses from the earlier plugins' result.
func attachmentOf(netNS, ifName string, result *types100.Result) attachment {
	a := attachment{NetNS: netNS, IfName: ifName}
	for _, ip := range result.IPs {
		if i := ip.Interface; i != nil && *i >= 0 && *i < len(result.Interfaces) && result.Interfaces[*i].Name != ifName {
			continue
		}
		p, ok := netipx.FromStdIPNet(&ip.Address)
		gateway, _ := netipx.FromStdIP(ip.Gateway)
		if ok && !slices.ContainsFunc(a.Addresses, func(o address) bool { return o.Prefix.Addr().Is6() == p.Addr().Is6() }) {
			a.Addresses = append(a.Addresses, address{p, gateway})
		}
	}
	return a
}

func (a attachment) subnets() []netip.Prefix {
	var subnets []netip.Prefix
	for _, addr := range a.Addresses {
		subnets = append(subnets, addr.Prefix.Masked())
	}
	return subnets
}

// pod is an attachment whose namespace is open.
type pod struct {
	attachment
	conn *rtnl.Conn
	link netlink.Link
}

func (a attachment) open() (*pod, error) {
	ns, err := netns.GetFromPath(a.NetNS)
	if err != nil {
		return nil, cnierr.NetNS("CNI_NETNS: open %q: %w", a.NetNS, err)
	}
	defer ns.Close()
	own, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer own.Close()
	if ns.Equal(own) {
		return nil, cnierr.NetNS("CNI_NETNS: %q is the node's own network namespace: pass the pod's", a.NetNS)
	}
	conn, err := rtnl.OpenAt(ns)
	if err != nil {
		return nil, cnierr.NetNS("CNI_NETNS: %q is not a network namespace: %w", a.NetNS, err)
	}
	link, err := conn.Link(a.IfName)
	if link == nil {
		conn.Close()
		return nil, cmp.Or(err, cnierr.Env("CNI_IFNAME: %s has no interface %q: put an interface plugin before %s", a.NetNS, a.IfName, PluginType))
	}
	return &pod{a, conn, link}, nil
}

// findGateways fills in the gateways that the result lacks, as Calico's does,
// from the interface's routes.
func (p *pod) findGateways() error {
	for i, addr := range p.Addresses {
		if addr.Gateway.IsValid() {
			continue
		}
		routes, err := p.conn.Routes(0)
		if err != nil {
			return err
		}
		for _, r := range routes {
			if r.Index == p.link.Attrs().Index && r.Via.IsValid() && r.Via.Is6() == addr.Prefix.Addr().Is6() && (r.Dst.Bits() == 0 || !p.Addresses[i].Gateway.IsValid()) {
				p.Addresses[i].Gateway = r.Via
			}
		}
	}
	return nil
}

// routes returns what the pod needs for pl. The metric is the interface's index,
// so that two attachments of one network do not replace each other's routes.
func (p *pod) routes(pl *plan) []rtnl.Route {
	var routes []rtnl.Route
	attrs := p.link.Attrs()
	for _, st := range pl.sites {
		for _, n := range st.Networks {
			for _, addr := range p.Addresses {
				if addr.Prefix.Addr().Is6() == n.Mapped.Addr().Is6() {
					routes = append(routes, rtnl.Route{Dst: n.Mapped, Metric: attrs.Index, Dev: p.IfName, Via: addr.Gateway, MTU: min(st.mtu, attrs.MTU)})
				}
			}
		}
	}
	return routes
}

// liveRoutes returns the routes that we gave the interface.
func (p *pod) liveRoutes() ([]rtnl.Route, error) {
	routes, err := p.conn.Routes(rtnl.Protocol)
	index := p.link.Attrs().Index
	return slices.DeleteFunc(routes, func(r rtnl.Route) bool { return r.Index != index || r.Metric != index }), err
}

func (p *pod) ensure(rec *drift.Reconciler, want []rtnl.Route) error {
	have, err := p.liveRoutes()
	if err != nil {
		return err
	}
	return p.conn.EnsureRoutes(rec, want, have)
}

func (p *pod) removeRoutes() error {
	have, err := p.liveRoutes()
	if err != nil {
		return err
	}
	return p.conn.PruneRoutes(&drift.Reconciler{}, nil, have)
}

// syncPods gives running pods the routes of pl. It removes none, since the
// earlier plugins' CHECK looks for all that ADD reported; a leftover route only
// leads to the node. A pod that cannot be reached does not hold up the others.
func (n *node) syncPods(pl *plan, rec *drift.Reconciler) {
	entries, _ := os.ReadDir(n.path("pods"))
	for _, entry := range entries {
		var a attachment
		if data, err := os.ReadFile(n.path("pods", entry.Name())); err != nil || json.Unmarshal(data, &a) != nil {
			continue
		}
		inPod := &drift.Reconciler{}
		if err := a.sync(pl, inPod); err != nil && !errors.Is(err, os.ErrNotExist) {
			pluginlog.Printf("network %s: update the routes of %s: %v", pl.network, entry.Name(), err)
		}
		for _, fault := range inPod.Found {
			rec.Found = append(rec.Found, fmt.Sprintf("in %s: %s", a.NetNS, fault))
		}
	}
}

func (a attachment) sync(pl *plan, rec *drift.Reconciler) error {
	p, err := a.open()
	if err != nil {
		return err
	}
	defer p.conn.Close()
	// The path may by now be another pod's, or another network's.
	addrs, err := p.conn.Addrs()
	for _, want := range a.Addresses {
		if !slices.ContainsFunc(addrs, func(have rtnl.Addr) bool {
			return have.Index == p.link.Attrs().Index && have.Addr() == want.Prefix.Addr()
		}) {
			return err
		}
	}
	return p.ensure(rec, p.routes(pl))
}
