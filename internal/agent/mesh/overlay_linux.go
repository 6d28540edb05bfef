package mesh

import (
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// syncOverlay keeps the device only while some node is reached by it, since it
// opens a port.
func (m *Mesh) syncOverlay(conn *rtnl.Conn, rec *drift.Reconciler, mtu int, neighbours []rtnl.Neighbour) error {
	if !m.overlay {
		return removeOverlay(conn, rec)
	}
	sources := m.self.Sources()
	device := tunnel.Device{
		Name: Device, MTU: mtu, IPv6: slices.ContainsFunc(sources, netip.Addr.Is6), Shared: true,
		Kind: tunnel.NewOverlay(m.VNI, m.Port, m.self.Addrs[0], m.self.mac(), neighbours),
	}
	// The device holds the node's addresses among the pods. The node's own packets,
	// and those that kube-proxy masquerades, then have a source whose replies come
	// back over the overlay, as strict rp_filter demands.
	for _, source := range sources {
		device.Addrs = append(device.Addrs, prefix.Single(source))
	}
	return device.Sync(conn, rec)
}

func removeOverlay(conn *rtnl.Conn, rec *drift.Reconciler) error {
	link, err := conn.Link(Device)
	if link == nil {
		return err
	}
	return rec.Repair(func() error { return tunnel.Delete(conn, link) }, "device %s is not in the plan", Device)
}
