package primary

import (
	"errors"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// UsesIPsec reports whether an IPsec policy covers pods of the cluster, as under flannel's
// backend of that name. A packet to or from any other address would cross in the clear.
func UsesIPsec(cluster []netip.Prefix) (bool, error) {
	policies, err := netlink.XfrmPolicyList(netlink.FAMILY_ALL)
	if errors.Is(err, unix.EPROTONOSUPPORT) { // a kernel without IPsec
		return false, nil
	}
	inCluster := func(selector *net.IPNet) bool {
		cidr, ok := netipx.FromStdIPNet(selector)
		return ok && prefix.AnyCovers(cluster, cidr)
	}
	for _, policy := range policies {
		// A VPN to a partner has the cluster on one side only.
		if len(policy.Tmpls) > 0 && inCluster(policy.Src) && inCluster(policy.Dst) {
			return true, nil
		}
	}
	return false, err
}
