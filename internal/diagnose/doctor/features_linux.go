package doctor

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// feature is a kernel build option.
type feature struct {
	option string // without CONFIG_
	module string // empty if the option cannot be built as a module
	// Without the kernel's config, an option that has no module is inferred from
	// a module that depends on it, or from a file that it creates.
	dependent, file string
}

// kernel describes the running kernel, from its config and module indexes. Doctor
// does not try a feature out, because that would load its module.
type kernel struct {
	root     fs.FS
	release  string
	options  map[string]string // nil if no config was found
	builtin  map[string]bool
	modules  map[string]bool   // nil if there is no index
	barred   map[string]string // by module, the modprobe.d file that disables it
	noLoader bool              // kernel.modules_disabled
}

type presence int

const (
	unknown presence = iota
	present
	absent
)

type answer struct {
	state    presence
	why, fix string // set only if state is absent
}

func readKernel(root fs.FS) kernel {
	read := func(name string) []byte {
		info, err := fs.Stat(root, name)
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		data, _ := fs.ReadFile(root, name) // an unreadable file counts as empty
		return data
	}
	k := kernel{root: root, release: string(bytes.TrimSpace(read("proc/sys/kernel/osrelease"))), barred: map[string]string{}}
	k.noLoader = bytes.HasPrefix(read("proc/sys/kernel/modules_disabled"), []byte("1"))
	dir := "lib/modules/" + k.release
	k.builtin, k.modules = moduleNames(read(dir+"/modules.builtin")), moduleNames(read(dir+"/modules.dep"))
	for _, config := range [][]byte{gunzip(read("proc/config.gz")), read("boot/config-" + k.release), read(dir + "/config")} {
		if k.options == nil {
			k.options = configOptions(config)
		}
	}
	rules, _ := fs.Glob(root, "etc/modprobe.d/*.conf")
	for _, name := range rules {
		for line := range strings.Lines(string(read(name))) {
			// Hardening guides disable a module with "install MODULE /bin/false".
			if f := strings.Fields(line); len(f) == 3 && f[0] == "install" && slices.Contains([]string{"true", "false"}, path.Base(f[2])) {
				k.barred[strings.ReplaceAll(f[1], "-", "_")] = "/" + name
			}
		}
	}
	return k
}

func gunzip(data []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	if data, err = io.ReadAll(r); err != nil {
		return nil // a truncated config would make options seem disabled
	}
	return data
}

func configOptions(config []byte) map[string]string {
	options := map[string]string{}
	for line := range strings.Lines(string(config)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && strings.HasPrefix(key, "CONFIG_") {
			options[key[len("CONFIG_"):]] = value
		}
	}
	if len(options) == 0 {
		return nil
	}
	return options
}

// moduleNames reads an index whose lines begin with a module's path.
func moduleNames(index []byte) map[string]bool {
	if len(index) == 0 {
		return nil
	}
	names := map[string]bool{}
	for line := range strings.Lines(string(index)) {
		file, _, _ := strings.Cut(line, ".ko")
		names[strings.ReplaceAll(path.Base(file), "-", "_")] = true
	}
	return names
}

func (k kernel) has(name string) bool {
	_, err := fs.Stat(k.root, name)
	return err == nil
}

func (k kernel) lookUp(f feature) answer {
	option := k.options[f.option]
	switch {
	case option == "y", f.module != "" && (k.builtin[f.module] || k.has("sys/module/"+f.module)):
		return answer{state: present}
	case k.modules[f.module]:
		return k.loadable(f.module)
	case k.options != nil && option == "":
		return answer{absent, "kernel " + k.release + " was built without it", "run a kernel with CONFIG_" + f.option}
	case f.module != "" && k.modules != nil && (option == "m" || k.builtin != nil):
		return answer{absent, "kernel " + k.release + " has no such module installed", "install the kernel's package of extra modules, or run a kernel with CONFIG_" + f.option}
	case k.modules[f.dependent], k.builtin[f.dependent], f.file != "" && k.has(f.file):
		return answer{state: present}
	}
	return answer{state: unknown}
}

// loadable says whether a module that is installed, but not loaded, can be loaded.
func (k kernel) loadable(module string) answer {
	switch {
	case k.barred[module] != "":
		return answer{absent, k.barred[module] + " forbids loading it", "remove the line for " + module + " from that file"}
	case k.noLoader:
		return answer{absent, "it is not loaded, and kernel.modules_disabled is 1", "list " + module + " in /etc/modules-load.d and reboot"}
	}
	return answer{state: present}
}
