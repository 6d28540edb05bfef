package remap

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// State is what settings mean on one node. Devices, routes, rules and filters are all pure
// functions of it. Its JSON form holds what the node has added to the settings.
type State struct {
	Settings     `json:"-"`
	Sources      []netip.Addr // the node's own addresses in localCIDRs, IPv4 first
	RulePriority int          // of the routing rule that looks up the mapped routes
	Links        []*Link      // one for each peer, also for one that cannot be reached
	// HandedOn are the devices on which other nodes can hand packets to a standby gateway.
	HandedOn []string `json:",omitempty"`

	// These are for the sake of the primary CNI and the Service proxy.
	Borrowed []netip.Addr   `json:",omitempty"` // those of Sources that a device of ours holds
	IPVS     []netip.Prefix `json:",omitempty"` // see Facts
	Cilium   primary.Cilium `json:",omitzero"`
	Detour   *Detour        `json:",omitzero"`
	Transit  *Transit       `json:",omitzero"`

	addrs []rtnl.Addr // the node's
}

// Link is a peer as this node reaches it.
type Link struct {
	peer.Peer `json:"-"` // without the endpoints that this node cannot use

	ID     string // see objectName
	Device string // the tunnel or VPN; empty if this node does not hold the link
	// UnderCilium says that Cilium sees the packets on Device before our guards do. A tunnel is then kept down.
	UnderCilium bool           `json:",omitzero"`
	MTU         int            // 0 if it is unknown
	Paths       byFamily[Path] `json:",omitzero"`
	Networks    []Network
	Foreign     Foreign `json:",omitzero"`
	Faults      []Fault `json:",omitempty"`

	Key       tunnel.PrivateKey `json:"-"` // zero keeps the device's
	PublicKey [32]byte          `json:",omitzero"`
}

// Path is how the packets of one family travel to a peer.
type Path struct {
	Direct  bool          // the link's device can carry them
	Through primary.Hop   `json:",omitzero"`  // the gateway that this node's own packets take; zero for the device
	Standby bool          `json:",omitzero"`  // this node is a gateway, and Through comes before it
	Relays  []primary.Hop `json:",omitempty"` // every other gateway in reach, whatever their order
	SNAT    netip.Addr    `json:",omitzero"`  // for a route peer
}

// Network is one of a peer's networks.
type Network struct {
	peer.Network `json:"-"`
	Closed       bool     `json:",omitzero"`  // its traffic is refused in both directions
	Subnets      []Subnet `json:",omitempty"` // the node's own that overlap Mapped, which stay the node's
}

// Subnet is an address of the node, with the length of its subnet.
type Subnet struct {
	Prefix   netip.Prefix
	Device   string
	Routable bool // the device can take a route
}

// Foreign describes the device of a route peer, which is not ours and may carry
// other traffic too.
type Foreign struct {
	Name    string // known even while the device is missing or down, if the config gives it
	Index   int
	OnLink  []netip.Prefix // the device's own subnets
	Cluster bool           // pods of other nodes may be behind it
	Shared  bool           // others on it may use the peer's addresses, so only packets to SNAT are the peer's
	Loose   bool           // its neighbours have addresses that the node routes to pods
	Bridge  bool
}

// Fault says why this node cannot serve a peer, or a part of it.
type Fault struct {
	Peer    string
	Key     string       // the config's key that it is about; empty if the kernel refused a change
	Mapped  netip.Prefix `json:",omitzero"` // set if it is about one network
	Problem string       // with the value and the fix
	// Conflict says that the config contradicts the host. That gets a new config refused,
	// whereas a VPN that is down, say, does not.
	Conflict bool `json:",omitzero"`
}

func (f Fault) Error() string {
	if f.Key == "" {
		return f.Problem
	}
	return f.Key + ": " + f.Problem
}

// Refusal is the error for a config that has the fault.
func (f Fault) Refusal() error {
	if f.Conflict {
		return cnierr.Config("peer %q: %w", f.Peer, f)
	}
	return fmt.Errorf("peer %q: %w", f.Peer, f)
}

// isAmong reports whether one of faults is about the same link or network as f.
func (f Fault) isAmong(faults []Fault) bool {
	return slices.ContainsFunc(faults, func(other Fault) bool { return other.Peer == f.Peer && other.Mapped == f.Mapped })
}

// Faults returns those of all links.
func (s *State) Faults() (faults []Fault) {
	for _, l := range s.Links {
		faults = append(faults, l.Faults...)
	}
	return faults
}

func (l *Link) fault(key, format string, args ...any) {
	l.Faults = append(l.Faults, Fault{Peer: l.Name, Key: key, Problem: fmt.Sprintf(format, args...)})
}

func (l *Link) conflict(key, format string, args ...any) {
	l.fault(key, format, args...)
	l.Faults[len(l.Faults)-1].Conflict = true
}

func (l *Link) path(v6 bool) *Path { return l.Paths.of(v6) }

// direct reports whether the link's device carries n.
func (l *Link) direct(n Network) bool { return !n.Closed && l.path(n.isIPv6()).Direct }

func (l *Link) hasTunnel() bool { return l.Device != "" && l.Kind != peer.Route }

// redundant reports whether another gateway holds the link too.
func (l *Link) redundant() bool { return len(l.Paths.V4.Relays)+len(l.Paths.V6.Relays) > 0 }

// mtuFor is the MTU of a family's routes. A path that is open to IPv6 carries its minimum.
func (l *Link) mtuFor(v6 bool) int {
	if v6 && l.MTU != 0 {
		return max(l.MTU, minIPv6MTU)
	}
	return l.MTU
}

const minIPv6MTU = 1280

func (n Network) isIPv6() bool { return n.Mapped.Addr().Is6() }

func (n Network) translated() bool { return n.Mapped != n.Remote }

// byFamily holds one value for IPv4 and one for IPv6.
type byFamily[T any] struct {
	V4 T `json:",omitzero"`
	V6 T `json:",omitzero"`
}

func (b *byFamily[T]) of(v6 bool) *T {
	if v6 {
		return &b.V6
	}
	return &b.V4
}

var families = []bool{false, true} // "is IPv6"

func familyName(v6 bool) string {
	if v6 {
		return "IPv6"
	}
	return "IPv4"
}
