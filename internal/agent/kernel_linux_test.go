package agent

import (
	"syscall"
	"testing"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

func TestRoutingRuleWakesTheLoopsThatItConcerns(t *testing.T) {
	for _, c := range []struct {
		name        string
		kind        uint16
		protocol    uint8
		peers, node bool
	}{
		{"another program adds one", unix.RTM_NEWRULE, unix.RTPROT_BOOT, true, false},
		{"it names no protocol", unix.RTM_NEWRULE, unix.RTPROT_UNSPEC, true, false},
		{"we add one", unix.RTM_NEWRULE, rtnl.Protocol, false, false},
		{"one of ours is deleted", unix.RTM_DELRULE, rtnl.Protocol, true, true},
	} {
		w := &kernelWatch{nodeChanged: loop.NewSignal(), peersChanged: loop.NewSignal(), egressChanged: loop.NewSignal()}
		data := make([]byte, unix.SizeofRtMsg)
		data = append(data, nl.NewRtAttr(unix.FRA_TABLE, nl.Uint32Attr(rtnl.Protocol)).Serialize()...)
		data = append(data, nl.NewRtAttr(unix.FRA_PROTOCOL, nl.Uint8Attr(c.protocol)).Serialize()...)
		w.onRouting(syscall.NetlinkMessage{Header: syscall.NlMsghdr{Type: c.kind}, Data: data})
		if peers, node := raised(w.peersChanged), raised(w.nodeChanged); peers != c.peers || node != c.node {
			t.Errorf("%s: woke the peers loop %t and the node loop %t, want %t and %t", c.name, peers, node, c.peers, c.node)
		}
	}
}
