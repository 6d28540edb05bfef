package veth

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/atomicfile"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// nodeState describes what a network has on the node. The last one applied is
// kept in a runtime file, which can be rebuilt from the running pods.
type nodeState struct {
	Masquerade  string         `json:"masquerade,omitempty"` // the backend
	Exempt      []netip.Prefix `json:"exempt,omitempty"`
	Unreachable []netip.Prefix `json:"fenced,omitempty"` // see syncUnreachable
	// Current are the segments that new pods go in. Retired ones were current
	// once, and are served until their last pod has gone.
	Current []segment `json:"current,omitempty"`
	Retired []segment `json:"retired,omitempty"`

	// partial says that Current may lack segments, because another IPAM plugin reveals only
	// the segment of each address that it allocates.
	partial bool
}

// wantedState returns what c asks of a node whose pods use these segments.
func (c *config) wantedState(pool pool, used []segment) nodeState {
	s := nodeState{Masquerade: c.masquerade, Exempt: c.exempt, Unreachable: pool.whole, Current: sortedSegments(pool.segments, used), partial: len(pool.segments) == 0}
	if c.exempt == nil {
		s.Exempt = pool.cluster
	}
	return s
}

// loadState returns the zero state if the file is missing or damaged.
func loadState(path string) nodeState {
	var s nodeState
	if data, err := regularfile.Read(path); err != nil || json.Unmarshal(data, &s) != nil {
		return nodeState{}
	}
	if slices.ContainsFunc(s.segments(), func(seg segment) bool { return !seg.Subnet.IsValid() || !seg.Gateway.IsValid() }) {
		return nodeState{}
	}
	return s
}

func (s nodeState) save(path string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode %s: %w", filepath.Base(path), err)
	}
	if old, _ := regularfile.Read(path); slices.Equal(old, data) {
		return nil
	}
	if err := atomicfile.Write(path, data, 0o600); err != nil {
		return cnierr.IO("record the node's state: %w", err)
	}
	return nil
}

func (s nodeState) segments() []segment { return sortedSegments(s.Current, s.Retired) }

// serves reports whether a node in state s needs no change to meet want.
func (s nodeState) serves(want nodeState) bool {
	if s.Masquerade != want.Masquerade || !slices.Equal(s.Exempt, want.Exempt) || !slices.Equal(s.Unreachable, want.Unreachable) {
		return false
	}
	if want.partial {
		return len(without(want.Current, s.segments())) == 0
	}
	return slices.Equal(s.Current, want.Current)
}

// succeeding returns s with those of old's segments that still have pods. A pod's
// address outside every known segment becomes a segment of its own.
func (s nodeState) succeeding(old nodeState, pods []address) nodeState {
	if s.partial && len(s.Current) == 0 {
		s.Current = old.Current
	}
	known := slices.Concat(s.Current, old.segments())
	var needed []segment
	for _, pod := range pods {
		if i := slices.IndexFunc(known, pod.isIn); i >= 0 {
			pod.segment = known[i]
		}
		needed = append(needed, pod.segment)
	}
	s.Retired = without(sortedSegments(needed), s.Current)
	return s
}

// assuming is like succeeding, for a caller that has not listed the pods: it keeps all
// of old's segments.
func (s nodeState) assuming(old nodeState) nodeState {
	s = s.succeeding(old, nil)
	s.Retired = without(old.segments(), s.Current)
	return s
}

// gateways returns the addresses of the network's gateway device.
func (s nodeState) gateways() []netip.Addr {
	var addrs []netip.Addr
	for _, seg := range s.segments() {
		if !needsDevice(seg.Gateway) && !slices.Contains(addrs, seg.Gateway) {
			addrs = append(addrs, seg.Gateway)
		}
	}
	return addrs
}

func without(segments, unwanted []segment) []segment {
	return slices.DeleteFunc(slices.Clone(segments), func(s segment) bool { return slices.Contains(unwanted, s) })
}
