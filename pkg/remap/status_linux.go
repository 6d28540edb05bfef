package remap

import (
	"errors"
	"maps"
	"net/netip"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/kernel/tunnel"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Status is what this node does for a network's peers. It says whether the node
// is as planned, not whether a peer answers: only a probe can show that.
type Status struct {
	// Refused says why the config's peers are not in force. Peers then holds the
	// last good ones, if there are any.
	Refused string       `json:"refused,omitempty"`
	Drift   []string     `json:"drift"`
	Peers   []PeerStatus `json:"peers"`
}

// PeerStatus is one peer as this node reaches it.
type PeerStatus struct {
	Peer     peer.Peer      `json:"-"`
	Name     string         `json:"name"`
	Kind     peer.Kind      `json:"kind"`
	Networks []peer.Network `json:"networks"`
	Device   string         `json:"device,omitempty"`  // if this node holds the link
	Through  []netip.Addr   `json:"through,omitempty"` // the next hops to the gateway that this node's packets take
	MTU      int            `json:"mtu"`
	Fault    string         `json:"fault,omitempty"`

	Sent      uint64            `json:"packetsSent"` // on a tunnel
	Received  uint64            `json:"packetsReceived"`
	Drops     map[string]uint64 `json:"drops"` // packets, by the Drop constants
	Handshake time.Time         `json:"lastHandshake,omitzero"`
}

// Status reads the node. It changes nothing.
func (c *Config) Status() (Status, error) {
	n, err := openNode(c.Network, false)
	if err != nil {
		return Status{}, err
	}
	defer n.close()
	status := Status{Drift: []string{}, Peers: []PeerStatus{}}
	var p *plan
	s, err := c.settings()
	if err == nil {
		p, err = n.strictPlan(s, nil)
	}
	if err == nil {
		err = (&pass{plan: p, conn: n.conn}).vet()
	}
	if err != nil {
		status.Refused = err.Error()
		last, ok := c.lastGood(n.records)
		if !ok {
			return status, nil
		}
		if p, err = survey(n.conn, last, nil); err != nil {
			return status, err
		}
	}
	rec := &drift.Reconciler{DryRun: true}
	if err := n.apply(p, rec); err != nil {
		status.Refused = strings.TrimPrefix(status.Refused+"; "+err.Error(), "; ")
	}
	status.Drift = append(status.Drift, rec.Found...)
	counters, err := readCounters(c.Network)
	qdiscs, failed := n.conn.Qdiscs()
	for _, st := range p.sites {
		s := n.peerStatus(st, counters, qdiscs)
		if st.Kind == peer.Route && len(status.Drift) == 0 { // the device's counters have other causes too
			delete(s.Drops, DropNoRuleset)
		}
		status.Peers = append(status.Peers, s)
	}
	return status, errors.Join(err, failed)
}

func readCounters(network string) (map[string]uint64, error) {
	inet, netdev := emptyTables(network)
	counters, err := nft.Counters(inet)
	if err != nil {
		return nil, err
	}
	ingress, err := nft.Counters(netdev)
	maps.Copy(counters, ingress)
	return counters, err
}

func (n *node) peerStatus(st *site, counters map[string]uint64, qdiscs map[int]rtnl.Qdisc) PeerStatus {
	s := PeerStatus{Peer: st.Peer, Name: st.Name, Kind: st.Kind, Networks: st.Networks, Device: st.dev, MTU: st.mtu, Drops: map[string]uint64{}}
	if st.fault != nil {
		s.Fault = st.fault.Error()
	}
	for _, v6 := range families {
		if via := st.through.of(v6).Via; via.IsValid() {
			s.Through = append(s.Through, via)
		}
	}
	for _, reason := range []string{DropSpoofed, DropNotExposed, DropUnlisted, DropNoRoute, DropWrongRoute, DropNoSource} {
		s.Drops[reason] = counters[st.counter(reason)]
	}
	if st.dev == "" {
		return s
	}
	// A device that is missing or cannot be read has been reported as drift.
	link, _ := n.conn.Link(st.dev)
	if link == nil {
		return s
	}
	s.Drops[DropNoRuleset], _ = n.conn.OtherHostDrops(link)
	filtered := qdiscs[link.Attrs().Index].Drops
	if st.Kind == peer.Route {
		s.Drops[DropNoRuleset] += filtered
		return s
	}
	s.Drops[DropSpoofed] += filtered
	if stats := link.Attrs().Statistics; stats != nil {
		s.Sent, s.Received = stats.TxPackets, stats.RxPackets
	}
	if st.Kind == peer.WireGuard {
		handshakes, _ := tunnel.Handshakes(st.dev)
		for _, at := range handshakes {
			if at.After(s.Handshake) {
				s.Handshake = at
			}
		}
	}
	return s
}
