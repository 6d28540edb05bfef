package conntrack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// From the kernel's nfnetlink_conntrack.h and nf_internals.h.
const (
	ctaFilter      = 25
	filterSrc      = 1 << 0
	filterProtoNum = 1 << 3
)

// Tuple is one direction of a connection. The ports are zero for ICMP.
type Tuple struct{ Src, Dst netip.AddrPort }

// Entry is a tracked connection. Reply mirrors Original unless NAT acts on it.
type Entry struct {
	Protocol        uint8
	Original, Reply Tuple
}

// Involves reports whether match holds for one of the entry's four addresses.
func (e Entry) Involves(match func(netip.Addr) bool) bool {
	return match(e.Original.Src.Addr()) || match(e.Original.Dst.Addr()) || match(e.Reply.Src.Addr()) || match(e.Reply.Dst.Addr())
}

// List returns the entries that match.
func List(match func(Entry) bool) ([]Entry, error) {
	var entries []Entry
	err := scan(request(nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP, unix.AF_UNSPEC), func(e Entry, _ []byte) {
		if match(e) {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// Delete removes the entries that match.
func Delete(match func(Entry) bool) error {
	return deleteFrom(request(nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP, unix.AF_UNSPEC), match)
}

// DeleteUDP removes the UDP entries of which one of addrs is an end.
func DeleteUDP(addrs []netip.Addr) error {
	if len(addrs) == 0 || empty() {
		return nil
	}
	left := map[uint8][]netip.Addr{} // by family
	for _, addr := range addrs {
		if addr.Is6() {
			left[unix.AF_INET6] = append(left[unix.AF_INET6], addr)
		} else if flushUDP(addr) != nil {
			left[unix.AF_INET] = append(left[unix.AF_INET], addr)
		}
	}
	for family, addrs := range left {
		dump := request(nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP, family)
		filterUDP(dump, nl.CTA_TUPLE_ORIG, netip.Addr{})
		err := deleteFrom(dump, func(e Entry) bool {
			return e.Protocol == unix.IPPROTO_UDP &&
				(slices.Contains(addrs, e.Original.Src.Addr()) || slices.Contains(addrs, e.Reply.Src.Addr()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// flushUDP has the kernel find an IPv4 address's entries, which unlike a dump
// takes no lock for an empty bucket. A kernel that cannot filter a flush refuses
// the partial tuple.
func flushUDP(addr netip.Addr) error {
	for _, direction := range []int{nl.CTA_TUPLE_ORIG, nl.CTA_TUPLE_REPLY} {
		flush := request(nl.IPCTNL_MSG_CT_DELETE, unix.NLM_F_ACK, unix.AF_INET)
		filterUDP(flush, direction, addr)
		if _, err := flush.Execute(unix.NETLINK_NETFILTER, 0); err != nil {
			return err
		}
	}
	return nil
}

// filterUDP limits req to UDP entries and, if src is valid, to those that have
// this IPv4 source in one direction. Older kernels ignore it in a dump.
func filterUDP(req *nl.NetlinkRequest, direction int, src netip.Addr) {
	tuple, flags := nl.NewRtAttr(unix.NLA_F_NESTED|direction, nil), uint32(filterProtoNum)
	tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_PROTO, nil).AddRtAttr(nl.CTA_PROTO_NUM, []byte{unix.IPPROTO_UDP})
	if src.IsValid() {
		tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_IP, nil).AddRtAttr(nl.CTA_IP_V4_SRC, src.AsSlice())
		flags |= filterSrc
	}
	filter := nl.NewRtAttr(unix.NLA_F_NESTED|ctaFilter, nil)
	filter.AddRtAttr(direction, nl.Uint32Attr(flags)) // the flags are numbered as the tuples are
	req.AddData(tuple)
	req.AddData(filter)
}

// empty saves a dump, which walks the buckets of all namespaces.
func empty() bool {
	count, err := os.ReadFile("/proc/sys/net/netfilter/nf_conntrack_count")
	return errors.Is(err, os.ErrNotExist) || string(count) == "0\n"
}

func request(kind, flags int, family uint8) *nl.NetlinkRequest {
	req := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|kind, flags)
	req.AddData(&nl.Nfgenmsg{NfgenFamily: family, Version: nl.NFNETLINK_V0})
	return req
}

func deleteFrom(dump *nl.NetlinkRequest, match func(Entry) bool) error {
	var doomed []*nl.NetlinkRequest
	err := scan(dump, func(e Entry, message []byte) {
		if match(e) { // the kernel finds an entry by its own description of it
			req := request(nl.IPCTNL_MSG_CT_DELETE, unix.NLM_F_ACK, message[0])
			req.AddRawData(bytes.Clone(message[nl.SizeofNfgenmsg:]))
			doomed = append(doomed, req)
		}
	})
	for _, req := range doomed {
		if _, err := req.Execute(unix.NETLINK_NETFILTER, 0); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("delete a conntrack entry: %w", err)
		}
	}
	return err
}

func scan(dump *nl.NetlinkRequest, visit func(e Entry, message []byte)) error {
	if empty() {
		return nil
	}
	err := dump.ExecuteIter(unix.NETLINK_NETFILTER, 0, func(message []byte) bool {
		var e Entry
		for kind, value := range attributes(message[nl.SizeofNfgenmsg:]) {
			switch kind {
			case nl.CTA_TUPLE_ORIG:
				e.Original, e.Protocol = parseTuple(value)
			case nl.CTA_TUPLE_REPLY:
				e.Reply, _ = parseTuple(value)
			}
		}
		visit(e, message)
		return true
	})
	if err != nil {
		return fmt.Errorf("read the conntrack table: %w", err)
	}
	return nil
}

func parseTuple(data []byte) (t Tuple, protocol uint8) {
	var src, dst netip.Addr
	var srcPort, dstPort uint16
	for part, fields := range attributes(data) {
		for kind, value := range attributes(fields) {
			switch [2]uint16{part, kind} {
			case [2]uint16{nl.CTA_TUPLE_IP, nl.CTA_IP_V4_SRC}, [2]uint16{nl.CTA_TUPLE_IP, nl.CTA_IP_V6_SRC}:
				src, _ = netip.AddrFromSlice(value)
			case [2]uint16{nl.CTA_TUPLE_IP, nl.CTA_IP_V4_DST}, [2]uint16{nl.CTA_TUPLE_IP, nl.CTA_IP_V6_DST}:
				dst, _ = netip.AddrFromSlice(value)
			case [2]uint16{nl.CTA_TUPLE_PROTO, nl.CTA_PROTO_NUM}:
				protocol = value[0]
			case [2]uint16{nl.CTA_TUPLE_PROTO, nl.CTA_PROTO_SRC_PORT}:
				srcPort = binary.BigEndian.Uint16(value)
			case [2]uint16{nl.CTA_TUPLE_PROTO, nl.CTA_PROTO_DST_PORT}:
				dstPort = binary.BigEndian.Uint16(value)
			}
		}
	}
	return Tuple{netip.AddrPortFrom(src, srcPort), netip.AddrPortFrom(dst, dstPort)}, protocol
}

// attributes yields netlink attributes without allocating, as the libraries'
// decoders would for each of a busy node's entries.
func attributes(data []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= unix.SizeofNlAttr {
			size := int(binary.NativeEndian.Uint16(data))
			if size < unix.SizeofNlAttr || size > len(data) ||
				!yield(binary.NativeEndian.Uint16(data[2:])&nl.NLA_TYPE_MASK, data[unix.SizeofNlAttr:size]) {
				return
			}
			data = data[min(len(data), (size+3)&^3):]
		}
	}
}
