package install

import (
	"fmt"
	"slices"
)

// ciliumSuffix is what Cilium, with cni.exclusive, adds to the name of every other conflist.
const ciliumSuffix = ".cilium_bak"

// RenamedError means that Cilium has renamed our conflist. Renaming Backup to
// File undoes that, and lasts once Cilium has cni.exclusive=false.
type RenamedError struct{ File, Backup string }

func (e *RenamedError) Error() string {
	return fmt.Sprintf("our conflist was renamed to %s by Cilium, which would do so again: set its cni.exclusive=false, and delete that file", e.Backup)
}

// ciliumBackups returns those of our conflists' names under which Cilium has left a backup.
func (d *directory) ciliumBackups() (names []string) {
	for _, f := range d.last.Files {
		if d.has(f.Name + ciliumSuffix) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (p *plan) checkNotRenamed(found *contents) error {
	if names := p.conf.ciliumBackups(); len(names) > 0 && len(found.ours) == 0 {
		return &RenamedError{p.conf.join(names[0]), p.conf.join(names[0] + ciliumSuffix)}
	}
	return nil
}

// warnOfCilium warns as we first write a conflist beside Cilium's.
func (p *plan) warnOfCilium(found *contents) {
	isCilium := func(f file) bool { return f.err == nil && f.list.has("cilium-cni") }
	if !slices.ContainsFunc(found.ours, isCilium) && len(p.conf.steps) > 0 && slices.ContainsFunc(found.others, isCilium) {
		p.warnf("Cilium by default renames every other conflist to *%s within seconds, ours too: set its Helm value cni.exclusive=false, and restart it", ciliumSuffix)
	}
}
