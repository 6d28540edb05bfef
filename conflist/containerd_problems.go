package conflist

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/file/jsonfile"
)

const problemCRIDisabled = "cri-disabled"

var cniKeys = []string{"bin_dir", "bin_dirs", "conf_dir", "max_conf_num", "setup_serially", "conf_template", "ip_pref", "use_internal_loopback"}

func (r *Runtime) problem(id string, fatal bool, file, fix, format string, args ...any) {
	r.Problems = append(r.Problems, ConfigProblem{ID: id, Fatal: fatal, File: file, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// inspect notes what containerd would ignore or refuse in a file that it reads
// as of a version. Of the sections that count, the first is that version's own.
func (r *Runtime) inspect(f configFile, version int, sections ...string) {
	if slices.ContainsFunc(f.disabled, func(name string) bool { return name == sectionV1 || name == sectionV2 || name == sectionV3 }) {
		r.problem(problemCRIDisabled, true, f.path, "remove it from disabled_plugins and restart containerd",
			"the CRI plugin is disabled, so this containerd runs no pods and loads no CNI config")
	}
	if r.Version != "" && f.version > r.newestConfig() {
		r.problem("config-version", true, f.path, fmt.Sprintf("write a config of version %d, or upgrade containerd", r.newestConfig()),
			"version = %d is newer than containerd %s knows", f.version, r.Version)
	}
	fix := fmt.Sprintf("name the section [plugins.%q.cni], or put the version that goes with its name at the top of the file; then restart containerd", sections[0])
	for _, name := range slices.Sorted(maps.Keys(f.plugins)) {
		section := subtable(f.plugins, name)
		cni := subtable(section, "cni")
		switch {
		case name == "io" && (subtable(section, "containerd", "grpc", "v1", "cri", "cni") != nil || subtable(section, "containerd", "cri", "v1", "runtime", "cni") != nil):
			r.problem("config-section", true, f.path, fix, "the plugin's name in the CNI section lacks its quotes, so the section does not count")
		case cni == nil:
		case !slices.Contains(sections, name):
			r.problem("config-section", true, f.path, fix,
				"the CNI section is under plugins.%.64q, which does not count, as containerd reads this config as version %d", name, version)
		case name != sections[0] && r.Version == "" && f.path == r.ConfigFiles[0]:
			r.problem("config-section", false, f.path, fix,
				"the CNI section is under plugins.%q, which in a config of version %d counts only in some releases of containerd", name, version)
			fallthrough
		default:
			r.inspectKeys(f.path, name, cni)
		}
	}
}

func (r *Runtime) inspectKeys(file, section string, cni table) {
	for _, key := range slices.Sorted(maps.Keys(cni)) {
		fix := ""
		switch {
		case !slices.Contains(cniKeys, key):
			nearest, _ := jsonfile.Nearest(key, cniKeys)
			fix = fmt.Sprintf("did you mean %q?", nearest)
		case key == "bin_dir" && cni[key] != "" && section == sectionV3 && r.droppedBinDir():
			fix = "write bin_dirs, with a list"
		case key == "bin_dirs" && before(r.Version, 2, 1):
			fix = "write bin_dir, or use containerd 2.1 or later"
		case key == "use_internal_loopback" && before(r.Version, 2, 0):
			fix = "remove it, or use containerd 2.0 or later"
		default:
			continue
		}
		r.problem("config-key", false, file, fix, "%s ignores the key %.64q in the CNI section", strings.TrimSpace("containerd "+r.Version), key)
	}
}

// noteReplaced notes the CNI settings that a file of containerd 1.x wipes out.
func (r *Runtime) noteReplaced(f configFile, earlier, section table) {
	var lost []string
	for _, key := range cniKeys {
		if subtable(earlier, "cni")[key] != nil && subtable(section, "cni")[key] == nil {
			lost = append(lost, key)
		}
	}
	if lost != nil {
		r.problem("config-import", false, f.path, "repeat the CNI section in this file and restart containerd",
			"in containerd %s this import replaces the whole CRI section, so these keys are lost: %s", r.Version, strings.Join(lost, ", "))
	}
}
