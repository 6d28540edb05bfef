package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/file/atomicfile"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

// retryRefused is the time between two tries of a peer that this node cannot take.
const retryRefused = 5 * time.Second

// saved lets an agent that starts with no API server go on as the last one did.
type saved struct {
	Network string                    `json:"network"`
	Entries []*peering.Entry          `json:"peers"`
	Choices map[string]peering.Choice `json:"choices"`
}

// appliedState is what the peers loop has put in force, for the other loops to read.
type appliedState struct {
	entries []*peering.Entry
	remap.Outcome
	keys map[string]string // public, by peer
}

// peersLoop keeps the peers file, and the kernel in step with it.
type peersLoop struct {
	*agent
	saved
	onDisk []byte // saved, as last written

	known   bool           // Entries are from the cluster or from the last run
	current bool           // they are from the cluster
	changed bool           // the monitor and the kernel are yet to follow them
	links   []peering.Link // one for each entry

	keyErrors map[string]error // by Secret
	refused   map[string]error // this node cannot hold these peers' links
	dropped   map[string]error // nor even route them
	tried     time.Time
	failing   bool
}

func (l *peersLoop) run(ctx context.Context) {
	l.restore()
	var soon <-chan time.Time
	for resync := time.After(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-l.monitor.Moved:
			// One move often follows another, and must not wait behind a full pass.
			if l.move(); soon == nil {
				soon = time.After(time.Second / 2)
			}
			continue
		case <-l.peersWake:
			if l.read(ctx); !l.changed {
				continue
			}
		case <-l.peersKernelChanged:
			if soon == nil {
				soon = time.After(settle)
			}
			continue
		case <-soon:
		case <-resync:
		}
		if l.known && l.Network != "" {
			err := l.apply()
			if l.failing = err != nil; l.failing || l.current {
				l.health.note(api.FindingPeers, err)
			}
		}
		if soon, resync = nil, time.After(l.resyncPeriod()); l.failing || len(l.refused) > 0 {
			resync = time.After(min(l.resyncPeriod(), retryRefused))
		}
	}
}

func (l *peersLoop) restore() {
	data, err := os.ReadFile(l.stateFile())
	var last saved
	if err == nil {
		err = json.Unmarshal(data, &last)
	}
	if err == nil && !slices.Contains(last.Entries, nil) {
		if err = l.adopt(last.Entries); err == nil {
			l.saved = last
		}
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		l.log.Error(err, "Waiting for the API server, since the last run's state cannot be used", "file", l.stateFile())
	}
}

func (l *peersLoop) adopt(entries []*peering.Entry) error {
	links := make([]peering.Link, len(entries))
	for i, e := range entries {
		var err error
		if links[i], err = e.Link(l.local()); err != nil {
			return err
		}
	}
	l.Entries, l.links, l.known, l.changed = entries, links, true, true
	return nil
}

func (a *agent) cluster() peering.Cluster {
	return peering.Cluster{Local: a.local(), KeyDir: a.keyDir(), Gateways: a.nodes.gateways, Nodes: sync.OnceValue(a.nodes.addresses)}
}

// listPeers returns the cache's own objects, which must not be changed.
func (a *agent) listPeers(ctx context.Context) ([]api.Peer, error) {
	var list api.PeerList
	err := a.client.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// read takes in what has changed in the cluster.
func (l *peersLoop) read(ctx context.Context) {
	if report := l.installed.Load(); report != nil && report.Network != l.Network {
		if l.Network != "" { // the primary CNI has renamed its network
			if _, err := remap.Remove(l.Network, false); err != nil {
				l.log.Error(err, "Could not remove the state of a former network", "network", l.Network)
			}
		}
		l.Network, l.changed = report.Network, true
	}
	if !l.synced.Load() {
		return
	}
	start := time.Now()
	peers, err := l.listPeers(ctx)
	if err != nil {
		return // the agent is stopping
	}
	var entries []*peering.Entry
	for _, r := range l.cluster().Resolve(peers) {
		if r.Entry != nil {
			entries = append(entries, r.Entry)
		}
	}
	l.nodes.dropSelections(start)
	if !l.current || !sameJSON(entries, l.Entries) {
		if err := l.adopt(entries); err != nil {
			l.health.note(api.FindingPeers, err)
			return
		}
	}
	l.current, l.changed = true, l.syncKeys(ctx) || l.changed
}

func sameJSON(a, b any) bool {
	x, _ := json.Marshal(a) // plain data
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}

func (l *peersLoop) config() *remap.Config {
	return &remap.Config{Network: l.Network, LocalCIDRs: l.local(), Source: peer.Source{PeersFile: l.peersFile()}}
}

// render returns the peers file's content. Where this node cannot hold a link it
// leaves the link to the other gateways, or else refuses the peer's traffic.
func (l *peersLoop) render() []peer.Spec {
	specs := []peer.Spec{}
	for i, e := range l.Entries {
		link, name := l.links[i], e.Spec.Name
		if l.refused[name] != nil {
			link.Gateways = slices.DeleteFunc(slices.Clone(link.Gateways), func(g peering.Gateway) bool { return g.Name == l.NodeName })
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

// move changes the routes before any file, since a disk may be slow. apply must follow.
func (l *peersLoop) move() {
	before := l.Choices
	l.Choices = l.monitor.Choices()
	c := &remap.Config{Network: l.Network, LocalCIDRs: l.local()}
	specs := l.render()
	c.Peers, _ = json.Marshal(specs) // plain data
	if err := errors.Join(c.Reroute(), peer.WriteFile(l.peersFile(), specs), l.save()); err != nil {
		l.log.Error(err, "Could not move traffic by the routes alone")
	}
	for name, choice := range l.Choices {
		if choice != before[name] {
			l.metrics.failovers.WithLabelValues(name).Inc()
			l.log.Info("Moved traffic", "peer", name, "from", before[name], "to", choice)
		}
	}
}

func (l *peersLoop) apply() error {
	defer l.health.begin("peers")()
	if l.changed {
		l.monitor.Set(l.links, l.Choices, l.readinessInterval(len(l.links)))
		l.Choices = l.monitor.Choices()
	}
	retry := (l.failing || len(l.refused) > 0) && time.Since(l.tried) >= retryRefused
	if l.changed || retry {
		if err := l.admit(); err != nil {
			return err
		}
	}
	specs := l.render()
	old, err := peer.ReadFile(l.peersFile())
	rewritten := err != nil || !sameJSON(old, specs)
	if rewritten {
		if err := peer.WriteFile(l.peersFile(), specs); err != nil {
			return err
		}
	}
	out, err := l.config().Ensure()
	if err != nil {
		return err
	}
	if !rewritten && !l.changed {
		l.repaired("peers", out.Drift)
	}
	l.changed = false
	l.publish(out)
	return l.save()
}

func (l *peersLoop) admit() (err error) {
	l.refused, l.dropped, l.tried = nil, nil, time.Now()
	if l.refused, err = l.config().Admit(l.render()); err == nil && len(l.refused) > 0 {
		l.dropped, err = l.config().Admit(l.render())
	}
	return err
}

func (l *peersLoop) publish(out remap.Outcome) {
	s, held := &appliedState{entries: l.Entries, Outcome: out, keys: map[string]string{}}, map[string]bool{}
	for _, e := range l.Entries {
		name := e.Spec.Name
		if err := l.refused[name]; err != nil {
			out.Faults[name] = errors.New(strings.TrimPrefix(err.Error(), fmt.Sprintf("peer %q: ", name)))
		}
		if held[name] = out.Devices[name] != "" && out.Faults[name] == nil; e.Spec.WireGuard == nil || !l.holds(e) {
			continue
		}
		if err := l.keyErrors[e.Accepted.WireGuard.PrivateKeySecret]; err != nil {
			out.Faults[name] = err
		}
		s.keys[name] = publicKey(e.Spec.WireGuard.PrivateKeyFile)
	}
	l.health.note(api.FindingGateway, l.monitor.Applied(out.Sources, held))
	l.applied.Store(s)
}

// holds reports whether this node is to hold e's link.
func (a *agent) holds(e *peering.Entry) bool {
	return e.Accepted.GatewaySelector == nil || slices.ContainsFunc(e.Gateways, func(g peering.Gateway) bool { return g.Name == a.NodeName })
}

func (l *peersLoop) save() error {
	data, _ := json.Marshal(l.saved) // plain data
	if bytes.Equal(data, l.onDisk) {
		return nil
	}
	err := atomicfile.Write(l.stateFile(), data, 0o600)
	if err == nil {
		l.onDisk = data
	}
	return err
}

// readinessInterval spaces out the probes of every node to every peer, so that
// together they cost a gateway about 2,000 packets a second at most.
func (a *agent) readinessInterval(peers int) time.Duration {
	return max(time.Second/2, time.Duration(a.nodes.size()*peers)*time.Second/2000)
}
