package ciliumconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
	"github.com/causeway-cni/causeway/internal/kernel/namespace"
)

// ErrNoAgent is Read's error if no Cilium agent runs on the node.
var ErrNoAgent = errors.New("no cilium-agent runs on this node")

// Read takes the ConfigMaps from where the node's running agent has them mounted. So it
// needs no API server, and sees what that agent goes by.
func Read() (Config, error) {
	root, args, err := findAgent()
	if err != nil {
		return Config{}, err
	}
	flags := parseFlags(args)
	c := Config{Keys: map[string]string{}}
	if dir := flags["config-dir"]; dir != "" {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil {
			return Config{}, err
		}
		for _, entry := range entries {
			if value, err := regularfile.Read(filepath.Join(root, dir, entry.Name())); err == nil { // the kubelet adds directories
				c.Keys[entry.Name()] = strings.TrimSpace(string(value))
			}
		}
	}
	maps.Copy(c.Keys, flags)
	data, err := regularfile.Read(filepath.Join(root, "/etc/config/ip-masq-agent"))
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	var list struct {
		NonMasqueradeCIDRs []netip.Prefix `json:"nonMasqueradeCIDRs"`
	}
	if err := errors.Join(err, yaml.Unmarshal(data, &list)); err != nil {
		return c, fmt.Errorf("the ConfigMap ip-masq-agent: %w", err)
	}
	c.NonMasquerade = list.NonMasqueradeCIDRs
	return c, nil
}

// parseFlags returns the agent's flags, which have the names of the ConfigMap's keys and override them.
func parseFlags(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		arg, isFlag := strings.CutPrefix(arg, "--")
		switch key, value, hasValue := strings.Cut(arg, "="); {
		case !isFlag:
		case hasValue:
			flags[key] = value
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			flags[key] = args[i+1]
		default:
			flags[key] = "true"
		}
	}
	return flags
}

// findAgent returns the root directory and the command line of the agent in our network namespace.
func findAgent() (root string, args []string, err error) {
	own, ownErr := os.Readlink("/proc/thread-self/ns/net")
	processes, err := namespace.Processes()
	if err = errors.Join(ownErr, err); err != nil {
		return "", nil, err
	}
	for _, process := range processes {
		commandLine, _ := os.ReadFile(process + "/cmdline") // a process may end at any time
		args := strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")
		if network, _ := os.Readlink(process + "/ns/net"); filepath.Base(args[0]) == "cilium-agent" && network == own {
			return process + "/root", args, nil
		}
	}
	return "", nil, ErrNoAgent
}
