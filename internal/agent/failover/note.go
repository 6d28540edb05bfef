package failover

import "encoding/binary"

// note is what a node that holds a link tells the peer's endpoints, in each of its pings.
// Its gateways are the reader's endpoints, and its endpoints the reader's gateways.
type note struct {
	Gateways, Endpoints uint8 // the lengths of the sender's lists
	Sender              uint8 // its place among its gateways
	Cordoned, Stopped   mask  // of its gateways
	Legacy              bool  // it has met an agent that cannot take part in a handover

	// The progress of the slowest gateway on the sender's side, if they have the same target.
	Agreed            bool
	Gateway, Endpoint uint8
	Stage             stage
}

func (n note) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, n) // of a fixed size
	return data
}

// decodeNote ignores what a later version may append.
func decodeNote(data []byte) (n note, ok bool) {
	_, err := binary.Decode(data, binary.BigEndian, &n)
	return n, err == nil
}

// progress returns that of the sender's side, as the reader has the pair.
func (n note) progress() progress {
	return progress{pair{gateway: int(n.Endpoint), endpoint: int(n.Gateway)}, n.Stage}
}
