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
	"encoding/binary"
	"fmt"
	"math/big"
	"net/netip"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// PluginType is the plugin's "type" in a conflist.
const PluginType = "causeway-egress"

// Plan is what one node should do.
type Plan struct {
	Self    string
	Cluster []netip.Prefix            // the pod CIDRs
	Exempt  []netip.Prefix            // destinations that egress leaves alone: pods, Services, nodes and mapped CIDRs
	Nodes   map[string][]netip.Prefix // each node's pod CIDRs
	Plain   []string                  // the namespaces that have not opted in
	Claims  map[string]Claim          // those that have
	Adopt   bool                      // look for pods that started before the plugin was in the chain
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

func idOf(transit netip.Addr) int {
	b := transit.AsSlice()
	return int(binary.BigEndian.Uint16(b[len(b)-2:])) % (1 << idBits)
}

// number returns the index of a node's first pod CIDR within the cluster's CIDR. Every
// node computes the same number, so none has to be allocated.
func (p Plan) number(node string) (int, error) {
	cidrs := p.Nodes[node]
	for _, cluster := range p.Cluster {
		if len(cidrs) == 0 || !prefix.Covers(cluster, cidrs[0]) {
			continue
		}
		n := new(big.Int).SetBytes(cidrs[0].Addr().AsSlice())
		n.Sub(n, new(big.Int).SetBytes(cluster.Addr().AsSlice())).Rsh(n, uint(cluster.Addr().BitLen()-cidrs[0].Bits()))
		if n.BitLen() <= idBits {
			return int(n.Int64()), nil
		}
	}
	return 0, fmt.Errorf("the Node %s has no spec.podCIDRs among the first %d of %v, and egress through another node needs one", node, 1<<idBits, p.Cluster)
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
