package nodefault

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/diagnose/firewall"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// own returns the address of our end of the connection.
func (s *search) own() netip.Prefix {
	if s.Source.IsValid() {
		return prefix.Single(s.Source)
	}
	if i := slices.IndexFunc(s.LocalCIDRs, func(p netip.Prefix) bool { return p.Addr().Is6() == s.Destination.Is6() }); s.AnyPod && i >= 0 {
		return s.LocalCIDRs[i]
	}
	_, source := firewall.Route(s.Destination)
	return source
}

// forwards reports whether the connection is a pod's, and not the node's own.
func (s *search) forwards() bool { return s.in != nil || s.AnyPod }

// packets returns those of the connection, towards the peer and back.
func (s *search) packets(ours, theirs netip.Prefix) (out, back firewall.Packet) {
	out = firewall.Packet{Path: firewall.Output, Src: ours, Dst: theirs, Out: nameOf(s.out), Protocol: s.Protocol}
	back = firewall.Packet{Path: firewall.Input, Src: theirs, Dst: ours, In: nameOf(s.out), Protocol: s.Protocol}
	if s.forwards() {
		out.Path, out.In = firewall.Forward, nameOf(s.in)
		back.Path, back.Out = firewall.Forward, nameOf(s.in)
	}
	first, reply := &out, &back
	if s.Inbound {
		first, reply = reply, first
	}
	first.State, first.Port = firewall.New, s.Port
	reply.State, reply.SourcePort = firewall.Established, s.Port
	return out, back
}

// outerPackets returns the tunnel's own, to an endpoint and from it.
func (s *search) outerPackets(e peer.Endpoint) []firewall.Packet {
	addr, port := e.Address.Addr(), s.Peer.Port
	switch {
	case s.Peer.Kind == peer.VXLAN:
		return []firewall.Packet{firewall.To(addr, port, firewall.Untracked), firewall.From(addr, port, firewall.Untracked)}
	case addr.IsValid():
		return []firewall.Packet{firewall.To(addr, e.Address.Port(), firewall.New), firewall.From(addr, port, firewall.Established)}
	}
	return []firewall.Packet{firewall.FromAnywhere(port)}
}

// allTraffic returns packets that stand for whole CIDRs, so that a fix lets through
// more than the probe if the same chain drops more.
func (s *search) allTraffic() (packets []firewall.Packet) {
	for _, e := range s.Peer.Endpoints {
		packets = append(packets, s.outerPackets(e)...)
	}
	for _, n := range s.Peer.Networks {
		for _, local := range s.LocalCIDRs {
			if local.Addr().Is6() != n.Mapped.Addr().Is6() {
				continue
			}
			for _, inbound := range []bool{false, true} {
				wide := *s
				if s.forwards() { // the node's own ports stay closed
					wide.Port, wide.Inbound = 0, inbound
				}
				out, back := wide.packets(local, n.Mapped)
				packets = append(packets, out, back)
			}
		}
	}
	return packets
}

func (s *search) firewall() health.Verdict {
	out, back := s.packets(s.own(), prefix.Single(s.Destination))
	packets := []firewall.Packet{out, back}
	if e, found := s.endpoint(); found {
		packets = slices.Insert(packets, 1, s.outerPackets(e)...)
	}
	var message, advice string
	var commands []string
	for _, p := range packets {
		for _, d := range s.rules.Drops(p) {
			fix := d.Fix(s.toAdmit(p, d))
			if message == "" {
				message, advice = fmt.Sprintf("this node's firewall drops %s: %s", describe(p), d), fix.Advice
				s.drop, s.dropsOuter = d, p.Protocol == "udp"
			}
			for command := range strings.SplitSeq(fix.Command, " && ") {
				// A later fix's reload must come after its own change.
				if command != "" && (!slices.Contains(commands, command) || fix.Advice == "") {
					commands = append(commands, command)
				}
			}
		}
	}
	if message == "" {
		return health.Verdict{}
	}
	if advice != "" && len(commands) > 0 {
		message += "; for a lasting fix, " + advice
	}
	return health.Broken.Because(ReasonFirewallDrops, "%s", message).WithFix("%s", cmp.Or(strings.Join(commands, " && "), advice))
}

// toAdmit returns the packets that a fix for d lets through: p, or traffic that includes it.
func (s *search) toAdmit(p firewall.Packet, d *firewall.Drop) []firewall.Packet {
	wide := slices.DeleteFunc(s.allTraffic(), func(w firewall.Packet) bool {
		return w.Path != p.Path || (w.Protocol == "udp") != (p.Protocol == "udp") ||
			!slices.ContainsFunc(s.rules.Drops(w), func(other *firewall.Drop) bool { return other.Insert == d.Insert })
	})
	if slices.ContainsFunc(wide, func(w firewall.Packet) bool { return w.Src.Overlaps(p.Src) && w.Dst.Overlaps(p.Dst) }) {
		return wide
	}
	return append(wide, p)
}

func describe(p firewall.Packet) string {
	what := "pings"
	switch {
	case p.Protocol == "udp" && p.Port == 0:
		what = "the tunnel's packets"
	case p.Protocol == "udp":
		what = fmt.Sprintf("the tunnel's packets to UDP port %d", p.Port)
	case p.State == firewall.Established:
		what = "the replies"
	case p.Protocol == "tcp" && p.Port == 0:
		what = "TCP connections"
	case p.Protocol == "tcp":
		what = fmt.Sprintf("connections to TCP port %d", p.Port)
	}
	return fmt.Sprintf("%s, from %s to %s", what, firewall.Short(p.Src), firewall.Short(p.Dst))
}
