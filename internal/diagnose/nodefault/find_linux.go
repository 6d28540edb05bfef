package nodefault

import (
	"net/netip"
	"strconv"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/diagnose/firewall"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Query describes a connection between this node, or one of its pods, and a peer.
type Query struct {
	// Source and InDevice are the pod's address and the node's end of its veth pair.
	// Both are empty for the node's own packet.
	Source   netip.Addr
	InDevice string
	// Destination is the mapped address at the peer.
	Destination netip.Addr
	Protocol    string // "tcp" or "icmp"
	Port        uint16 // that the connection is opened to
	// Inbound says that Destination opens the connection, to Source.
	Inbound bool
	// AnyPod, with no Source, asks about all that the node forwards from the first of LocalCIDRs.
	AnyPod bool

	Peer   peer.Peer
	Device string // of the link; empty if this node does not hold it
	// LocalCIDRs let a fix cover all pods. Without them it covers Source.
	LocalCIDRs []netip.Prefix
}

// search is one look at the node.
type search struct {
	Query
	conn  *rtnl.Conn
	rules *firewall.Ruleset
	in    netlink.Link  // where the IP stack receives the pod's packets; nil for the node's own
	way   rtnl.Decision // what routing does with them
	out   netlink.Link  // of our route to the destination; nil if it is out of use
	via   netip.Addr    // that route's next hop

	drop       *firewall.Drop // see Fault
	dropsOuter bool
}

// Find returns a Broken verdict for the first fault that stops the connection for certain.
// What it cannot read counts as no fault. It leaves the node's own plan to the caller: a
// closed network or a missing device of ours is not found. It runs iptables and nft, so
// it takes tens of milliseconds.
func Find(q Query) (health.Verdict, bool) {
	f, found := Inspect(q)
	return f.Verdict, found
}

// Fault is a verdict, with what trace needs to sort it.
type Fault struct {
	health.Verdict
	Drop  *firewall.Drop // nil unless the firewall is the cause
	Outer bool           // it drops the tunnel's own packets
}

// Inspect is Find, with more detail.
func Inspect(q Query) (Fault, bool) {
	conn, err := rtnl.Open()
	if err != nil {
		return Fault{}, false
	}
	defer conn.Close()
	s := &search{Query: q, conn: conn}
	s.rules, _ = firewall.Read()
	if q.InDevice != "" {
		if s.in, _ = conn.Link(q.InDevice); s.in == nil {
			return Fault{}, false
		}
		if bridge := s.linkAt(s.in.Attrs().MasterIndex); bridge != nil {
			s.in = bridge
		}
	}
	if s.way, err = conn.Decide(s.outward()); err != nil {
		return Fault{}, false
	}
	planned := s.way
	if !planned.Ours { // what takes or stops a pod's packet may spare the node's own
		planned, _ = conn.Decide(rtnl.Flow{To: q.Destination, Protocol: s.protocolNumber()})
	}
	if planned.Ours {
		s.out, s.via = s.linkAt(planned.Index), planned.Via
	}
	for _, check := range []func() health.Verdict{s.uplink, s.forwarding, s.routeOut, s.routeBack, conntrackFull, s.firewall} {
		if v := check(); v.State != "" {
			return Fault{v, s.drop, s.dropsOuter}, true
		}
	}
	return Fault{}, false
}

// linkAt returns nil for the index 0, and for a link that has gone.
func (s *search) linkAt(index int) netlink.Link {
	if index == 0 {
		return nil
	}
	link, _ := s.conn.LinkAt(index)
	return link
}

// nameOf returns the firewall's pattern for any device if link is nil.
func nameOf(link netlink.Link) string {
	if link == nil {
		return "*"
	}
	return link.Attrs().Name
}

// direct reports whether the packet is to leave by this node's own link, and not for a gateway.
func (s *search) direct() bool {
	return s.Device != "" && (s.out == nil || nameOf(s.out) == s.Device)
}

// endpoint returns the tunnel's far end for the destination, if this node sends it there itself.
func (s *search) endpoint() (peer.Endpoint, bool) {
	if !s.direct() {
		return peer.Endpoint{}, false
	}
	return EndpointFor(s.Peer, s.Destination)
}

// EndpointFor returns the endpoint whose subnet is the longest match for a mapped address.
func EndpointFor(p peer.Peer, mapped netip.Addr) (e peer.Endpoint, found bool) {
	longest := -1
	for _, share := range p.Shares() {
		if share.Mapped.Contains(mapped) && share.Mapped.Bits() > longest {
			e, longest = p.Endpoints[share.Endpoint], share.Mapped.Bits()
		}
	}
	return e, longest >= 0
}

func (s *search) protocolNumber() uint8 {
	switch {
	case s.Protocol == "tcp":
		return unix.IPPROTO_TCP
	case s.Destination.Is6():
		return unix.IPPROTO_ICMPV6
	}
	return unix.IPPROTO_ICMP
}

func conntrackFull() health.Verdict {
	read := func(name string) int {
		text, _ := rtnl.ReadSysctl("netfilter/nf_conntrack_" + name)
		n, _ := strconv.Atoi(text)
		return n
	}
	// The count of a full table wavers, as entries expire and others take their place.
	count, limit := read("count"), read("max")
	if limit == 0 || count < limit-limit/100 {
		return health.Verdict{}
	}
	return health.Broken.Because(ReasonConntrackFull, "this node's conntrack table is full, with %d of %d entries, so it drops new connections", count, limit).
		WithFix("sysctl -w net.netfilter.nf_conntrack_max=%d", 2*limit)
}
