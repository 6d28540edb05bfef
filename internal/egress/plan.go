// Package egress gives the outside traffic of a namespace's pods a fixed source.
//
// The agent decides which node holds each address, and applies that as a Plan.
// The plugin adds each new pod to what the last Plan said of its namespace.
//
//	pod -> its node                      marks the packet for the holder, source -> transit address
//	    -> the holder, as pod traffic    source -> egress address
//
// A transit address encodes the sending node's number and the namespace's ID. The holder
// therefore needs no list of pods, and can translate a new pod's first packet.
// docs/egress.md describes the result.
package egress

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/big"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// PluginType is the plugin's "type" in a conflist.
const PluginType = "causeway-egress"

// Plan is what one node should do.
type Plan struct {
	Self     string
	Cluster  []netip.Prefix            // the pod CIDRs
	Exempt   []netip.Prefix            // destinations that egress leaves alone: pods, Services, nodes and mapped CIDRs
	Hosts    []Host                    // the nodes, oldest first
	Nodes    map[string][]netip.Prefix // each node's spec.podCIDRs, which may be absent, or ignored by the primary CNI
	Plain    []string                  // the namespaces that have not opted in
	Claims   map[string]Claim          // those that have
	Adopt    bool                      // look for pods that started before the plugin was in the chain
	Watch    []netip.Addr              // the egress addresses to count replies to, for Replied
	MarkMask uint32                    // the 2 to 8 bits of the packet mark that name a holder; 0 chooses by the primary CNI
}

// Host is a node and its own addresses.
type Host struct {
	Name  string
	Addrs []netip.Addr
}

// Claim is a namespace that has opted in. Without an address that some node
// holds, its outside traffic is refused.
type Claim struct {
	Pool         string         `json:"pool"`
	ID           int            `json:"id"`                     // from 1 to MaxID, unique in the cluster
	Destinations []netip.Prefix `json:"destinations,omitempty"` // none means all
	Addresses    []Address      `json:"addresses"`              // in this node's order of preference
	Problem      string         `json:"problem,omitempty"`
}

// Address is an allocated address.
type Address struct {
	Addr   netip.Addr `json:"address"`
	Site   string     `json:"site"`
	Holder string     `json:"holder,omitempty"` // empty if no node can hold it
}

const idBits = 14

// MaxID is the most namespaces that can have egress addresses.
const MaxID = 16000

// Transit holds the transit addresses, which appear only between nodes.
var Transit = []netip.Prefix{netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("fdca:e9::/100")}

func transitOf(v6 bool) netip.Prefix {
	if v6 {
		return Transit[1]
	}
	return Transit[0]
}

// transit returns the source address that a namespace's packets have between a node and
// the holder.
func transit(node, id int, v6 bool) netip.Addr {
	b := transitOf(v6).Addr().AsSlice()
	low := b[len(b)-4:]
	binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)|uint32(node<<idBits|id))
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

// transitBlock holds all the transit addresses of a node.
func transitBlock(node int, v6 bool) netip.Prefix {
	first := transit(node, 0, v6)
	return netip.PrefixFrom(first, first.BitLen()-idBits)
}

// idOf returns the low bits of addr, which in a transit address are the namespace's ID.
func idOf(addr netip.Addr) int {
	b := addr.AsSlice()
	return int(binary.BigEndian.Uint16(b[len(b)-2:])) % (1 << idBits)
}

// numbers returns the nodes' numbers. Every node computes the same, so none has to be
// allocated. A node whose spec.podCIDRs give no number, or an older node's, takes the low bits
// of its address, or the next free number if that one is taken too.
func (p Plan) numbers() map[string]int {
	numbers, taken := map[string]int{}, map[int]bool{}
	seniority := map[string]int{}
	for i, host := range p.Hosts {
		seniority[host.Name] = i
	}
	olderFirst := func(a, b string) int { return cmp.Or(cmp.Compare(seniority[a], seniority[b]), cmp.Compare(a, b)) }
	for _, node := range slices.SortedFunc(maps.Keys(p.Nodes), olderFirst) {
		if n, ok := p.podCIDRIndex(p.Nodes[node]); ok && !taken[n] {
			numbers[node], taken[n] = n, true
		}
	}
	for _, host := range p.Hosts {
		if _, done := numbers[host.Name]; done || len(host.Addrs) == 0 || len(taken) == 1<<idBits {
			continue
		}
		n := idOf(host.Addrs[0])
		for taken[n] {
			n = (n + 1) % (1 << idBits)
		}
		numbers[host.Name], taken[n] = n, true
	}
	return numbers
}

// podCIDRIndex returns the index of the first of a node's pod CIDRs within the cluster's.
func (p Plan) podCIDRIndex(cidrs []netip.Prefix) (int, bool) {
	for _, cluster := range p.Cluster {
		if len(cidrs) == 0 || !prefix.Covers(cluster, cidrs[0]) {
			continue
		}
		n := new(big.Int).SetBytes(cidrs[0].Addr().AsSlice())
		n.Sub(n, new(big.Int).SetBytes(cluster.Addr().AsSlice())).Rsh(n, uint(cluster.Addr().BitLen()-cidrs[0].Bits()))
		if n.BitLen() <= idBits {
			return int(n.Int64()), true
		}
	}
	return 0, false
}

// held returns the addresses that this node holds, with their namespaces' IDs.
func (p Plan) held() map[netip.Addr]int {
	held := map[netip.Addr]int{}
	for _, c := range p.Claims {
		for _, a := range c.Addresses {
			if a.Holder == p.Self {
				held[a.Addr] = c.ID
			}
		}
	}
	return held
}

// Destinations returns those of the pool of each of addrs, which are sorted.
func (p Plan) Destinations(addrs []netip.Addr) map[netip.Addr][]netip.Prefix {
	destinations := map[netip.Addr][]netip.Prefix{}
	for _, c := range p.Claims {
		for _, a := range c.Addresses {
			if _, listed := slices.BinarySearchFunc(addrs, a.Addr, netip.Addr.Compare); listed {
				destinations[a.Addr] = c.Destinations
			}
		}
	}
	return destinations
}
