package egress

import (
	"errors"
	"fmt"
	"strings"

	"github.com/causeway-cni/causeway/internal/primary"
)

var errHostRouting = errors.New("Cilium's BPF host routing sends pods' packets past the egress rules, with the node's address: " + //nolint:staticcheck // a name
	"set Cilium's Helm value bpf.hostLegacyRouting=true, and restart its agents")

// checkNotBypassed returns an error if the rules would not see a pod's packets, and so
// could neither steer nor refuse them.
func checkNotBypassed(namespace string) error {
	cilium, err := primary.ReadCilium()
	if err != nil || !cilium.HostRouting {
		return err
	}
	return fmt.Errorf("the namespace %s has opted in to egress addresses, or this node has not heard of it yet, and %w", namespace, errHostRouting)
}

// bypassed adds to errHostRouting the running pods that it concerns.
func (s steering) bypassed() error {
	const most = 5
	var pods []string
	for _, addr := range sortedAddrs(s.pods) {
		pods = append(pods, fmt.Sprintf("%s (%s)", addr, s.pods[addr]))
	}
	if len(pods) == 0 {
		return fmt.Errorf("no pod of a namespace that has opted in can start: %w", errHostRouting)
	}
	if len(pods) > most {
		pods = append(pods[:most], fmt.Sprintf("%d more", len(pods)-most))
	}
	return fmt.Errorf("these running pods have no egress address, and no new one can start: %s: %w", strings.Join(pods, ", "), errHostRouting)
}
