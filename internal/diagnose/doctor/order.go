package doctor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/file/textfile"
	"github.com/causeway-cni/causeway/pkg/remap"
)

func init() { checks = append(checks, checkOrder) }

// checkOrder checks which of a directory's files the runtime attaches to pods.
func checkOrder(n *node) (findings []Finding) {
	for _, d := range n.dirs {
		findings = slices.Concat(findings, n.noNetwork(d), n.several(d), n.shadowing(d), ignoredNames(d))
	}
	return findings
}

func (n *node) noNetwork(d Directory) []Finding {
	r := n.runtime
	if slices.ContainsFunc(d.Files, func(f File) bool { return f.chosen() || f.Fate == conflist.Fatal }) {
		return nil
	}
	f := about("no-network", Error, d.Path, "%s finds no usable network here, so no pod starts and the node is NotReady", r.Kind)
	switch {
	case r.DefaultNetwork != "":
		f.Message = fmt.Sprintf("cni_default_network is %q, and no usable file has that name, so no pod starts", r.DefaultNetwork)
		f.Fix = "remove cni_default_network from CRI-O's config, or set it to the network's name, and restart CRI-O"
	case r.ConfTemplate != "":
		f.Fix = "check that the node has a pod CIDR: containerd then writes a file from " + r.ConfTemplate
	default:
		f.Fix = "run causeway install, or start the cluster's network add-on"
	}
	return []Finding{f}
}

func (n *node) several(d Directory) []Finding {
	var attached []string
	for _, f := range d.Files {
		// A loopback network adds no interface, so it counts only if it comes first.
		if f.Fate == conflist.Attached && (attached == nil || f.Plugins[0] != "loopback") {
			attached = append(attached, fmt.Sprintf("%s as %s", f.Name, f.Interface))
		}
	}
	if len(attached) < 2 {
		return nil
	}
	return []Finding{about("several-networks", Error, d.Path,
		"max_conf_num is %d, so every pod gets %s; its address is eth0's, and a failure of any fails the pod", d.MaxConfNum, strings.Join(attached, " and ")).
		fix("move all but one file out of the directory, as causeway install --exclusive does; or set max_conf_num = 1 and restart containerd")}
}

// clusterPlugins give addresses that other nodes can reach.
var clusterPlugins = []string{
	"flannel", "calico", "cilium-cni", "weave-net", "antrea", "kube-ovn", "ovn-k8s-cni-overlay", "aws-cni", "azure-vnet",
	"sdnoverlay", "sdnbridge", "win-overlay", "win-bridge", "causeway-veth", "causeway-hns",
}

func spansCluster(n *conflist.Network) bool {
	return slices.Contains(clusterPlugins, n.Plugins[0].Type)
}

// shadowing reports each file that the runtime skips because another sorts first.
// That is an error if the skipped file is clearly the intended one, a note if the
// first file is, and otherwise a warning.
func (n *node) shadowing(d Directory) (findings []Finding) {
	if len(d.inForce) == 0 {
		return nil
	}
	first := d.Files[slices.IndexFunc(d.Files, File.chosen)]
	winner, ours := d.inForce[0], slices.ContainsFunc(d.inForce, (*conflist.Network).UsesCauseway)
	if winner.Plugins[0].Type == "loopback" {
		findings = append(findings, about("loopback-first", Error, first.path, "the first network is a loopback, so pods get no eth0").
			fix("move the file out of the directory: the runtime sets up lo by itself"))
	}
	for _, f := range d.Files {
		if f.Fate != conflist.Shadowed {
			continue
		}
		loser := f.entry.Network
		if _, chained := winner.Plugin(remap.PluginType); chained && loser.Name == winner.Name && !loser.UsesCauseway() && loser.Plugins[0].Type == winner.Plugins[0].Type {
			findings = append(findings, staleCopy(winner, f)...)
			continue
		}
		finding := about("shadowed", Error, f.path, "%s wins, so pods get network %q (%s) and not %q (%s)",
			first.Name, winner.Name, winner.Plugins[0].Type, loser.Name, loser.Plugins[0].Type)
		switch {
		case loser.UsesCauseway() && !ours:
			finding.Fix = "run causeway install again, or move " + first.Name + " out of the directory; then recreate the pods"
		case ours, loser.Plugins[0].Type == "loopback", spansCluster(winner) && !spansCluster(loser):
			finding.Severity, finding.Fix = Note, "none, if that is meant; the file takes over if "+first.Name+" is removed"
		case spansCluster(winner) == spansCluster(loser):
			finding.Severity, finding.Fix = Warning, "move the file that you do not want out of the directory; if that is "+first.Name+", recreate the pods"
		default:
			finding.Message += "; other nodes may have no route to those addresses"
			finding.Fix = "move " + first.Name + " out of the directory and recreate the pods; max_conf_num = 0 is no cure, as it attaches both"
		}
		switch {
		case finding.Severity == Note:
		case first.entry.Network.IsMultus():
			finding.Fix = "make " + f.Name + " Multus's default network: give it the first name after Multus's own file, restart Multus, and recreate the pods"
		case n.runtime.DefaultNetwork != "":
			finding.Fix = fmt.Sprintf("set cni_default_network to %q in CRI-O's config, restart CRI-O, and recreate the pods", loser.Name)
		}
		findings = append(findings, finding)
	}
	return findings
}

// staleCopy compares the chain that install --chain made with its primary's file.
func staleCopy(chain *conflist.Network, primary File) []Finding {
	for _, p := range primary.entry.Network.Plugins {
		if !slices.ContainsFunc(chain.Plugins, func(q conflist.Plugin) bool { return samePlugin(p, q) }) {
			return []Finding{about("chain-stale", Warning, chain.File, "this is a copy of %s with Causeway added, but plugin %s has changed there, and pods get the copy", primary.Name, p.Type).
				fix("run causeway install --chain again")}
		}
	}
	return nil
}

// ignoredNames finds configs that the runtime ignores because of their extension.
func ignoredNames(d Directory) (findings []Finding) {
	entries, _ := os.ReadDir(d.Path) // loadDirectory has reported any error
	ours := slices.ContainsFunc(d.inForce, (*conflist.Network).UsesCauseway)
	for _, e := range entries {
		if e.IsDir() || slices.ContainsFunc(d.Files, func(f File) bool { return f.Name == e.Name() }) {
			continue
		}
		path, lower := filepath.Join(d.Path, e.Name()), strings.ToLower(strings.TrimSpace(e.Name()))
		if strings.HasSuffix(lower, ".cilium_bak") && !ours && mentionsCauseway(path) {
			findings = append(findings, about("name-ignored", Error, path, "Cilium has renamed this file, so the runtime does not load it").
				fix("set cni.exclusive=false in Cilium, and run causeway install again"))
		} else if slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(strings.TrimSuffix(lower, ".txt"))) {
			findings = append(findings, about("name-ignored", Warning, path, "the runtime ignores this file because of how its name ends").
				fix("end the name in .conflist, .conf or .json, in lower case; or remove the file"))
		}
	}
	return findings
}

func mentionsCauseway(path string) bool {
	data, _ := textfile.ReadRaw(path, 16<<20)
	return bytes.Contains(data, []byte(`"causeway-`))
}
