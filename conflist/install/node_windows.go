package install

import (
	"fmt"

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
