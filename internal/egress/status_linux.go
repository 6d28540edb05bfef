package egress

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Namespace is one namespace's egress as this node has it.
type Namespace struct {
	Name string `json:"name"`
	Routing
	HeldHere []netip.Addr `json:"heldHere"` // as the kernel has them
	Refused  uint64       `json:"packetsRefused"`
}

// Status returns the namespaces that have opted in, and those with pods here that
// the node has not heard of.
func Status() ([]Namespace, error) {
	f, err := openFiles()
	if err != nil {
		return nil, err
	}
	conn, err := rtnl.Open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	addrs, err := conn.Addrs()
	if err != nil {
		return nil, err
	}
	counters, err := nft.Counters(steerTable)
	names := slices.AppendSeq(f.names(routingDir), maps.Keys(f.steering(f.pods(), nil).routings))
	slices.Sort(names)
	all := []Namespace{}
	for _, name := range slices.Compact(names) {
		n := Namespace{Name: name, HeldHere: []netip.Addr{}, Refused: counters["ns."+name+refusedSuffix] + counters["ns."+name+unknownSuffix]}
		if !load(f.path(routingDir, name), &n.Routing) {
			n.Refusal = "this node has not heard of the namespace: check that its agent runs and reaches the API server"
		}
		for _, a := range n.Addresses {
			if slices.ContainsFunc(addrs, func(have rtnl.Addr) bool { return have.Addr() == a.Addr }) {
				n.HeldHere = append(n.HeldHere, a.Addr)
			}
		}
		all = append(all, n)
	}
	return all, err
}
