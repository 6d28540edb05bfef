package conflist

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	crioConfig       = "/etc/crio/crio.conf"
	needsLoopback    = true
)

func containerdDefaults() (confDir, binDir string) { return "/etc/cni/net.d", "/opt/cni/bin" }

// usualInstallations has the distributions first: a node with one often has an
// idle containerd as well.
func usualInstallations() []installation {
	return []installation{
		{kind: Containerd, distribution: "k3s", config: "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"},
		{kind: Containerd, distribution: "rke2", config: "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"},
		{kind: Containerd, config: containerdConfig},
		{kind: CRIO, config: crioConfig, dropIns: crioConfig + ".d"},
	}
}

func usualPrograms(p installation) []string {
	switch {
	case p.kind == CRIO:
		return []string{"crio"}
	case p.distribution == "k3s":
		return []string{"/var/lib/rancher/k3s/data/current/bin/containerd"}
	case p.distribution == "rke2":
		return []string{"/var/lib/rancher/rke2/bin/containerd"}
	}
	return []string{"containerd"}
}

// runningRuntimes lists the runtimes that run beside this process: first the
// distributions', then CRI-O, which unlike containerd serves only Kubernetes.
func runningRuntimes() []installation {
	var found []installation
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		cmdline, _ := os.ReadFile(process + "/cmdline")
		args := strings.Split(strings.TrimRight(string(cmdline), "\x00"), "\x00")
		p, ok := installationOf(args)
		if !ok || !isNodeDaemon(process) {
			continue
		}
		// k3s overwrites its containerd's arguments, but the program's place tells.
		if exe, _ := os.Readlink(process + "/exe"); p.config == containerdConfig {
			if config := k3sConfig(exe); config != "" {
				p.distribution, p.config = cmp.Or(distributionOf(config), "k3s"), config
			}
		}
		p.running = true
		p.program, p.started = process+"/exe", startTime(process)
		if cwd, err := os.Readlink(process + "/cwd"); err == nil && !filepath.IsAbs(p.config) {
			p.config = filepath.Join(cwd, p.config)
		}
		found = append(found, p)
	}
	slices.SortStableFunc(found, func(a, b installation) int {
		return cmp.Or(cmp.Compare(b.distribution, a.distribution), cmp.Compare(b.kind, a.kind))
	})
	return found
}

// k3sConfig returns containerd's config if the program lies in a data directory of k3s's
// layout, DIR/data/RELEASE/bin, whatever --data-dir has named DIR.
func k3sConfig(program string) string {
	data := filepath.Dir(filepath.Dir(filepath.Dir(program)))
	config := filepath.Join(filepath.Dir(data), "agent/etc/containerd/config.toml")
	if filepath.Base(data) != "data" || !exists(config) {
		return ""
	}
	return config
}

// installationOf reads a runtime's command line.
func installationOf(args []string) (installation, bool) {
	config := flagValue(args, "c", "config")
	switch strings.TrimSpace(filepath.Base(args[0])) {
	case "containerd":
		return installation{kind: Containerd, config: cmp.Or(config, containerdConfig), distribution: distributionOf(config)}, true
	case "crio":
		return installation{kind: CRIO, config: cmp.Or(config, crioConfig), dropIns: cmp.Or(flagValue(args, "d", "config-dir"), crioConfig+".d")}, true
	}
	return installation{}, false
}

// isNodeDaemon reports whether a process is root's and in our namespaces. Any
// user can name a process containerd, and we are about to run its program; and
// the paths of one in a container mean nothing here.
func isNodeDaemon(process string) bool {
	status, _ := os.ReadFile(process + "/status")
	if !bytes.Contains(status, []byte("\nUid:\t0\t0\t")) {
		return false
	}
	for _, path := range []string{"/ns/net", "/ns/user", "/root"} {
		theirs, err := os.Stat(process + path)
		ours, _ := os.Stat("/proc/self" + path)
		if err != nil || !os.SameFile(theirs, ours) {
			return false
		}
	}
	return true
}

func startTime(process string) time.Time {
	const field, tick = 19, 10 * time.Millisecond // starttime, counted from after the name
	stat, _ := os.ReadFile(process + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var uptime unix.Timespec
	if len(fields) <= field || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	ticks, _ := strconv.ParseInt(fields[field], 10, 64)
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())).Round(0)
}
