package iptables

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	goiptables "github.com/coreos/go-iptables/iptables"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

const lockWait = 60 * time.Second

// Hook is a built-in chain.
type Hook struct {
	table, chain string
	number       int
}

// The built-in chains that jump to ours.
var (
	Forward     = Hook{"filter", "FORWARD", unix.NF_INET_FORWARD}
	Postrouting = Hook{"nat", "POSTROUTING", unix.NF_INET_POST_ROUTING}
)

// Chain describes an owner's rules, which the end of Hook jumps to. A chain
// with no rules should not exist.
type Chain struct {
	Hook  Hook
	Owner string
	// Rules are spelt as "iptables -S" prints them after the chain's name.
	// They reach iptables-restore as they are, so callers must vet their words.
	Rules []string
}

func digest(text string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(text))
	return h.Sum32()
}

// stem begins the name of every chain that the owner ever had.
func (c Chain) stem() string { return fmt.Sprintf("CAUSEWAY-%08X-", digest(c.Owner)) }

func (c Chain) name() string {
	return fmt.Sprintf("%s%08X", c.stem(), digest(strings.Join(c.Rules, "\n")))
}

// Backend is one of the rule sets that a host can have side by side.
type Backend struct{ IPv6, Legacy bool }

// Backends returns the two rule sets of a family.
func Backends(ipv6 bool) []Backend { return []Backend{{ipv6, false}, {ipv6, true}} }

// State is what the kernel says of a Chain.
type State struct {
	Hooked  bool // the built-in chain exists
	Current bool // it jumps to the wanted chain, which has as many rules as it should
	drops   bool // the built-in chain's policy; known only if Current is false
}

// Probe asks the kernel about c. It starts no process, and its cost does not
// grow with others' rules. It misses a rule that was replaced in place.
func (b Backend) Probe(c Chain) (State, error) {
	probe := b.probeNFT
	if b.Legacy {
		probe = b.probeLegacy
	}
	state, err := probe(c)
	if err != nil {
		return State{}, fmt.Errorf("read the %s chain of %s: %w", c.Hook.chain, b, err)
	}
	return state, nil
}

// Drops reports whether the policy of hook is DROP.
func (b Backend) Drops(hook Hook) (bool, error) {
	state, err := b.Probe(Chain{Hook: hook})
	return state.drops, err
}

// Intact reports whether c is in place rule for rule. It runs iptables.
func (b Backend) Intact(c Chain) (bool, error) {
	state, err := b.Probe(c)
	if err != nil || !state.Current {
		return false, err
	}
	ipt, err := b.open()
	if err != nil {
		return false, err
	}
	listed, err := ipt.List(c.Hook.table, c.name())
	if err != nil {
		return false, fmt.Errorf("%s: %w", b, err)
	}
	listed = slices.DeleteFunc(listed, func(line string) bool { return !strings.HasPrefix(line, "-A ") })
	if !slices.Equal(listed, c.lines()) {
		return false, nil
	}
	return ipt.Exists(c.Hook.table, c.Hook.chain, "-j", c.name())
}

func (c Chain) lines() []string {
	name, lines := c.name(), make([]string, len(c.Rules))
	for i, rule := range c.Rules {
		lines[i] = "-A " + name + " " + rule
	}
	return lines
}

// Write puts c in place, and then removes the owner's other chains. If c has no
// rules and the owner has no chain, it starts no process.
func (b Backend) Write(c Chain) error {
	return b.change(c, func() error { return b.write(c) })
}

// Supply is Write, unless another process has put c in place meanwhile.
func (b Backend) Supply(c Chain) error {
	return b.change(c, func() error {
		if state, err := b.Probe(c); err != nil || state.Current {
			return err
		}
		return b.write(c)
	})
}

func (b Backend) change(c Chain, f func() error) error {
	lock, err := rundir.Path("iptables.lock")
	if err != nil {
		return err
	}
	held, err := filelock.Exclusive(lock, lockWait)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := f(); err != nil {
		return fmt.Errorf("change the %s chain of %s: %w", c.Hook.chain, b, err)
	}
	return nil
}

func (b Backend) write(c Chain) error {
	list := b.chainsNFT
	if b.Legacy {
		list = b.chainsLegacy
	}
	names, err := list(c.Hook)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, c.stem()) || len(c.Rules) > 0 && name == c.name()
	})
	if len(c.Rules) == 0 && len(stale) == 0 {
		return nil
	}
	ipt, err := b.open()
	if err != nil {
		return err
	}
	if len(c.Rules) > 0 {
		if err := b.fill(c); err != nil {
			return err
		}
		if err := ipt.AppendUnique(c.Hook.table, c.Hook.chain, "-j", c.name()); err != nil {
			return err
		}
	}
	for _, name := range stale {
		err = errors.Join(err, remove(ipt, c.Hook, name))
	}
	return err
}

// remove allows for several jumps, as a rule set restored over itself has.
func remove(ipt *goiptables.IPTables, hook Hook, name string) error {
	for {
		jumped, err := ipt.Exists(hook.table, hook.chain, "-j", name)
		if err != nil {
			return err
		}
		if !jumped {
			return ipt.ClearAndDeleteChain(hook.table, name)
		}
		if err := ipt.Delete(hook.table, hook.chain, "-j", name); err != nil {
			return err
		}
	}
}
