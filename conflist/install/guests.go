package install

import (
	"slices"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/cni/plugintype"
)

// guests returns the plugins that other installers have appended to our conflist, or
// service meshes to the primary's. A mesh that finds itself in ours does not write the
// primary's again, so it stays until its binary is gone.
func (p *plan) guests(l *list, found *contents, present func(pluginType string) bool) (guests []plugin) {
	current := found.current()
	if current != nil {
		for _, g := range current.list.plugins {
			switch {
			case l.has(g.Type):
			case plugintype.IsServiceMesh(g.Type) || !slices.Contains(p.conf.last.Plugins, g.Type):
				guests = append(guests, g)
			case p.primary != nil && p.conf.last.Primary != nil && !slices.Contains(ownPlugins, g.Type):
				p.warnf("the plugin %s leaves our chain, since %s does not have it", g.Type, p.primary.name)
			}
		}
	}
	if p.primary != nil {
		for _, g := range p.primary.list.plugins {
			switch i := slices.IndexFunc(guests, func(other plugin) bool { return other.Type == g.Type }); {
			case !plugintype.IsServiceMesh(g.Type):
			case i < 0:
				guests = append(guests, g)
			case current != nil && p.primary.written.After(current.written):
				guests[i] = g
			}
		}
	}
	return slices.DeleteFunc(guests, func(g plugin) bool {
		// A mesh that leaves takes itself out of one file only.
		inBoth := p.primary != nil && p.primary.list.has(g.Type) && (current == nil || current.list.has(g.Type))
		gone := plugintype.IsServiceMesh(g.Type) && !present(g.Type) && !inBoth
		if gone {
			p.warnf("the plugin %s is left out of our chain, since its binary is not in %s: install that mesh again, or take it out of the primary's file", g.Type, p.bin.path)
		}
		return gone
	})
}

// takeGuestCopies takes out of others the files in which a guest, as Istio can, keeps
// our chain with itself at the end. Such a file must stay ahead of ours.
func (p *plan) takeGuestCopies(rt conflist.Runtime, found *contents) {
	current := found.current()
	if current == nil || attachesSeveral(rt) {
		return
	}
	found.others = slices.DeleteFunc(found.others, func(f file) bool {
		if f.err != nil || f.name > current.name || !f.list.has(remapType) && !f.list.has(vethType) {
			return false
		}
		guest := f.list.plugins[len(f.list.plugins)-1].Type
		isCopy := plugintype.IsServiceMesh(guest) || f.list.name == current.list.name && !current.list.has(guest) && !plugintype.MakesNoInterface(guest) && guest != vethType
		if isCopy {
			found.guestCopies = append(found.guestCopies, f)
		}
		return isCopy
	})
}

func (p *plan) warnOfGuestCopies(found *contents, ours *list) {
	for _, f := range found.guestCopies {
		lacks := func(want plugin) bool {
			return !slices.ContainsFunc(f.list.plugins, func(have plugin) bool { return sameJSON(have.config, want.config) })
		}
		if f.list.name != ours.name || slices.ContainsFunc(ours.plugins, lacks) {
			p.warnf("pods get %s, in which %s keeps an older copy of our chain: restart that plugin's installer, or delete the file if it is gone",
				f.name, f.list.plugins[len(f.list.plugins)-1].Type)
		}
	}
}
