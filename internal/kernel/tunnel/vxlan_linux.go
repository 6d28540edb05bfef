package tunnel

import (
	"encoding/binary"
	"hash/fnv"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tc"
)

// VXLAN is the Kind of a peer's VXLAN link.
//
// The destination address is translated after routing, so it cannot select the
// endpoint. Instead each route has a synthetic next hop, which a permanent neighbour
// resolves to a synthetic MAC. The tc egress filter changes one byte of that MAC, and
// the FDB maps the result to an endpoint. The peer ignores the MAC, so the two sides
// need not agree on it, which they could not do behind a floating IP.
type VXLAN struct {
	vxlanLink
	endpoints []netip.Addr
	ids       map[netip.Addr][4]byte
}

// NewVXLAN plans a link to one or more endpoints of one family.
func NewVXLAN(vni uint32, port uint16, endpoints []netip.Addr) *VXLAN {
	v := &VXLAN{
		vxlanLink: peerLink(vni, port, endpoints[0].Is6()), ids: map[netip.Addr][4]byte{},
		endpoints: slices.Compact(slices.SortedFunc(slices.Values(endpoints), netip.Addr.Compare)),
	}
	taken := map[[4]byte]bool{}
	for _, e := range v.endpoints {
		if e.Is4() {
			v.ids[e] = e.As4()
			continue
		}
		// An IPv4 next hop for an IPv6 endpoint comes from the reserved 240.0.0.0/5.
		var id [4]byte
		for h := fnv.New32a(); id[0] == 0 || taken[id]; {
			h.Write(e.AsSlice())
			binary.BigEndian.PutUint32(id[:], 0xf0<<24|h.Sum32()>>5)
		}
		v.ids[e], taken[id] = id, true
	}
	return v
}

// NextHop returns the address that an IPv6 or IPv4 route to endpoint goes via.
func (v *VXLAN) NextHop(endpoint netip.Addr, v6 bool) netip.Addr {
	id := v.ids[endpoint]
	if v6 {
		return netip.AddrFrom16([16]byte{0: 0xfe, 1: 0x80, 12: id[0], 13: id[1], 14: id[2], 15: id[3]})
	}
	return netip.AddrFrom4(id)
}

// Clashes reports whether the kernel would refuse the link beside another.
func (v *VXLAN) Clashes(link netlink.Link) bool {
	other, ok := link.(*netlink.Vxlan)
	return ok && other.Port == int(v.port) && (other.FlowBased || other.VxlanId == int(v.vni))
}

// peerLink has no local address, and the kernel does not report the family of such
// a device. So the first byte of the MAC, which is ours to choose, records it.
func peerLink(vni uint32, port uint16, overIPv6 bool) vxlanLink {
	if overIPv6 {
		return vxlanLink{vni: vni, port: port, local: netip.IPv6Unspecified(), macPrefix: []byte{0x62}}
	}
	return vxlanLink{vni: vni, port: port, macPrefix: []byte{0x42}}
}

func (v *VXLAN) syncEndpoints(c *rtnl.Conn, rec *drift.Reconciler, d Device, link netlink.Link) error {
	var want []rtnl.Neighbour
	for _, e := range v.endpoints {
		id := v.ids[e]
		mac := [6]byte{0x02, tc.MACUntranslated, id[0], id[1], id[2], id[3]}
		translated := [6]byte{0x02, tc.MACTranslated, id[0], id[1], id[2], id[3]}
		want = append(want, rtnl.Neighbour{Addr: e, MAC: translated, FDB: true}, rtnl.Neighbour{Addr: v.NextHop(e, false), MAC: mac})
		if d.IPv6 {
			want = append(want, rtnl.Neighbour{Addr: v.NextHop(e, true), MAC: mac})
		}
	}
	return c.SyncNeighbours(rec, link, want)
}
