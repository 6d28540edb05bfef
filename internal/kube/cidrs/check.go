package cidrs

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// A Mismatch says why the CIDRs that an agent uses break traffic.
type Mismatch struct {
	Reason string
	Want   []netip.Prefix // nil if the right ones are not known
}

// CheckServices returns nil if used holds every address that a Service may get. A wider
// CIDR is harmless, and so is a family that the operator has left out.
func CheckServices(used []netip.Prefix, cluster Found) *Mismatch {
	if !slices.ContainsFunc(relevant(cluster.CIDRs, used), func(cidr netip.Prefix) bool { return !covers(used, cidr) }) {
		return nil
	}
	return &Mismatch{fmt.Sprintf("the cluster has %v, by %s, and no peer can reach a Service outside the agent's", cluster.CIDRs, cluster.Source), cluster.CIDRs}
}

// PodUse is what one node sees of the pod addresses in use.
type PodUse struct {
	Chained bool
	Nodes   map[string][]netip.Prefix // spec.podCIDRs, by the Node's name
	Pods    []netip.Addr              // of this node's pods; needed only if Chained
}

// CheckPods returns nil if used holds all pod addresses in use. A CIDR that is narrower
// than the cluster's is thus a mismatch only once a Node or a pod lies outside it.
func CheckPods(used []netip.Prefix, cluster Found, use PodUse) *Mismatch {
	// What the cluster says may be stale, or unknown to its CNI. The pods here show that.
	if slices.ContainsFunc(use.Pods, func(a netip.Addr) bool { return hasFamily(cluster.CIDRs, a) && !prefix.AnyContains(cluster.CIDRs, a) }) {
		cluster = Found{}
	}
	outside := func(what string, cidr netip.Prefix) *Mismatch {
		if !covers(cluster.CIDRs, cidr) {
			return &Mismatch{Reason: what + ", which lies outside them"}
		}
		return &Mismatch{fmt.Sprintf("the cluster has %v, by %s, and %s", cluster.CIDRs, cluster.Source, what), cluster.CIDRs}
	}
	for _, addr := range use.Pods {
		if hasFamily(used, addr) && !prefix.AnyContains(used, addr) {
			return outside(fmt.Sprintf("a pod on this node has %s", addr), prefix.Single(addr))
		}
	}
	if name, cidr := use.strayNode(used, cluster); name != "" {
		return outside(fmt.Sprintf("the Node %s has %s", name, cidr), cidr)
	}
	theirs := relevant(cluster.CIDRs, used)
	overlap := slices.ContainsFunc(theirs, func(cidr netip.Prefix) bool { return slices.ContainsFunc(used, cidr.Overlaps) })
	if cluster.OwnIPAM && !overlap {
		return outside("the two have nothing in common", theirs[0])
	}
	return nil
}

// Strands reports whether a change from present to next would leave out a pod or a Node.
func Strands(next []netip.Prefix, present Found, use PodUse) bool {
	name, _ := use.strayNode(next, present)
	return name != "" || slices.ContainsFunc(use.Pods, func(a netip.Addr) bool {
		return prefix.AnyContains(present.CIDRs, a) && !prefix.AnyContains(next, a)
	})
}

// strayNode returns the first Node by name whose pods lie in the cluster's CIDRs and outside
// used. A Node outside the cluster's own is at fault itself, and its agent says so.
func (use PodUse) strayNode(used []netip.Prefix, cluster Found) (stray string, strayCIDR netip.Prefix) {
	for name, cidrs := range use.Nodes {
		for _, cidr := range cidrs {
			inUse := !use.Chained || !cluster.OwnIPAM && hasFamily(used, cidr.Addr())
			if inUse && covers(cluster.CIDRs, cidr) && !covers(used, cidr) && (stray == "" || name < stray) {
				stray, strayCIDR = name, cidr
			}
		}
	}
	return stray, strayCIDR
}

// relevant returns those of cidrs whose family used has, or all if there are none such.
func relevant(cidrs, used []netip.Prefix) []netip.Prefix {
	same := slices.DeleteFunc(slices.Clone(cidrs), func(cidr netip.Prefix) bool { return !hasFamily(used, cidr.Addr()) })
	if len(same) == 0 {
		return cidrs
	}
	return same
}

func hasFamily(cidrs []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(cidrs, func(cidr netip.Prefix) bool { return cidr.Addr().Is4() == addr.Is4() })
}

// covers reports whether all of cidr lies in cidrs, in one or in several.
func covers(cidrs []netip.Prefix, cidr netip.Prefix) bool {
	if prefix.AnyCovers(cidrs, cidr) {
		return true
	}
	if !slices.ContainsFunc(cidrs, cidr.Overlaps) {
		return false
	}
	upper := cidr.Addr().AsSlice()
	upper[cidr.Bits()/8] |= 0x80 >> (cidr.Bits() % 8)
	addr, _ := netip.AddrFromSlice(upper)
	return covers(cidrs, netip.PrefixFrom(cidr.Addr(), cidr.Bits()+1)) && covers(cidrs, netip.PrefixFrom(addr, cidr.Bits()+1))
}
