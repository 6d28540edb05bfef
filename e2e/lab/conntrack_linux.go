package lab

import (
	"context"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// FillConntrack fills the host's conntrack table with entries that the kernel may not evict,
// and returns its limit. That is the machine's, so a test cannot lower it instead. The
// entries last ten minutes, or until `conntrack -F`.
func (h *Host) FillConntrack() (limit int) {
	h.lab.tb.Helper()
	limit, err := strconv.Atoi(strings.TrimSpace(h.ReadFile("/proc/sys/net/netfilter/nf_conntrack_max")))
	h.lab.must(err, "read conntrack's limit")
	if limit == 0 || limit > 1<<20 {
		Unavailable(h.lab.tb, "a conntrack table with the limit %d cannot be filled", limit)
	}
	h.Must(func() error { return addConntrack(0, limit+conntrackBatch) })
	return limit
}

// KeepConntrackFull is FillConntrack for a host whose own entries expire meanwhile. It takes
// their places until stop is called.
func (h *Host) KeepConntrackFull() (stop func()) {
	h.lab.tb.Helper()
	first := h.FillConntrack()
	ctx, cancel := context.WithCancel(context.Background())
	var topping sync.WaitGroup
	topping.Go(func() {
		const spares = 4 * conntrackBatch // of which only those are added that find a place
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = h.Do(func() error { return addConntrack(first-spares, 2*spares) }) // the test sees it if the table has room
		}
	})
	return func() {
		cancel()
		topping.Wait()
	}
}

const conntrackBatch = 256

// addConntrack adds assured UDP entries to the calling thread's namespace, as far as it has room.
// They are numbered, and one that exists stays as it is.
func addConntrack(first, count int) error {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	const seenReplyAssuredConfirmed = 0b1110
	server := netip.MustParseAddrPort("198.51.100.1:53")
	var requests []byte
	for i := first; i < first+count; i++ {
		client := netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, byte(i >> 16), byte(i >> 8)}), 1024+uint16(i%256))
		r := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|nl.IPCTNL_MSG_CT_NEW, unix.NLM_F_CREATE)
		r.AddData(&nl.Nfgenmsg{NfgenFamily: unix.AF_INET})
		r.AddData(udpTuple(nl.CTA_TUPLE_ORIG, client, server))
		r.AddData(udpTuple(nl.CTA_TUPLE_REPLY, server, client))
		r.AddData(nl.NewRtAttr(nl.CTA_TIMEOUT, nl.BEUint32Attr(600)))
		r.AddData(nl.NewRtAttr(nl.CTA_STATUS, nl.BEUint32Attr(seenReplyAssuredConfirmed)))
		if requests = append(requests, r.Serialize()...); i%conntrackBatch == conntrackBatch-1 {
			if _, err := unix.Write(socket, requests); err != nil {
				return err
			}
			requests = requests[:0]
		}
	}
	return nil
}

func udpTuple(direction int, from, to netip.AddrPort) *nl.RtAttr {
	tuple := nl.NewRtAttr(unix.NLA_F_NESTED|direction, nil)
	ip, protocol := tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_IP, nil), tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_PROTO, nil)
	ip.AddRtAttr(nl.CTA_IP_V4_SRC, from.Addr().AsSlice())
	ip.AddRtAttr(nl.CTA_IP_V4_DST, to.Addr().AsSlice())
	protocol.AddRtAttr(nl.CTA_PROTO_NUM, []byte{unix.IPPROTO_UDP})
	protocol.AddRtAttr(nl.CTA_PROTO_SRC_PORT, nl.BEUint16Attr(from.Port()))
	protocol.AddRtAttr(nl.CTA_PROTO_DST_PORT, nl.BEUint16Attr(to.Port()))
	return tuple
}
