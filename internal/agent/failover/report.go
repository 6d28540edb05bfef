package failover

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/causeway-cni/causeway/internal/agent/ping"
)

// A node asks a gateway with a datagram of a header alone, and the gateway
// answers with that header and its report: at once, and again whenever the
// report changes. The header is a version, a kind and the subscriber's random token.
const (
	version     = 1
	kindRequest = 'a'
	kindReply   = 't'
	tokenSize   = 8
	headerSize  = 2 + tokenSize
	entrySize   = 8 + 1 + 2 + 2

	// maxEndpoints is how many of a peer's endpoints take part in failover.
	maxEndpoints = 16
)

type token [tokenSize]byte

func header(kind byte, t token) []byte { return append([]byte{version, kind}, t[:]...) }

// linkReport is what one gateway finds, for each peer whose link it holds.
type linkReport map[peerID]endpointStates

type peerID uint64

func idOf(name string) peerID {
	h := fnv.New64a()
	h.Write([]byte(name))
	return peerID(h.Sum64())
}

// endpointStates is the state of one peer's endpoints. up and down have a bit for each.
type endpointStates struct {
	using    uint8 // the endpoint that the gateway sends to
	up, down uint16
}

func (r *endpointStates) set(endpoint int, s ping.State) {
	r.up, r.down = r.up&^(1<<endpoint), r.down&^(1<<endpoint)
	switch s {
	case ping.Up:
		r.up |= 1 << endpoint
	case ping.Down:
		r.down |= 1 << endpoint
	}
}

func (r endpointStates) state(endpoint int) ping.State {
	switch {
	case r.up>>endpoint&1 == 1:
		return ping.Up
	case r.down>>endpoint&1 == 1:
		return ping.Down
	}
	return ping.Unknown
}

func (v linkReport) encode() []byte {
	data := make([]byte, 0, len(v)*entrySize)
	for id, r := range v {
		data = append(binary.BigEndian.AppendUint64(data, uint64(id)), r.using)
		data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, r.up), r.down)
	}
	return data
}

func decodeReport(data []byte) (linkReport, bool) {
	v := linkReport{}
	for ; len(data) >= entrySize; data = data[entrySize:] {
		v[peerID(binary.BigEndian.Uint64(data))] = endpointStates{data[8], binary.BigEndian.Uint16(data[9:]), binary.BigEndian.Uint16(data[11:])}
	}
	return v, len(data) == 0
}

// A report grows by entries under IDs that no peer has, which the first release ignores. The
// entry handsOverID says that the agent can take part in a handover, and a link's detail is
// in the two entries after the link's own.
const handsOverID peerID = 0

func (v linkReport) handsOver() bool {
	_, found := v[handsOverID]
	return found
}

// detail is what a gateway adds about a link while a gateway of either side is cordoned.
type detail struct {
	truth    endpointStates // the link's own entry calls endpoints down that nodes must not use
	cordoned sides
	progress
	legacy bool // see cordonState
}

const legacyBit = 0x80

func (v linkReport) addDetail(id peerID, d detail) {
	state := uint8(d.stage)
	if d.legacy {
		state |= legacyBit
	}
	v[id+1] = endpointStates{state, d.truth.up, d.truth.down}
	v[id+2] = endpointStates{uint8(d.to.gateway<<4 | d.to.endpoint), uint16(d.cordoned.gateways), uint16(d.cordoned.endpoints)}
}

func (v linkReport) detail(id peerID) (detail, bool) {
	first, found := v[id+1]
	second := v[id+2]
	return detail{
		truth:    endpointStates{v[id].using, first.up, first.down},
		cordoned: sides{mask(second.up), mask(second.down)},
		progress: progress{pair{int(second.using >> 4), int(second.using & 0xf)}, stage(first.using &^ legacyBit)},
		legacy:   first.using&legacyBit != 0,
	}, found
}

// gatewayState is what a node knows of one gateway.
type gatewayState struct {
	alive  ping.State
	report linkReport // nil if it has never been heard
	stale  bool       // its agent has stopped answering
}

// detail returns that of a gateway which is alive and still reports.
func (g gatewayState) detail(id peerID) (detail, bool) {
	d, found := g.report.detail(id)
	return d, found && !g.stale && g.alive != ping.Down
}

// unhidden returns gateways with the states that they have found for a link, in place of those
// that they show. It reports whether any may differ.
func unhidden(id peerID, gateways []gatewayState) (all []gatewayState, differs bool) {
	for _, g := range gateways {
		if d, found := g.report.detail(id); found {
			g.report, differs = linkReport{id: d.truth}, true
		}
		all = append(all, g)
	}
	return all, differs
}

// pairStates makes one peer's table of states from what is known of its gateways.
//
// A gateway whose agent has stopped still forwards, but only to the endpoint that
// it last chose. That pair keeps its last reported state, unless every gateway
// whose agent still reports has lost the endpoint.
func pairStates(id peerID, gateways []gatewayState, endpoints int) [][]ping.State {
	states := make([][]ping.State, len(gateways))
	lost, seen := make([]bool, endpoints), make([]bool, endpoints)
	for _, w := range gateways {
		if r, holds := w.report[id]; holds && !w.stale && w.alive == ping.Up {
			for e := range endpoints {
				lost[e], seen[e] = lost[e] || r.state(e) == ping.Down, seen[e] || r.state(e) != ping.Down
			}
		}
	}
	for g, w := range gateways {
		states[g] = make([]ping.State, endpoints)
		r, holds := w.report[id]
		for e := range endpoints {
			switch s := r.state(e); {
			case w.alive == ping.Down, w.report != nil && !holds:
				states[g][e] = ping.Down
			case w.stale && w.report != nil && (e != int(r.using) || lost[e] && !seen[e]):
				states[g][e] = ping.Down
			case w.alive == ping.Up || s == ping.Down:
				states[g][e] = s
			}
		}
	}
	return states
}
