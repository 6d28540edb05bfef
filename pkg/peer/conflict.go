package peer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// checkTogether finds what is wrong only between peers. It blames the later one.
func checkTogether(peers []Peer) error {
	names, vnis, ports := map[string]int{}, map[uint32]int{}, map[uint16]int{}
	var mapped []claim
	for i, p := range peers {
		if j, twice := names[strings.ToLower(p.Name)]; twice {
			return blame(i, p.Name, fmt.Errorf("name: %q is also the name of peers[%d]: give each peer its own", p.Name, j))
		}
		if j, twice := vnis[p.VNI]; twice && p.Kind == VXLAN {
			return blame(i, p.Name, fmt.Errorf("vxlan.vni: %d is also the VNI of peer %q: give each peer its own", p.VNI, peers[j].Name))
		}
		if j, twice := ports[p.Port]; twice && p.Port != 0 && (p.Kind == WireGuard || peers[j].Kind == WireGuard) {
			key := map[Kind]string{VXLAN: "vxlan.port", WireGuard: "wireguard.listenPort"}[p.Kind]
			return blame(i, p.Name, fmt.Errorf("%s: %d is also the port of peer %q: give each WireGuard link a port of its own", key, p.Port, peers[j].Name))
		}
		names[strings.ToLower(p.Name)], vnis[p.VNI], ports[p.Port] = i, i, i
		for j, n := range p.Networks {
			mapped = append(mapped, claim{n.Mapped, i, j})
		}
	}
	if a, b, found := firstOverlap(mapped); found {
		return blame(b.peer, peers[b.peer].Name, fmt.Errorf("networks[%d].mapped: %s overlaps the mapped %s of peer %q: choose a /%d that no other network is mapped to",
			b.index, b.Prefix, a.Prefix, peers[a.peer].Name, b.Bits()))
	}
	return checkUnderlay(peers, mapped)
}

// checkUnderlay refuses a mapped CIDR that would capture a link's own packets.
// mapped is sorted and free of overlaps.
func checkUnderlay(peers []Peer, mapped []claim) error {
	for _, p := range peers {
		for _, addr := range p.underlay() {
			i, found := slices.BinarySearchFunc(mapped, addr, func(c claim, addr netip.Addr) int {
				if c.Contains(addr) {
					return 0
				}
				return c.Addr().Compare(addr)
			})
			if found {
				c := mapped[i]
				return blame(c.peer, peers[c.peer].Name, fmt.Errorf("networks[%d].mapped: %s holds %s, an endpoint or gateway of peer %q: choose a /%d that the network between the nodes does not use",
					c.index, c.Prefix, addr, p.Name, c.Bits()))
			}
		}
	}
	return nil
}

func (p Peer) underlay() []netip.Addr {
	addrs := slices.Clone(p.Gateways)
	for _, e := range p.Endpoints {
		if e.Address.IsValid() {
			addrs = append(addrs, e.Address.Addr())
		}
	}
	return addrs
}

// claim is a prefix and the place in the config that names it.
type claim struct {
	netip.Prefix
	peer, index int
}

// firstOverlap sorts claims and returns two that overlap, in the config's order.
func firstOverlap(claims []claim) (a, b claim, found bool) {
	slices.SortStableFunc(claims, func(a, b claim) int { return a.Compare(b.Prefix) })
	for i := 1; i < len(claims); i++ {
		a, b = claims[i-1], claims[i]
		if a.Overlaps(b.Prefix) {
			if b.peer < a.peer || b.peer == a.peer && b.index < a.index {
				a, b = b, a
			}
			return a, b, true
		}
	}
	return claim{}, claim{}, false
}
