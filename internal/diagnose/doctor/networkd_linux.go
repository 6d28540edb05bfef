package doctor

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// networkdKeys are on by default. With them, systemd-networkd deletes the routes and
// routing rules that it did not make.
var networkdKeys = []string{"ManageForeignRoutes", "ManageForeignRoutingPolicyRules"}

// ourDevices matches the gateway devices, the peers' devices, the host ends, the agent's overlay,
// and the devices on which remap keeps an address.
const ourDevices = "cwg* cwp* cwv* cwnodes cnicw*"

// networkdFindings reports a systemd-networkd that will undo our state.
func networkdFindings() (findings []Finding) {
	const restart = " && systemctl restart systemd-networkd && causeway apply"
	managed := networkdLinks()
	if len(managed) == 0 || !networkdRuns() {
		return nil
	}
	if on := networkdKeysOn(); len(on) > 0 {
		findings = append(findings, about("networkd-foreign", Warning, "", "systemd-networkd runs with %s on, so it deletes Causeway's routes and routing rules whenever it configures a device", strings.Join(on, " and ")).
			fix(`run: mkdir -p /etc/systemd/networkd.conf.d && printf '[Network]\n%s=no\n' >/etc/systemd/networkd.conf.d/zz-causeway.conf`+restart, strings.Join(networkdKeys, `=no\n`)))
	}
	for _, device := range slices.Sorted(maps.Keys(managed)) {
		if slices.ContainsFunc(strings.Fields(ourDevices), func(pattern string) bool { is, _ := filepath.Match(pattern, device); return is }) {
			return append(findings, about("networkd-device", Warning, managed[device], "this file matches Causeway's device %s, so systemd-networkd replaces that device's addresses and settings", device).
				fix(`run: printf '[Match]\nName=%s\n[Link]\nUnmanaged=yes\n' >/etc/systemd/network/00-causeway.network`+restart, ourDevices))
		}
	}
	return findings
}

// networkdLinks returns the .network file of each device that networkd manages.
func networkdLinks() map[string]string {
	managed := map[string]string{}
	devices, _ := net.Interfaces() // checkAddresses reports the error
	for _, device := range devices {
		state := readKeys(fmt.Sprintf("/run/systemd/netif/links/%d", device.Index))
		if state["NETWORK_FILE"] != "" && state["ADMIN_STATE"] != "unmanaged" {
			managed[device.Name] = state["NETWORK_FILE"]
		}
	}
	return managed
}

// networkdRuns looks for the process, since its state files outlast it.
func networkdRuns() bool {
	own, _ := os.Readlink("/proc/thread-self/ns/net")
	processes, _ := filepath.Glob("/proc/[0-9]*")
	return slices.ContainsFunc(processes, func(process string) bool {
		name, _ := os.ReadFile(process + "/comm")
		namespace, _ := os.Readlink(process + "/ns/net")
		return string(name) == "systemd-network\n" && namespace == own // the kernel keeps 15 characters
	})
}

// networkdKeysOn reads networkd.conf and then its drop-ins, in the order of their
// names. Of files with one name, the one in the last of these directories counts.
func networkdKeysOn() []string {
	var main string
	dropIns := map[string]string{}
	for _, dir := range []string{"/lib/systemd", "/usr/lib/systemd", "/usr/local/lib/systemd", "/run/systemd", "/etc/systemd"} {
		if _, err := os.Stat(dir + "/networkd.conf"); err == nil {
			main = dir + "/networkd.conf"
		}
		paths, _ := filepath.Glob(dir + "/networkd.conf.d/*.conf")
		for _, path := range paths {
			dropIns[filepath.Base(path)] = path
		}
	}
	settings := readKeys(main)
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		maps.Copy(settings, readKeys(dropIns[name]))
	}
	return slices.DeleteFunc(slices.Clone(networkdKeys), func(key string) bool {
		return slices.Contains([]string{"0", "no", "n", "false", "f", "off"}, strings.ToLower(settings[key]))
	})
}

// readKeys returns a file's KEY=VALUE lines, whichever section they are in. A file
// that cannot be read has none.
func readKeys(path string) map[string]string {
	keys := map[string]string{}
	data, _ := regularfile.Read(path)
	for line := range strings.Lines(string(data)) {
		if key, value, ok := strings.Cut(line, "="); ok {
			keys[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return keys
}
