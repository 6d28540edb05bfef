package cluster

import (
	"maps"
	"slices"

	"github.com/causeway-cni/causeway/internal/kube/peering"
)

// unpinned finds mapped CIDRs that a restore would change: an earlier release's
// choices, and pins that an apply has replaced with "auto".
func (c *Cluster) unpinned() (findings []Finding) {
	resolver, err := c.Resolver()
	if err != nil {
		return nil // other findings say why
	}
	for _, p := range c.Peers {
		held := resolver.Unpinned(&p)
		for _, i := range slices.Sorted(maps.Keys(held)) {
			findings = append(findings, about("mapped-unpinned", Note, nil,
				"only the status of peer %s says that %s is seen as %s, so it would get other addresses if it were created again, as in a restore",
				p.Name, p.Spec.Networks[i].Remote, held[i]).fix("%s", peering.PinCommand(p.Name, i, held[i].String())).of(p.Name))
		}
	}
	return findings
}
