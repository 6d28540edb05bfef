package remap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
	"github.com/causeway-cni/causeway/internal/file/rundir"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Report is the outcome of making the node match a config.
type Report struct {
	// Drift lists how the kernel differed from the plan.
	Drift []string `json:"drift"`
	// Faults lists the peers that this node cannot reach for now, and why. Their
	// traffic is refused.
	Faults []string `json:"faults"`
}

// Apply makes the node and its running pods match c, or with dryRun only reports
// how they differ. If c is refused, nothing changes; if it fails midway, the
// peers that were in force are put back.
func (c *Config) Apply(dryRun bool) (Report, error) {
	s, err := c.settings()
	if err != nil {
		return Report{}, err
	}
	n, err := openNode(c.Network, !dryRun)
	if err != nil {
		return Report{}, err
	}
	defer n.close()
	p, err := n.strictPlan(s, nil)
	if err != nil {
		return Report{}, err
	}
	rec := &drift.Reconciler{DryRun: dryRun}
	if err = n.applyOrRevert(p, rec); err == nil && !dryRun {
		c.keepAsLastGood(s)
	}
	report := Report{Drift: rec.Found}
	for _, fault := range p.faults {
		report.Faults = append(report.Faults, fault.Error())
	}
	return report, err
}

// Remove deletes all of a network's node-wide state, or with dryRun only lists it.
// Sysctls stay as they are, since other programs may rely on them by now.
func Remove(network string, dryRun bool) (Report, error) {
	if err := checkNetworkName(network); err != nil {
		return Report{}, err
	}
	n, err := openNode(network, !dryRun)
	if err != nil {
		return Report{}, err
	}
	defer n.close()
	rec := &drift.Reconciler{DryRun: dryRun}
	err = n.apply(&plan{settings: settings{Version: recordVersion, network: network}}, rec)
	if err == nil && !dryRun {
		err = errors.Join(os.RemoveAll(string(n.records)), os.RemoveAll(filepath.Join(lastGoodDir, network+".d")))
	}
	return Report{Drift: rec.Found}, err
}

// Applied returns the peers that a network has in force on this node, and none if
// its record is absent or cannot be read.
func Applied(network string) []peer.Peer {
	r, err := recordsOf(network)
	if err != nil {
		return nil
	}
	s, _ := r.applied(network)
	return s.peers
}

// Networks returns the names of the networks that have state on this node.
func Networks() ([]string, error) {
	pattern, err := rundir.Path("remap", "*.d")
	if err != nil {
		return nil, err
	}
	names, err := filepath.Glob(pattern)
	for i, dir := range names {
		names[i] = strings.TrimSuffix(filepath.Base(dir), ".d")
	}
	return names, err
}

func (c *Config) keepAsLastGood(s settings) {
	if c.PeersFile == "" {
		return
	}
	data := s.encode()
	if old, _ := os.ReadFile(c.lastGoodPath()); !bytes.Equal(old, data) {
		if err := rundir.Write(c.lastGoodPath(), data); err != nil {
			pluginlog.Printf("network %s: the peers are in force, but no copy of them will outlive a reboot: %v", c.Network, err)
		}
	}
}

// node is one network's state on this node, locked.
type node struct {
	records
	conn *rtnl.Conn
	held io.Closer
}

func openNode(network string, exclusive bool) (*node, error) {
	r, err := recordsOf(network)
	if err != nil {
		return nil, err
	}
	held, err := r.lock(exclusive)
	if err != nil {
		return nil, err
	}
	conn, err := rtnl.Open()
	if err != nil {
		held.Close()
		return nil, err
	}
	return &node{r, conn, held}, nil
}

func (n *node) close() {
	n.conn.Close()
	n.held.Close()
}

// strictPlan refuses settings that cannot be right on this node.
func (n *node) strictPlan(s settings, podSubnets []netip.Prefix) (*plan, error) {
	p, err := survey(n.conn, s, podSubnets)
	if err != nil {
		return nil, err
	}
	return p, p.refusal()
}

// intact reports whether p is in force. It is the steady path of ADD, so it
// lists neither the node's devices nor its pods.
func (n *node) intact(p *plan) (bool, error) {
	known := n.stamp()
	if known.plan != p.digest() {
		return false, nil
	}
	generation, err := nft.Generation()
	if err != nil {
		return false, err
	}
	quick := pass{plan: p, Reconciler: &drift.Reconciler{DryRun: true}, conn: n.conn, steady: true, samePlan: true, sameRuleset: generation == known.generation}
	if err := quick.run(); err != nil || len(quick.Found) > 0 {
		return false, err
	}
	if !quick.sameRuleset {
		_ = n.setStamp(stamp{known.plan, generation}) // without it, the next ADD compares again
	}
	return true, nil
}

// applyOrRevert goes back to the settings last applied if other ones fail midway.
func (n *node) applyOrRevert(p *plan, rec *drift.Reconciler) error {
	err := n.apply(p, rec)
	if err == nil || rec.DryRun || len(rec.Found) == 0 {
		return err
	}
	previous, ok := n.applied(p.network)
	if !ok || bytes.Equal(previous.encode(), p.encode()) {
		return err
	}
	old, failed := survey(n.conn, previous, nil)
	if failed == nil {
		failed = n.apply(old, &drift.Reconciler{})
	}
	if failed != nil {
		return fmt.Errorf("%w; and going back to the earlier peers failed: %w", err, failed)
	}
	return fmt.Errorf("%w; the earlier peers are back in force", err)
}

// apply makes the kernel, conntrack and the running pods match p, and records it.
func (n *node) apply(p *plan, rec *drift.Reconciler) error {
	full := pass{plan: p, Reconciler: rec, conn: n.conn}
	if rec.DryRun {
		return full.run()
	}
	if err := full.vet(); err != nil {
		return err
	}
	previous, _ := n.applied(p.network)
	full.succeed(previous.peers)
	samePlan := n.stamp().plan == p.digest()
	if err := rundir.Remove(n.path("stamp")); err != nil {
		return err
	}
	if err := full.sync(); err != nil {
		return err
	}
	if !samePlan || len(rec.Found) > 0 {
		if err := p.forgetStaleFlows(previous.peers); err != nil {
			return err
		}
	}
	n.syncPods(p, rec)
	if err := rundir.Write(n.path("applied.json"), p.encode()); err != nil {
		return err
	}
	return n.setStamp(stamp{plan: p.digest()})
}
