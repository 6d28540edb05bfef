package primary

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// These are of use on one node only, like the detour's stand-ins.
var spareOutsidePods = map[bool]netip.Addr{false: netip.MustParseAddr("169.254.202.206"), true: netip.MustParseAddr("fdca:e9:1::2")}

// SpareAddress returns the last address of a pod CIDR, if the primary's IPAM is known to give
// it to no pod. These leave out an IPv4 subnet's broadcast address, and never get to the end
// of a large IPv6 one. Calico's, for one, gives out every address of a block.
func SpareAddress(podCIDR netip.Prefix, pluginType, ipamType string) (netip.Addr, bool) {
	const largeIPv6 = 96
	known := slices.Contains([]string{"causeway-ipam", "host-local"}, ipamType) || ipamType == "" && slices.Contains([]string{"flannel", "cilium-cni"}, pluginType)
	return netipx.PrefixLastIP(podCIDR), known && podCIDR.Bits() <= largeIPv6
}

// SpareOutsidePods returns an address for use on one node that lies in no pod CIDR.
func SpareOutsidePods(v6 bool) netip.Addr { return spareOutsidePods[v6] }
