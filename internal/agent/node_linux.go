package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/conflist/install"
	"github.com/causeway-cni/causeway/internal/agent/mesh"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
	"github.com/causeway-cni/causeway/pkg/veth"
)

// nodeLoop keeps what a node needs whether or not it has peers.
type nodeLoop struct {
	*agent
	runtime    *conflist.Runtime
	discovered time.Time
	copied     bool // the binaries are in place
	self       mesh.Node
	mtu        int       // 0 until the routes have been made
	checked    time.Time // when the kernel was last compared
}

func (l *nodeLoop) run(ctx context.Context) {
	for kernelChanged := true; ; {
		l.pass(kernelChanged || time.Since(l.checked) >= l.resyncPeriod())
		select {
		case <-ctx.Done():
			return
		case <-l.nodeKernelChanged:
			kernelChanged = true
			time.Sleep(settle)
		case <-l.nodes.routesWake:
			kernelChanged = false
		case <-time.After(time.Second / 2):
			kernelChanged = false
		}
	}
}

// pass compares all of the kernel's state if full, and otherwise only
// follows the nodes that have changed.
func (l *nodeLoop) pass(full bool) {
	defer l.health.begin("node")()
	if l.Chain {
		l.nodes.takeChanges()
		l.install(install.Options{Chain: true}, false)
		return
	}
	if !l.synced.Load() {
		return
	}
	changes := l.nodes.takeChanges()
	self, err := l.ownNode()
	if l.health.note(api.FindingNode, err); err != nil {
		l.mtu = 0
		return
	}
	full = full || l.mtu == 0 || !self.Equal(l.self)
	for _, n := range changes {
		full = full || n.Name != self.Name && l.mesh.Update(n) != nil
	}
	if l.self = self; full {
		l.syncRoutes(len(changes) == 0)
	}
	if l.mtu != 0 {
		l.install(install.Options{Subnets: self.PodCIDRs, MTU: l.mtu, NoMasquerade: !l.Masquerade, NonMasqueradeCIDRs: l.ClusterCIDRs}, full)
	}
	if slices.ContainsFunc(changes, func(n mesh.Node) bool { return l.nodes.isGateway(n.Name) }) {
		l.peersKernelChanged.raise()
	}
}

func (l *nodeLoop) ownNode() (mesh.Node, error) {
	m := l.nodes.get(l.NodeName)
	switch {
	case m == nil:
		return mesh.Node{}, l.noNode()
	case len(m.PodCIDRs) == 0:
		return m.Node, errors.New("the Node has no spec.podCIDRs: run kube-controller-manager with --allocate-node-cidrs and --cluster-cidr")
	case len(m.Addrs) == 0:
		return m.Node, errors.New("the Node has no InternalIP: give the kubelet --node-ip, or wait for the cloud controller")
	}
	for _, cidr := range m.PodCIDRs {
		if !prefix.AnyCovers(l.ClusterCIDRs, cidr) {
			return m.Node, fmt.Errorf("the Node's pod CIDR %s lies outside --cluster-cidr %v: give the agent the CIDRs that kube-controller-manager has", cidr, l.ClusterCIDRs)
		}
	}
	return m.Node, nil
}

func (a *agent) noNode() error {
	return fmt.Errorf("there is no Node named %q: --node-name must be spelt as the kubelet registered it, dots included", a.NodeName)
}

// syncRoutes counts what it changes as a repair only if the cluster is the same.
func (l *nodeLoop) syncRoutes(sameCluster bool) {
	rec := &drift.Reconciler{}
	mtu, err := l.mesh.Sync(rec, l.self, l.nodes.others())
	if l.health.note(api.FindingRoutes, err); sameCluster && l.mtu != 0 && err == nil {
		l.repaired("routes", rec.Found)
	}
	if l.mtu, l.checked = mtu, time.Now(); len(rec.Found) > 0 {
		l.peersKernelChanged.raise()
	}
}

func (l *nodeLoop) install(o install.Options, full bool) {
	report, err := l.installFiles(o)
	if err == nil && !l.Chain && (full || len(report.Changes) > 0) {
		err = l.syncVeth(report.File, len(report.Changes) == 0 && l.copied)
	}
	if l.copied = err == nil; err == nil {
		if old := l.installed.Swap(&report); old == nil || old.Network != report.Network {
			l.peersWake.raise()
		}
	}
	l.health.note(api.FindingInstall, err)
}

func (l *nodeLoop) installFiles(o install.Options) (report install.Report, err error) {
	if l.runtime == nil || time.Since(l.discovered) > time.Minute {
		if l.runtime, err = conflist.Discover(l.Discovery); err != nil {
			return report, err
		}
		l.discovered = time.Now()
	}
	if _, err := os.Stat(l.peersFile()); errors.Is(err, os.ErrNotExist) && l.installed.Load() == nil {
		if err := peer.WriteFile(l.peersFile(), nil); err != nil { // or no pod would start
			return report, err
		}
	}
	o.Runtime, o.PeersFile, o.LocalCIDRs, o.Exclusive = *l.runtime, l.peersFile(), l.local(), l.Exclusive
	o.Egress = l.Egress
	if !l.copied {
		o.From = l.PluginDir
	}
	report, err = install.Install(o)
	for _, change := range report.Changes {
		l.log.Info("Installed", "change", change.String())
	}
	return report, err
}

// syncVeth gives a node with no pod its address among the pods, too.
func (l *nodeLoop) syncVeth(file string, sameConfig bool) error {
	network, err := conflist.Load(file)
	if err != nil {
		return err
	}
	plugin, _ := network.Plugin("causeway-veth")
	found, err := veth.DiffNode(plugin.Config)
	if err != nil || len(found) == 0 && sameConfig {
		return err
	}
	if err = veth.ApplyNode(plugin.Config); err == nil && sameConfig {
		l.repaired("veth", found)
	}
	l.peersKernelChanged.raise()
	return err
}
