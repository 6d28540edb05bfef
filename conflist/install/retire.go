package install

import (
	"fmt"
	"slices"
)

// nodeState stands for the devices, routes and rules that one plugin keeps for one network.
type nodeState struct {
	Network string `json:"network"`
	Plugin  string `json:"plugin"`
}

func (s nodeState) String() string {
	return fmt.Sprintf("the node state of %s for network %s", s.Plugin, s.Network)
}

func (l *list) nodeStates() (states []nodeState) {
	for _, t := range []string{remapType, vethType, hnsType} {
		if l.has(t) {
			states = append(states, nodeState{l.name, t})
		}
	}
	return states
}

// planRetirement records the node state that the new conflist has no use for. Left in
// place, it would hold the VNIs and mapped CIDRs that the new network asks for.
func (p *plan) planRetirement(found *contents, next *list) {
	retired := p.conf.last.Retired
	if f := found.current(); f != nil {
		retired = union(retired, f.list.nodeStates())
	} else if last := p.conf.last.Primary; last != nil {
		retired = union(retired, []nodeState{{last.Network, remapType}})
	}
	p.conf.next.Retired = slices.DeleteFunc(slices.Clone(retired), func(s nodeState) bool { return slices.Contains(next.nodeStates(), s) })
	p.copied = len(found.guestCopies) > 0 || slices.ContainsFunc(found.others, file.isMultus)
}

// retire removes that state, once no new pod can bring it back. What pods still use stays
// on record for a later run, as does all while another program may have a copy of the old list.
func (p *plan) retire(dryRun bool) error {
	var left []nodeState
	for _, s := range p.conf.next.Retired {
		removed, inUse, err := removeState(s, dryRun)
		if err != nil {
			return fmt.Errorf("remove %s: %w", s, err)
		}
		if removed {
			p.removed = append(p.removed, Change{Action: "remove", Path: s.String()})
		}
		if inUse {
			p.warnf("pods still use the former network %q, so its gateway and firewall rules stay: recreate those pods, and run install again", s.Network)
		}
		if inUse || p.copied && s.Plugin == remapType {
			left = append(left, s)
		}
	}
	if dryRun || len(left) == len(p.conf.next.Retired) {
		return nil
	}
	p.conf.next.Retired = left
	return p.conf.next.write(p.conf.join(confRecord))
}
