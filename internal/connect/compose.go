package connect

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/internal/kube/peering"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// secret returns the Secret that the side's keys come from, or "" for those of its agents.
func (s *side) secret() string {
	if w := s.oldSpec().WireGuard; w != nil {
		return w.PrivateKeySecret
	}
	return ""
}

// compose returns the side's Peer for the other, whose holders are at the given addresses.
func (s *side) compose(l link, addresses map[string]netip.Addr) (api.Peer, error) {
	far := s.other
	offer := cluster.Offer{
		Name: s.peerName, Gateways: far.selector, TheirGateways: s.selector, Addresses: addresses, VNI: l.vni, Port: int32(l.ports[far]),
	}
	if l.vni == 0 {
		offer.Encrypt, offer.Secret = true, far.secret()
	}
	p, _, err := cluster.Export(far.Cluster, offer)
	if err != nil {
		return p, far.blame(err)
	}
	if v := p.Spec.VXLAN; v != nil && v.Port == peer.DefaultVXLANPort && (s.oldSpec().VXLAN == nil || s.oldSpec().VXLAN.Port != v.Port) {
		v.Port = 0
	}
	if w := p.Spec.WireGuard; w != nil {
		w.PrivateKeySecret, w.ListenPort = s.secret(), l.ports[s]
		for i, n := range far.holders {
			_, isGiven := far.want.Addresses[n.Name]
			if addr, isListed := far.listedAddress(n); isListed && !addr.IsValid() && !isGiven {
				w.Endpoints[i].Address = "" // it dials in
			}
		}
	}
	if far.id != "" {
		p.Annotations = map[string]string{clusterAnnotation: far.id}
	}
	var avoid []netip.Prefix // so that the mapped CIDRs suit every set of addresses
	for _, n := range far.holders {
		for _, addr := range slices.Concat(n.ExternalIPs, n.InternalIPs) {
			avoid = append(avoid, prefix.Single(addr))
		}
	}
	if err := s.adapt(&p, avoid); err != nil {
		return p, s.blame(err)
	}
	return p, nil
}

// adapt makes an export fit the side. It keeps what is the side's own to decide, pins every
// mapped CIDR, and checks the result as the agents will.
func (s *side) adapt(p *api.Peer, avoid []netip.Prefix) error {
	spec, old := &p.Spec, s.oldSpec()
	spec.MTU = cmp.Or(spec.MTU, old.MTU)
	switch {
	case s.want.Expose != nil || s.want.ExposePorts != nil:
		spec.Expose, spec.ExposePorts = s.want.Expose, s.want.ExposePorts
	case spec.Expose == nil && spec.ExposePorts == nil:
		spec.Expose, spec.ExposePorts = old.Expose, old.ExposePorts
	}
	if spec.VXLAN != nil && old.VXLAN != nil {
		spec.VXLAN.NoChecksumOffload = spec.VXLAN.NoChecksumOffload || old.VXLAN.NoChecksumOffload
	}
	if spec.WireGuard != nil && old.WireGuard != nil {
		spec.WireGuard.PersistentKeepalive = cmp.Or(spec.WireGuard.PersistentKeepalive, old.WireGuard.PersistentKeepalive)
	}
	resolver, err := s.Resolver()
	if err != nil {
		return err
	}
	resolver.Avoid = avoid
	s.keepMapped(resolver, spec.Networks)
	if err := cluster.SetMapped(spec.Networks, s.want.Mapped); err != nil {
		return fmt.Errorf("%smapped: %w", s.flag, err)
	}
	if err := resolver.Pin(p, s.otherPeers()); err != nil {
		return fmt.Errorf("%w, with %smapped REMOTE=MAPPED", err, s.flag)
	}
	candidate := *p
	candidate.CreationTimestamp = metav1.Unix(1<<40, 0) // the newest, so that it is blamed for a clash
	results := resolver.Resolve(append(s.otherPeers(), candidate))
	if err := results[len(results)-1].Err; err != nil {
		return fmt.Errorf("the agents would refuse the Peer %s: %w", p.Name, err)
	}
	return nil
}

// keepMapped gives networks the mapped CIDRs that the old Peer has for them. One whose
// remote CIDR has changed takes over that of the network it replaces, if it has the same size.
func (s *side) keepMapped(resolver peering.Cluster, networks []api.Network) {
	gone := map[netip.Prefix]string{}
	for _, was := range s.oldSpec().Networks {
		mapped := resolver.Settled(s.old, was)
		remote, _ := prefix.Parse(string(was.Remote))
		i := slices.IndexFunc(networks, func(n api.Network) bool { return string(n.Remote) == remote.String() })
		switch {
		case mapped == "":
		case i >= 0 && networks[i].Mapped == api.Auto:
			networks[i].Mapped = mapped
		case i < 0 && mapped != string(was.Remote):
			gone[remote] = mapped
		}
	}
	for i, n := range networks {
		remote, _ := prefix.Parse(string(n.Remote))
		for _, was := range slices.SortedFunc(maps.Keys(gone), netip.Prefix.Compare) {
			if networks[i].Mapped == api.Auto && was.Bits() == remote.Bits() && was.Addr().Is6() == remote.Addr().Is6() {
				networks[i].Mapped = gone[was]
				delete(gone, was)
			}
		}
	}
}
