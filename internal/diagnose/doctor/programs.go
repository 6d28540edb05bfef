package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/utils"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/causeway-cni/causeway/conflist"
)

func init() { checks = append(checks, checkPrograms) }

// checkPrograms checks that the runtime can run each plugin and decode its result.
func checkPrograms(n *node) (findings []Finding) {
	if n.runtime == nil {
		return nil
	}
	rules := n.runtime.Rules(conflist.ConfDir{})
	if n.runtime.NeedsLoopback {
		for _, f := range n.program(rules, "", "loopback", "") {
			f.ID, f.Message = "loopback-missing", f.Message+"; containerd runs it for every pod"
			findings = append(findings, f)
		}
	}
	chains := slices.Clone(n.networks)
	for _, d := range n.dirs {
		for _, f := range d.Files {
			if f.chosen() && f.entry.Network.IsMultus() {
				multus := *f.entry.Network
				multus.File = f.path
				chains = append(chains, &multus)
			}
		}
	}
	for _, network := range chains {
		findings = append(findings, n.chain(rules, network)...)
	}
	return findings
}

func (n *node) chain(rules conflist.Rules, network *conflist.Network) (findings []Finding) {
	if utils.ValidateNetworkName(network.Name) != nil {
		findings = append(findings, about("network-name", Error, network.File, "the network's name is %.100q, which the runtime refuses at each pod", network.Name).
			fix(`set "name" to letters, digits, dots, hyphens and underscores`))
	}
	wanted := cmp.Or(network.CNIVersion, "0.1.0")
	if newer, _ := version.GreaterThan(wanted, rules.NewestCNI()); newer || !slices.Contains(version.All.SupportedVersions(), wanted) {
		findings = append(findings, about("cni-version", Error, network.File, "cniVersion is %.20q, and %s decodes results only of the versions up to %s",
			wanted, strings.TrimSpace(string(rules.Kind)+" "+rules.Version), rules.NewestCNI()).
			fix(`set "cniVersion" to "1.0.0", and list newer versions in "cniVersions", which older runtimes ignore`))
		wanted = ""
	}
	for _, p := range network.Plugins {
		findings = append(findings, n.program(rules, network.File, p.Type, wanted)...)
		for _, name := range calledBy(p) {
			findings = append(findings, n.program(rules, network.File, name, wanted)...)
		}
	}
	return findings
}

// calledBy returns the plugins to which p delegates.
func calledBy(p conflist.Plugin) []string {
	var config struct{ Delegate struct{ Type string } }
	_ = json.Unmarshal(p.Config, &config) // a key of the wrong type names no delegate
	switch ipam := p.IPAM(); {
	case p.Type == "flannel":
		fallback := "bridge"
		if runtime.GOOS == "windows" {
			fallback = "win-bridge"
		}
		return []string{cmp.Or(config.Delegate.Type, fallback), cmp.Or(ipam, "host-local")}
	case ipam == "", ipam == "causeway-ipam" && strings.HasPrefix(p.Type, "causeway-"): // it is built in
		return nil
	default:
		return []string{ipam}
	}
}

// program checks that a plugin's binary runs and, unless wanted is empty, that it
// supports that CNI version.
func (n *node) program(rules conflist.Rules, file, name, wanted string) []Finding {
	supported, err := rules.Versions(name)
	dirs := strings.Join(n.runtime.BinDirs, ", ")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fix := "install the plugin there"
		if strings.HasPrefix(name, "causeway-") || slices.Contains([]string{"loopback", "portmap", "bandwidth"}, name) {
			fix = "run causeway install, or " + fix
		}
		return []Finding{about("binary-missing", Error, file, "the program %.100q is not in %s", name, dirs).fix("%s", fix)}
	case err != nil:
		return []Finding{about("binary-broken", Error, file, "%v", err).fix("check that it is whole, executable and built for this machine")}
	case wanted != "" && !slices.Contains(supported, wanted):
		return []Finding{about("plugin-version", Error, file, "the runtime asks for CNI version %s, but %s has only %s", wanted, name, strings.Join(supported, ", ")).
			fix(`upgrade the plugin, or keep "cniVersion" and "cniVersions" to what every plugin of the chain has`)}
	}
	return nil
}
