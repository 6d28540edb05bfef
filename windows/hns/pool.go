package hns

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"
	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/cniresult"
	"github.com/causeway-cni/causeway/pkg/ipam"
	"github.com/causeway-cni/causeway/pkg/lease"
)

const ownIPAM = "causeway-ipam"

// pool is the network's IPAM plugin, as called for one attachment.
// causeway-ipam runs in this process.
type pool struct {
	plugin string // empty for causeway-ipam
	args   skel.CmdArgs
}

func (id identity) pool(args *skel.CmdArgs) pool {
	if id.IPAM.Type == ownIPAM {
		return pool{args: *args}
	}
	return pool{id.IPAM.Type, *args}
}

// pool gives the plugin the network's subnet, unless it has ranges of its own.
func (p *plan) pool(args *skel.CmdArgs) pool {
	return p.identity.pool(args).edit("ipam", func(old json.RawMessage) any {
		keys := map[string]any{}
		if json.Unmarshal(old, &keys) != nil || keys == nil { // absent or null
			keys = map[string]any{}
		}
		delete(keys, "subnetFile") // it has been read, and may hold IPv6 too
		if keys["subnet"] == nil && keys["ranges"] == nil {
			keys["subnet"] = p.subnet.Prefix
		}
		return keys
	})
}

// edit returns the pool with one key of its config replaced.
func (p pool) edit(key string, replace func(old json.RawMessage) any) pool {
	// None of these can fail: the config has been decoded before.
	keys := map[string]json.RawMessage{}
	_ = json.Unmarshal(p.args.StdinData, &keys)
	keys[key], _ = json.Marshal(replace(keys[key]))
	p.args.StdinData, _ = json.Marshal(keys)
	return p
}

// add leases the attachment's address. Only causeway-ipam heeds taken.
func (p pool) add(taken map[netip.Addr]bool) (*types100.Result, error) {
	if p.plugin == "" {
		return ipam.Add(&p.args, ipam.Options{InUse: func(addr netip.Addr) bool { return taken[addr] }})
	}
	path, err := p.find()
	if err != nil {
		return nil, err
	}
	out, err := (&invoke.RawExec{Stderr: os.Stderr}).ExecPlugin(context.Background(), path, p.args.StdinData, p.env("ADD").AsEnv())
	if err != nil {
		return nil, fmt.Errorf("IPAM plugin %s: %w", p.plugin, err)
	}
	cniVersion, _ := new(version.ConfigDecoder).Decode(p.args.StdinData) // the config has been decoded before
	result, err := cniresult.Parse(cniVersion, out)
	if err != nil {
		return nil, fmt.Errorf("IPAM plugin %s: read its result %q: %w", p.plugin, out, err)
	}
	return result, nil
}

// run calls a verb that has no result.
func (p pool) run(verb string) error {
	if p.plugin == "" {
		return map[string]func(*skel.CmdArgs) error{"DEL": ipam.Del, "CHECK": ipam.Check, "GC": ipam.GC, "STATUS": ipam.Status}[verb](&p.args)
	}
	path, err := p.find()
	if err != nil {
		return err
	}
	if err := invoke.ExecPluginWithoutResult(context.Background(), path, p.args.StdinData, p.env(verb), nil); err != nil {
		return fmt.Errorf("IPAM plugin %s: %w", p.plugin, err)
	}
	return nil
}

func (p pool) find() (string, error) {
	path, err := invoke.FindInPath(p.plugin, filepath.SplitList(p.args.Path))
	if err != nil {
		return "", cnierr.Config("ipam.type: %w: install it, or write %q", err, ownIPAM)
	}
	return path, nil
}

func (p pool) env(verb string) *invoke.Args {
	return &invoke.Args{Command: verb, ContainerID: p.args.ContainerID, NetNS: p.args.Netns, IfName: p.args.IfName, PluginArgsStr: p.args.Args, Path: p.args.Path}
}

// states returns the state of each lease that is kept in host-local's format.
func (p pool) states() (map[types.GCAttachment]lease.State, error) {
	leases, err := ipam.Admin{Config: p.args.StdinData}.List()
	states := map[types.GCAttachment]lease.State{}
	for _, l := range leases {
		states[types.GCAttachment(l.Owner)] = l.State
	}
	return states, err
}

// reserved returns the addresses that no pod may have, whether or not an
// endpoint holds them yet. Base + 2 is the host's endpoint on a bridge; on an
// overlay it is the first that host-local gives, so usually kube-proxy's source VIP.
func (p *plan) reserved(from pool) map[netip.Addr]bool {
	taken := map[netip.Addr]bool{p.nth(0): true, p.nth(1): true, p.nth(2): true, p.subnet.Gateway: true, netipx.PrefixLastIP(p.subnet.Prefix): true}
	// The source VIP is leased under the HNS network's name, which need not be ours.
	ours, _ := ipam.Locate(from.args.StdinData) // if this fails, so does the lease
	for theirs := range map[lease.Location]bool{{Network: p.network.Name}: true, {DataDir: ours.DataDir, Network: p.network.Name}: true} {
		if theirs == ours {
			continue
		}
		leases, _ := lease.Read(theirs) // most often there are none
		for _, l := range leases {
			taken[l.Addr] = taken[l.Addr] || l.State == lease.Reserved
		}
	}
	return taken
}

// checkPool fails if IPAM cannot work, or has a range that HNS would refuse.
func (p *plan) checkPool(args *skel.CmdArgs) error {
	from := p.pool(args)
	layout, _ := ipam.Describe(from.args.StdinData) // STATUS reports it, unless it is another plugin's dialect
	for _, s := range layout.Subnets {
		if !s.Prefix.Overlaps(p.subnet.Prefix) {
			return cnierr.Config("ipam: %s is outside the subnet %s of network %s: remove the range, and that subnet is used", s.Prefix, p.subnet.Prefix, p.network.Name)
		}
	}
	return from.run("STATUS")
}

// addressOf returns the one address of IPAM's result, if HNS would take it.
func (p *plan) addressOf(result *types100.Result) (netip.Addr, error) {
	fix := fmt.Sprintf("remove its ranges, so that it uses the subnet %s of network %s", p.subnet.Prefix, p.network.Name)
	if len(result.IPs) != 1 {
		return netip.Addr{}, cnierr.Config("ipam: it gives %d addresses, and an endpoint takes one: %s", len(result.IPs), fix)
	}
	addr, _ := netipx.FromStdIP(result.IPs[0].Address.IP)
	if !p.subnet.Prefix.Contains(addr) {
		return addr, cnierr.Config("ipam: it gives the address %s, which is outside the subnet: %s", addr, fix)
	}
	if hop, ok := netipx.FromStdIP(result.IPs[0].Gateway); ok && !p.subnet.Prefix.Contains(hop) {
		return addr, cnierr.Config(`ipam: it gives the gateway %s, which is outside the subnet %s of network %s: remove "gateway"`, hop, p.subnet.Prefix, p.network.Name)
	}
	return addr, nil
}
