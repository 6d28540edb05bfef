package tunnel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// VXLAN is a Kind.
//
// A packet's destination changes after it was routed, so each route names a
// made-up next hop, a permanent neighbour gives that a made-up MAC, and the FDB
// sends the MAC to an endpoint. The far side ignores the MAC, so the two sides
// need not agree on it, as they could not behind a floating IP.
type VXLAN struct {
	vni       uint32
	port      uint16
	overIPv6  bool
	endpoints []netip.Addr
	ids       map[netip.Addr][4]byte
}

// NewVXLAN plans a link to one or more endpoints of one family.
func NewVXLAN(vni uint32, port uint16, endpoints []netip.Addr) *VXLAN {
	v := &VXLAN{
		vni: vni, port: port, overIPv6: endpoints[0].Is6(), ids: map[netip.Addr][4]byte{},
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

func (v *VXLAN) fits(link netlink.Link) bool {
	have, ok := link.(*netlink.Vxlan)
	// The kernel does not report the family of a device with no local address,
	// so the MAC, which is ours to choose, records it.
	return ok && have.VxlanId == int(v.vni) && have.Port == int(v.port) && !have.Learning && have.HardwareAddr[0] == v.firstMACByte()
}

func (v *VXLAN) firstMACByte() byte {
	if v.overIPv6 {
		return 0x62
	}
	return 0x42
}

func (v *VXLAN) create(c *rtnl.Conn, attrs netlink.LinkAttrs) error {
	// The two ends must have different MACs. udev would replace one that the
	// kernel chose, which erases the neighbours.
	attrs.HardwareAddr = binary.BigEndian.AppendUint64([]byte{v.firstMACByte()}, rand.Uint64())[:6]
	link := &netlink.Vxlan{LinkAttrs: attrs, VxlanId: int(v.vni), Port: int(v.port), UDPCSum: true}
	if v.overIPv6 {
		link.SrcAddr = net.IPv6unspecified
	}
	err := c.LinkAdd(link)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return fmt.Errorf("%w: load the vxlan kernel module", err)
	}
	return err
}

func (v *VXLAN) syncEndpoints(c *rtnl.Conn, rec *drift.Reconciler, d Device, link netlink.Link) error {
	var want []rtnl.Neighbour
	for _, e := range v.endpoints {
		id := v.ids[e]
		mac := [6]byte{0x02, 0xca, id[0], id[1], id[2], id[3]}
		want = append(want, rtnl.Neighbour{Addr: e, MAC: mac, FDB: true}, rtnl.Neighbour{Addr: v.NextHop(e, false), MAC: mac})
		if d.IPv6 {
			want = append(want, rtnl.Neighbour{Addr: v.NextHop(e, true), MAC: mac})
		}
	}
	return c.SyncNeighbours(rec, link, want)
}
