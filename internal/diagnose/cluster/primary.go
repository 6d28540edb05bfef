package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// PortBesideCalico is the port of a new VXLAN link where Calico has the default one.
const PortBesideCalico = 14789

// Primary is what the API tells of the CNI that the agents follow.
type Primary struct {
	// CalicoIPAM says that Calico has given blocks to nodes.
	CalicoIPAM bool
	// CalicoPort is that of its VXLAN, or 0 for the default.
	CalicoPort api.Port
	// CiliumCIDRs has the pod CIDRs of each CiliumNode.
	CiliumCIDRs map[string][]netip.Prefix
	// Unread says why some of this may be missing.
	Unread error
}

func (c *Cluster) isChained() bool {
	return slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Report != nil && n.Report.Mode == api.Chained })
}

// podBlocks returns the CIDRs that hold all of a node's pods, now and later.
func (c *Cluster) podBlocks(n *Node) ([]netip.Prefix, error) {
	if cidrs, runsCilium := c.Primary.CiliumCIDRs[n.Name]; runsCilium {
		if len(cidrs) == 0 {
			return nil, fmt.Errorf("the CiliumNode %s has no spec.ipam.podCIDRs, so nothing says where its pods are", n.Name)
		}
		return cidrs, nil
	}
	switch {
	case c.Primary.CalicoIPAM:
		return nil, errors.New("the nodes' pods are in Calico's blocks, which come and go, so no export can say which node has a pod")
	case n.Calico && c.Primary.Unread != nil:
		return nil, fmt.Errorf("%s runs Calico, which may ignore spec.podCIDRs, and the export could not %w", n.Name, c.Primary.Unread)
	}
	return n.PodCIDRs, nil
}

// CalicoPort returns the UDP port that Calico's VXLAN drops from other clusters, or 0.
func (c *Cluster) CalicoPort() api.Port {
	if !c.isChained() || !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.CalicoVXLAN }) {
		return 0
	}
	return cmp.Or(c.Primary.CalicoPort, peer.DefaultVXLANPort)
}

// vxlanPort chooses the link's port, or 0 for the default. The two sides must have the same,
// so it follows a Peer of the link that is already here, unless Calico drops that port.
func (c *Cluster) vxlanPort(o Offer) (port api.Port, notes []string) {
	calicoPort := c.CalicoPort()
	dropped := func(port api.Port) bool { return cmp.Or(port, peer.DefaultVXLANPort) == calicoPort }
	reason := fmt.Sprintf("Calico drops UDP port %d from hosts that are not in its externalNodesList", calicoPort)
	if o.Port != 0 {
		if dropped(api.Port(o.Port)) {
			notes = append(notes, reason+": list the peer's nodes there, or use another --port")
		}
		return api.Port(o.Port), notes
	}
	for _, p := range c.Peers {
		link := p.Spec.VXLAN
		if link == nil || link.VNI != o.VNI || dropped(link.Port) && !meta.IsStatusConditionTrue(p.Status.Conditions, api.Ready) {
			continue
		}
		if cmp.Or(link.Port, peer.DefaultVXLANPort) == peer.DefaultVXLANPort {
			return 0, nil
		}
		return link.Port, []string{fmt.Sprintf("the link takes port %d, as the Peer %s here does, which has the same VNI", link.Port, p.Name)}
	}
	if !dropped(0) {
		return 0, nil
	}
	return PortBesideCalico, []string{fmt.Sprintf("%s, so the link takes port %d. The other side must too: export there after you have applied this, or with --port %[2]d",
		reason, PortBesideCalico)}
}
