package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

// This file has all of the peers loop's calls to remap.

// admission is the result of trying the peers on this node.
type admission struct {
	refused map[string]error // this node cannot hold these peers' links
	dropped map[string]error // it cannot route these either, so the peers file leaves them out
	tried   time.Time
}

func (l *peersLoop) config() *remap.Config {
	return &remap.Config{Network: l.Network, LocalCIDRs: l.options.local(), Source: peer.Source{PeersFile: l.options.peersFile()}}
}

// render returns the peers file's content. Where this node cannot hold a link it
// leaves the link to the other gateways, or else refuses the peer's traffic.
func (l *peersLoop) render() []peer.Spec {
	specs := []peer.Spec{}
	for i, e := range l.Entries {
		link, name := l.links[i], e.Spec.Name
		if l.refused[name] != nil {
			link.Gateways = slices.DeleteFunc(slices.Clone(link.Gateways), func(g peering.Gateway) bool { return g.Name == l.options.NodeName })
		}
		spec := link.Order(e.Spec, l.Choices[name])
		if l.refused[name] != nil && len(link.Gateways) == 0 {
			spec.Gateways = []string{peering.Nowhere}
		}
		if l.dropped[name] == nil {
			specs = append(specs, spec)
		}
	}
	return specs
}

func (l *peersLoop) admit() (err error) {
	l.refused, l.dropped, l.tried = nil, nil, l.clock.Now()
	l.refused, err = l.config().Admit(l.render())
	if err == nil && len(l.refused) > 0 {
		l.dropped, err = l.config().Admit(l.render())
	}
	return err
}

// ensure makes the kernel match the peers file. It returns the sources, devices and
// faults of the applied state, and how the kernel differed.
func (l *peersLoop) ensure() (s *appliedState, drift []string, err error) {
	out, err := l.config().Ensure()
	if err != nil {
		return nil, nil, err
	}
	for name, err := range l.refused {
		out.Faults[name] = errors.New(strings.TrimPrefix(err.Error(), fmt.Sprintf("peer %q: ", name)))
	}
	return &appliedState{sources: out.Sources, devices: out.Devices, faults: out.Faults}, out.Drift, nil
}

// reroute moves traffic to the first gateway and endpoint of each of specs, without the peers file.
func (l *peersLoop) reroute(specs []peer.Spec) error {
	c := &remap.Config{Network: l.Network, LocalCIDRs: l.options.local()}
	c.Peers, _ = json.Marshal(specs) // plain data
	return c.Reroute()
}

// removeNetwork removes the current network's state from the node.
func (l *peersLoop) removeNetwork() error {
	_, err := remap.Remove(l.Network, false)
	return err
}
