package iptables

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	goiptables "github.com/coreos/go-iptables/iptables"
)

// Default returns the rule set that the host's plain iptables command changes.
func Default(ipv6 bool) Backend {
	b := Backend{IPv6: ipv6}
	if path := find(b.command()); path != "" {
		b.Legacy = isLegacy(path)
	} else {
		b.Legacy = !b.Installed()
	}
	return b
}

// String returns the name of the backend's command.
func (b Backend) String() string {
	if b.Legacy {
		return b.command() + "-legacy"
	}
	return b.command() + "-nft"
}

// Installed reports whether the host has a command that can change b.
func (b Backend) Installed() bool { return b.path() != "" }

func (b Backend) command() string {
	if b.IPv6 {
		return "ip6tables"
	}
	return "iptables"
}

func (b Backend) path() string {
	if path := find(b.String()); path != "" {
		return path
	}
	if path := find(b.command()); path != "" && isLegacy(path) == b.Legacy {
		return path
	}
	return ""
}

// find looks beyond PATH, which a runtime need not pass to its plugins.
func find(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// isLegacy tells the mode by the multi-call binary that path leads to, and asks
// only a wrapper for it.
func isLegacy(path string) bool {
	if target, _ := filepath.EvalSymlinks(path); strings.HasPrefix(filepath.Base(target), "xtables-") {
		return filepath.Base(target) != "xtables-nft-multi"
	}
	version, _ := exec.Command(path, "--version").Output()
	return !bytes.Contains(version, []byte("nf_tables"))
}

func (b Backend) open() (*goiptables.IPTables, error) {
	path, family := b.path(), goiptables.ProtocolIPv4
	if path == "" {
		return nil, fmt.Errorf("%s is not installed", b)
	}
	if b.IPv6 {
		family = goiptables.ProtocolIPv6
	}
	return goiptables.New(goiptables.Path(path), goiptables.IPFamily(family), goiptables.Timeout(int(lockWait.Seconds())))
}

// fill creates or rewrites c in one transaction. go-iptables would start a
// process for each rule.
func (b Backend) fill(c Chain) error {
	cmd := exec.Command(b.path()+"-restore", "--noflush", "--wait", strconv.Itoa(int(lockWait.Seconds())))
	cmd.Stdin = strings.NewReader(fmt.Sprintf("*%s\n:%s - [0:0]\n%s\nCOMMIT\n", c.Hook.table, c.name(), strings.Join(c.lines(), "\n")))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Path, err, bytes.TrimSpace(out))
	}
	return nil
}
