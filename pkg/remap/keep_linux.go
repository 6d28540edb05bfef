package remap

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/rundir"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Outcome is how the node stands after Ensure.
type Outcome struct {
	Drift   []string          // how the kernel differed from the plan
	Sources []netip.Addr      // the node's own addresses in localCIDRs, IPv4 first
	Faults  map[string]error  // by name, the peers that this node cannot reach for now
	Devices map[string]string // by name, the device of each link that this node holds
}

// Ensure is Apply for a program that calls it often: if the node matches c it
// only makes the lookups that an ADD makes. Unlike Apply it does not refuse c for
// a peer that has come to clash with the node, but leaves that peer out.
func (c *Config) Ensure() (Outcome, error) {
	out := Outcome{Faults: map[string]error{}, Devices: map[string]string{}}
	s, err := c.settings()
	if err != nil {
		return out, err
	}
	err = withPlan(s, false, func(n *node, p *plan) error {
		out.describe(p)
		if intact, err := n.intact(p); err != nil || !intact {
			return errDrift
		}
		return nil
	})
	if !errors.Is(err, errDrift) {
		return out, err
	}
	rec := &drift.Reconciler{}
	err = withPlan(s, true, func(n *node, p *plan) error {
		if err := n.apply(p, rec); err != nil {
			return err
		}
		c.keepAsLastGood(s)
		return nil
	})
	out.Drift = rec.Found
	return out, err
}

var errDrift = errors.New("the node differs from the plan")

func (o *Outcome) describe(p *plan) {
	for _, v6 := range families {
		if source := *p.source.of(v6); source.IsValid() {
			o.Sources = append(o.Sources, source)
		}
	}
	for _, pr := range p.peers {
		o.Faults[pr.Name] = errors.New("a mapped CIDR overlaps a subnet of this node")
	}
	for _, st := range p.sites {
		if o.Faults[st.Name] = cmp.Or(st.fault, st.keyFault); o.Faults[st.Name] == nil {
			delete(o.Faults, st.Name)
		}
		if st.dev != "" {
			o.Devices[st.Name] = st.dev
		}
	}
}

func withPlan(s settings, exclusive bool, f func(*node, *plan) error) error {
	n, err := openNode(s.network, exclusive)
	if err != nil {
		return err
	}
	defer n.close()
	p, err := survey(n.conn, s, nil)
	if err != nil {
		return err
	}
	return f(n, p)
}

// Reroute moves traffic, in as few steps as can be, after gateways or endpoints
// have been reordered and nothing else has changed. Ensure or Apply must follow.
func (c *Config) Reroute() error {
	s, err := c.settings()
	if err != nil {
		return err
	}
	return withPlan(s, true, func(n *node, p *plan) error {
		quick := pass{plan: p, Reconciler: &drift.Reconciler{}, conn: n.conn}
		err := errors.Join(quick.readRoutes(), quick.syncRoutes())
		for _, st := range p.sites {
			if st.Kind == peer.WireGuard { // which chooses the endpoint itself
				err = errors.Join(err, quick.alone(st).syncDevices())
			}
		}
		if err != nil {
			return err
		}
		return rundir.Write(n.path("applied.json"), p.encode()) // which CHECK compares with
	})
}

// alone returns a pass over one site of p's.
func (p *pass) alone(st *site) *pass {
	one, its := *p, *p.plan
	one.plan, its.sites = &its, []*site{st}
	return &one
}

// Admit returns, by name, those of specs that this node cannot take, so that a
// caller who is about to make the rest c's peers can leave them out. specs must
// be valid together. Only trying shows whether a tunnel can be made, so Admit
// makes the tunnels, and removes those that specs no longer have.
func (c *Config) Admit(specs []peer.Spec) (map[string]error, error) {
	s := settings{Version: recordVersion, Local: c.LocalCIDRs, Specs: specs, network: c.Network}
	if err := s.parse(); err != nil {
		return nil, err
	}
	refused := map[string]error{}
	return refused, withPlan(s, true, func(n *node, p *plan) error {
		for _, fault := range p.faults {
			if i := slices.IndexFunc(s.peers, func(pr peer.Peer) bool { return blames(fault, pr) }); i >= 0 && cnierr.IsConfig(fault) {
				refused[s.peers[i].Name] = fault
			}
		}
		all := pass{plan: p, Reconciler: &drift.Reconciler{}, conn: n.conn}
		applied, _ := n.applied(s.network)
		all.succeed(applied.peers)
		if err := errors.Join(all.readRoutes(), all.pruneDevices()); err != nil {
			return err
		}
		clash, same := all.checkNeighbours() != nil, proven(applied, s)
		for _, st := range p.sites {
			one := all.alone(st)
			if refused[st.Name] == nil && clash {
				refused[st.Name] = one.checkNeighbours()
			}
			for _, d := range one.devices() {
				if link, _ := n.conn.Link(d.Name); refused[st.Name] == nil && (!same[st.Name] || link == nil || link.Attrs().Flags&net.FlagUp == 0) {
					refused[st.Name] = d.Sync(n.conn, all.Reconciler)
				}
			}
			if refused[st.Name] == nil {
				delete(refused, st.Name)
			}
		}
		return nil
	})
}

// proven returns the names of the peers of s that are in force just as s has them.
func proven(applied, s settings) map[string]bool {
	old, same := map[string]peer.Spec{}, map[string]bool{}
	for _, spec := range applied.Specs {
		old[spec.Name] = spec
	}
	for _, spec := range s.Specs {
		same[spec.Name] = reflect.DeepEqual(old[spec.Name], spec)
	}
	return same
}

// blames reports whether a fault of a plan is about pr.
func blames(fault error, pr peer.Peer) bool {
	return strings.HasPrefix(fault.Error(), fmt.Sprintf("peer %q:", pr.Name))
}
