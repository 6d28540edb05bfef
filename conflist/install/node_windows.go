package install

import (
	"fmt"
	"net/netip"

	"github.com/causeway-cni/causeway/pkg/lease"
	"github.com/causeway-cni/causeway/windows/hns"
)

// removeNodeState removes the routes to peers. The HNS network is flannel's,
// and each endpoint goes with its pod.
func removeNodeState(networks []string, dryRun bool) (removed []string, inUse bool, err error) {
	for _, name := range networks {
		report, err := hns.NewNode(hns.LocalService()).Remove(name, dryRun)
		if err != nil {
			return removed, false, err
		}
		if len(report.Drift) > 0 {
			removed = append(removed, fmt.Sprintf("the routes to the peers of network %s", name))
		}
	}
	return removed, false, nil
}

// removeState removes the routes to one network's peers.
func removeState(s nodeState, dryRun bool) (removed, inUse bool, err error) {
	what, inUse, err := removeNodeState([]string{s.Network}, dryRun)
	return len(what) > 0, inUse, err
}

// podAddresses finds none: HNS itself refuses an address that an endpoint has.
func podAddresses() (map[netip.Addr]lease.Claim, error) { return map[netip.Addr]lease.Claim{}, nil }
