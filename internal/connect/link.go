package connect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
)

const firstVNI = 7001

// A link is what both Peers must agree on.
type link struct {
	vni   int32              // 0 for WireGuard
	ports map[*side]api.Port // on which each side listens
}

func (l link) String() string {
	var ports []api.Port
	for _, port := range l.ports {
		ports = append(ports, port)
	}
	slices.Sort(ports)
	on := fmt.Sprint("on UDP port ", ports[0])
	if ports[0] != ports[1] {
		on = fmt.Sprintf("on UDP ports %d and %d", ports[0], ports[1])
	}
	if l.vni == 0 {
		return "WireGuard " + on
	}
	return fmt.Sprintf("VXLAN with VNI %d %s", l.vni, on)
}

// chooseLink keeps what an existing link has. Where its two sides differ, encryption wins, and then the near side.
func (both pair) chooseLink(o Options) (link, error) {
	near, far := both[0].oldSpec(), both[1].oldSpec()
	wasPlain := cmp.Or(near.VXLAN, far.VXLAN) != nil && cmp.Or(near.WireGuard, far.WireGuard) == nil
	if o.Kind == peer.VXLAN || o.Kind == "" && wasPlain {
		return both.chooseVXLAN(o, near.VXLAN, far.VXLAN)
	}
	l := link{ports: map[*side]api.Port{}}
	common := firstFree(peer.DefaultWireGuardPort, func(port api.Port) error { return both.portUser(port, peer.WireGuard) })
	for _, s := range both {
		if o.Port != 0 {
			if err := s.portUser(o.Port, peer.WireGuard); err != nil {
				return l, fmt.Errorf("--port: %w: use another, such as %d", err, common)
			}
		}
		kept := []api.Port{s.listenPort()}
		if dialling := s.other.oldSpec(); dialling.WireGuard != nil {
			kept = append(kept, cluster.Endpoints(dialling)[0].Port)
		}
		kept = slices.DeleteFunc(kept, func(port api.Port) bool { return s.portUser(port, peer.WireGuard) != nil })
		l.ports[s] = cmp.Or(o.Port, cmp.Or(kept...), common)
	}
	return l, nil
}

func (both pair) chooseVXLAN(o Options, old ...*api.VXLAN) (link, error) {
	portUser := func(port api.Port) error { return both.portUser(port, peer.VXLAN) }
	vni, port := o.VNI, o.Port
	if err := both.vniUser(vni); err != nil {
		return link{}, fmt.Errorf("--vni: %w: use another, such as %d", err, firstFree(firstVNI, both.vniUser))
	}
	if err := portUser(port); port != 0 && err != nil {
		return link{}, fmt.Errorf("--port: %w: use another", err)
	}
	for i, v := range old {
		if v == nil {
			continue
		}
		if both.vniUser(v.VNI) == nil {
			vni = cmp.Or(vni, v.VNI)
		}
		// A link that works on Calico's port has been let through.
		if was := cmp.Or(v.Port, peer.DefaultVXLANPort); portUser(was) == nil && (!both.calicoDrops(was) || isReady(both[i].old)) {
			port = cmp.Or(port, was)
		}
	}
	if port == 0 {
		port = peer.DefaultVXLANPort
		if portUser(port) != nil || both.calicoDrops(port) {
			port = firstFree(cluster.PortBesideCalico, portUser)
		}
	}
	return link{vni: cmp.Or(vni, firstFree(firstVNI, both.vniUser)), ports: map[*side]api.Port{both[0]: port, both[1]: port}}, nil
}

func firstFree[T ~int32](from T, user func(T) error) T {
	for user(from) != nil {
		from++
	}
	return from
}

func (both pair) calicoDrops(port api.Port) bool {
	return both[0].CalicoPort() == port || both[1].CalicoPort() == port
}

// otherSpecs calls visit with the specs of the other Peers, and those that are in force in their place.
func (s *side) otherSpecs(visit func(name string, spec *api.PeerSpec)) {
	for _, p := range s.otherPeers() {
		visit(p.Name, &p.Spec)
		if p.Status.Accepted != nil {
			visit(p.Name, p.Status.Accepted)
		}
	}
}

// vniUser returns an error that names who has a VNI, or nil if it is free.
func (both pair) vniUser(vni int32) (err error) {
	for _, s := range both {
		s.otherSpecs(func(name string, spec *api.PeerSpec) {
			if spec.VXLAN != nil && spec.VXLAN.VNI == vni {
				err = fmt.Errorf("in %s, the Peer %s has the VNI %d", s.Name, name, vni)
			}
		})
	}
	return err
}

func (both pair) portUser(port api.Port, kind peer.Kind) error {
	return cmp.Or(both[0].portUser(port, kind), both[1].portUser(port, kind))
}

// portUser returns an error that names who has a port, or nil if a link of that kind can have it. VXLAN links share theirs.
func (s *side) portUser(port api.Port, kind peer.Kind) (err error) {
	s.otherSpecs(func(name string, spec *api.PeerSpec) {
		if spec.WireGuard != nil && spec.WireGuard.ListenPort == port ||
			spec.VXLAN != nil && kind == peer.WireGuard && cmp.Or(spec.VXLAN.Port, peer.DefaultVXLANPort) == port {
			err = fmt.Errorf("in %s, the Peer %s has the port %d", s.Name, name, port)
		}
	})
	for _, n := range s.holders {
		// flannel and Calico take the default port for IPv4, and the next for IPv6.
		if n.Report.OverlayPort == int32(port) || n.WireGuardOverlay && (port == peer.DefaultWireGuardPort || port == peer.DefaultWireGuardPort+1) {
			err = fmt.Errorf("in %s, the overlay between the nodes has the port %d", s.Name, port)
		}
	}
	return err
}
