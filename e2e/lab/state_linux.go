package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A State describes a host's network configuration in sorted lines. Each begins
// with its kind: device, address, neighbour, route, rule, filter, nftables or
// sysctl. It leaves out what differs between two hosts that were set up alike,
// such as indexes, handles, counters and random addresses.
type State []string

// State reads the host's network configuration, with ip, tc and nft.
func (h *Host) State() State {
	h.lab.tb.Helper()
	state := State(slices.Concat(h.deviceLines(), h.iprouteLines(), h.nftablesLines(), h.sysctlLines()))
	slices.Sort(state)
	return state
}

// Without returns the state less the lines of one kind.
func (s State) Without(kind string) State {
	return slices.DeleteFunc(slices.Clone(s), func(line string) bool { return strings.HasPrefix(line, kind+" ") })
}

// Diff lists the lines in which s differs from want. It is empty if there are none.
func (s State) Diff(want State) string {
	surplus := map[string]int{}
	for _, line := range s {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var diff strings.Builder
	for _, line := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s, want)))) {
		switch {
		case surplus[line] > 0:
			fmt.Fprintf(&diff, "extra:   %s\n", line)
		case surplus[line] < 0:
			fmt.Fprintf(&diff, "missing: %s\n", line)
		}
	}
	return diff.String()
}

func (h *Host) deviceLines() (lines []string) {
	var devices []struct {
		Ifname, Ifalias, Master, Group, Qdisc string
		MTU                                   int
		Flags                                 []string
		Linkinfo                              struct {
			Kind string          `json:"info_kind"`
			Data json.RawMessage `json:"info_data"`
		}
	}
	h.lab.must(json.Unmarshal([]byte(h.Run("ip", "-details", "-json", "link")), &devices), "%s: list devices", h.Name)
	for _, d := range devices {
		line := fmt.Sprintf("device %s %s up %t mtu %d master %q group %s qdisc %s alias %q",
			d.Ifname, d.Linkinfo.Kind, slices.Contains(d.Flags, "UP"), d.MTU, d.Master, d.Group, d.Qdisc, d.Ifalias)
		if d.Linkinfo.Kind == "vxlan" {
			line += " " + string(d.Linkinfo.Data)
		}
		lines = append(lines, line)
	}
	return lines
}

// The program bridge is taken from beside tc, since a plugin has the same name.
const iprouteScript = `
	ip -oneline address | cut -d' ' -f2- | sed 's/^/address /'
	{ ip neighbour show nud permanent; "$(dirname "$(command -v tc)")/bridge" fdb | grep ' dst ' || true; } | sed 's/^/neighbour /'
	for family in -4 -6; do
		ip $family -oneline route show table all | sed "s/^/route $family /"
		ip $family rule | sed "s/^/rule $family /"
	done
	for dev in $(tc qdisc | awk '$2 == "clsact" || $2 == "ingress" { print $5 }'); do
		for hook in ingress egress; do tc filter show dev $dev $hook | sed "s/^filter/filter $dev $hook/"; done
	done`

var (
	// The kernel makes these of its own accord, some time after a device has come up.
	automatic = regexp.MustCompile(`^address .* fe80:.*scope link|^route -6 (local fe80:|anycast fe80:|fe80::/64|multicast )`)
	transient = regexp.MustCompile(` id \d+| linkdown| tentative`)
)

func (h *Host) iprouteLines() (lines []string) {
	for line := range strings.Lines(h.Sh(iprouteScript)) {
		if !automatic.MatchString(line) {
			lines = append(lines, strings.Join(strings.Fields(transient.ReplaceAllString(line, "")), " "))
		}
	}
	return lines
}

// nftablesLines has a line for each object and each element of a set or map. A
// rule's line has its position in its chain.
func (h *Host) nftablesLines() (lines []string) {
	var ruleset struct{ Nftables []map[string]map[string]any }
	h.lab.must(json.Unmarshal([]byte(h.Run("nft", "--stateless", "--json", "list", "ruleset")), &ruleset), "%s: list the ruleset", h.Name)
	rules := map[string]int{}
	for _, entry := range ruleset.Nftables {
		delete(entry, "metainfo")
		for kind, object := range entry {
			if kind == "rule" {
				chain := fmt.Sprint(object["family"], " ", object["table"], " ", object["chain"])
				rules[chain]++
				object["position"] = rules[chain]
			}
			elements, _ := object["elem"].([]any)
			for _, element := range elements {
				lines = append(lines, fmt.Sprint("nftables element ", object["family"], " ", object["table"], " ", object["name"], " ", element))
			}
			for _, key := range []string{"elem", "handle", "packets", "bytes"} {
				delete(object, key)
			}
			lines = append(lines, fmt.Sprint("nftables ", kind, " ", object))
		}
	}
	return lines
}

func (h *Host) sysctlLines() (lines []string) {
	h.Must(func() error {
		paths, err := filepath.Glob("/proc/sys/net/ipv[46]/conf/*/*")
		for _, path := range paths {
			if filepath.Base(path) == "stable_secret" { // which cannot be read until it is set
				continue
			}
			value, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			lines = append(lines, fmt.Sprintf("sysctl %s = %s", strings.TrimPrefix(path, "/proc/sys/"), strings.TrimSpace(string(value))))
		}
		return err
	})
	return lines
}
