package remap

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/cniresult"
	"github.com/causeway-cni/causeway/internal/cni/plugin"
	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
	"github.com/causeway-cni/causeway/internal/file/rundir"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// call is an ADD or a CHECK.
type call struct {
	*Config
	args       *skel.CmdArgs
	cniVersion string
	result     *types100.Result
	pod        *pod
}

func newCall(args *skel.CmdArgs) (*call, error) {
	config, err := ParseConfig(args.StdinData)
	if err != nil {
		return nil, err
	}
	var conf cniresult.Chained
	if err := json.Unmarshal(args.StdinData, &conf); err != nil {
		return nil, cnierr.Config("%s config: %w", PluginType, err)
	}
	c := &call{Config: config, args: args, cniVersion: conf.CNIVersion}
	if c.result, err = conf.Previous(PluginType); err != nil {
		return nil, err
	}
	if c.pod, err = attachmentOf(args.Netns, args.IfName, c.result).open(); err != nil {
		return nil, err
	}
	if err := c.pod.findGateways(); err != nil {
		c.pod.conn.Close()
		return nil, err
	}
	return c, nil
}

// Add is the CNI verb ADD. It prints the result.
func Add(args *skel.CmdArgs) error {
	c, err := newCall(args)
	if err != nil {
		return err
	}
	defer c.pod.conn.Close()
	done, err := c.addSteady()
	if !done {
		err = c.addRepairing()
	}
	if err != nil {
		return err
	}
	return cniresult.Print(c.result, c.cniVersion)
}

// addSteady attaches the pod if the node is as planned, beside other ADDs.
// Whatever else it finds, errors too, it leaves for addRepairing.
func (c *call) addSteady() (done bool, err error) {
	s, err := c.settings()
	if err != nil {
		return c.PeersFile == "", err
	}
	n, err := openNode(c.Network, false)
	if err != nil {
		return true, err
	}
	defer n.close()
	p, err := n.strictPlan(s, c.pod.subnets())
	if err != nil {
		return false, nil
	}
	if intact, _ := n.intact(p); !intact {
		return false, nil
	}
	return true, c.attach(n, p)
}

// addRepairing makes the node match the config or, if a peers file is broken, the
// last one that worked, and attaches the pod.
func (c *call) addRepairing() error {
	n, err := openNode(c.Network, true)
	if err != nil {
		return err
	}
	defer n.close()
	var p *plan
	s, err := c.settings() // again: the file may have changed while we waited
	if err == nil {
		p, err = n.strictPlan(s, c.pod.subnets())
	}
	if err == nil {
		err = n.repair(p)
	}
	if err == nil {
		c.keepAsLastGood(s)
		return c.attach(n, p)
	}
	last, ok := c.lastGood(n.records)
	if !ok {
		return err
	}
	pluginlog.Printf("network %s: keeping the last good peers: %v", c.Network, err)
	if p, err = survey(n.conn, last, c.pod.subnets()); err != nil {
		return err
	}
	if err := n.repair(p); err != nil {
		return err
	}
	return c.attach(n, p)
}

// repair applies p unless another ADD has just done so, and logs what it changed.
func (n *node) repair(p *plan) error {
	if intact, _ := n.intact(p); intact {
		return nil
	}
	rec := &drift.Reconciler{}
	err := n.applyOrRevert(p, rec)
	if len(rec.Found) > 0 {
		pluginlog.Printf("network %s: repairing: %s", p.network, summary(rec.Found))
	}
	for _, fault := range p.faults {
		pluginlog.Printf("network %s: %v", p.network, fault)
	}
	return err
}

func summary(faults []string) string {
	const most = 8
	if len(faults) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(faults[:most], "; "), len(faults)-most)
	}
	return strings.Join(faults, "; ")
}

// attach gives the pod its routes, and adds them to the result. It runs under the
// lock, so a later plan is sure to find the pod's record.
func (c *call) attach(n *node, p *plan) error {
	routes := c.pod.routes(p)
	err := c.pod.conn.EnsureRoutes(&drift.Reconciler{}, routes, nil)
	if err == nil {
		record, _ := json.Marshal(c.pod.attachment) // plain data
		err = rundir.Write(n.attachmentPath(c.args.ContainerID, c.args.IfName), record)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("in %s: %w", c.args.Netns, err), c.pod.removeRoutes())
	}
	for _, r := range routes {
		c.result.Routes = append(c.result.Routes, &types.Route{Dst: *netipx.PrefixIPNet(r.Dst), GW: r.Via.AsSlice(), MTU: r.MTU, Priority: r.Metric})
	}
	return nil
}

// Check is the CNI verb CHECK. It compares the kernel with the settings last
// applied, not with a peers file that may have been edited since.
func Check(args *skel.CmdArgs) error {
	c, err := newCall(args)
	if err != nil {
		return err
	}
	defer c.pod.conn.Close()
	n, err := openNode(c.Network, false)
	if err != nil {
		return err
	}
	defer n.close()
	s, err := c.settings()
	if applied, ok := n.applied(c.Network); ok && (err == nil || c.PeersFile != "") {
		s, err = applied, nil
	}
	if err != nil {
		return err
	}
	p, err := survey(n.conn, s, c.pod.subnets())
	if err != nil {
		return err
	}
	rec := &drift.Reconciler{DryRun: true}
	if err := (&pass{plan: p, Reconciler: rec, conn: n.conn, samePlan: true}).run(); err != nil {
		return err
	}
	onNode := len(rec.Found)
	if err := c.pod.ensure(rec, c.pod.routes(p)); err != nil {
		return err
	}
	for i := onNode; i < len(rec.Found); i++ {
		rec.Found[i] = "in the pod, " + rec.Found[i]
	}
	if len(rec.Found) > 0 {
		return fmt.Errorf("network %s differs from its plan: %s: run causeway apply", c.Network, summary(rec.Found))
	}
	return nil
}

// networkOf finds a network's records whatever else is wrong with its config.
func networkOf(args *skel.CmdArgs) (records, error) {
	var conf struct {
		Name string `json:"name"`
	}
	if err := json.Unmarshal(args.StdinData, &conf); err != nil {
		return "", cnierr.Config("%s config: %w", PluginType, err)
	}
	return recordsOf(conf.Name)
}

// Del is the CNI verb DEL. It succeeds whatever it finds, because a failure would
// keep the earlier plugins from releasing the pod's address.
func Del(args *skel.CmdArgs) error {
	r, err := networkOf(args)
	if err == nil {
		err = rundir.Remove(r.attachmentPath(args.ContainerID, args.IfName))
	}
	if p, missing := (attachment{NetNS: args.Netns, IfName: args.IfName}).open(); missing == nil {
		defer p.conn.Close()
		err = errors.Join(err, p.removeRoutes())
	}
	if err != nil {
		pluginlog.Printf("DEL %s %s: %v", args.ContainerID, args.IfName, err)
	}
	return nil
}

// GC is the CNI verb GC. It forgets the attachments that the runtime does not list.
func GC(args *skel.CmdArgs) error {
	valid, err := plugin.ValidAttachments(args.StdinData)
	if err != nil {
		return err
	}
	r, err := networkOf(args)
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, a := range valid {
		keep[r.attachmentPath(a.ContainerID, a.IfName)] = true
	}
	entries, _ := os.ReadDir(r.path("pods"))
	for _, entry := range entries {
		if path := r.path("pods", entry.Name()); !keep[path] && !strings.HasPrefix(entry.Name(), ".") {
			err = errors.Join(err, rundir.Remove(path))
		}
	}
	return err
}

// Ready is the CNI verb STATUS. It fails only if ADD would refuse the config: a
// failure turns the node NotReady, which an unreachable peer must not.
func Ready(args *skel.CmdArgs) error {
	c, err := ParseConfig(args.StdinData)
	if err == nil {
		err = c.acceptable()
	}
	if err != nil {
		return cnierr.NotAvailable("%w", err)
	}
	return nil
}

func (c *Config) acceptable() error {
	r, err := recordsOf(c.Network)
	if err != nil {
		return err
	}
	if _, ok := c.lastGood(r); ok {
		return nil
	}
	s, err := c.settings()
	if err != nil {
		return err
	}
	conn, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	p, err := survey(conn, s, nil)
	if err != nil {
		return err
	}
	return p.refusal()
}
