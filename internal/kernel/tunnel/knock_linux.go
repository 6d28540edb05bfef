package tunnel

import "hash/fnv"

// Question is what a knock, a UDP probe to a peer's WireGuard port, asks about a key.
type Question byte

// The questions. The last takes the zero key.
const (
	IsYourKey Question = iota
	KnowsMyKey
	KnowsMyAddress
)

// Knock returns the datagram that asks q about a public key. WireGuard ignores it. The
// peer's nftables rules answer yes with an ICMP error, and no with silence, so a
// stranger does not learn that the port is open.
func Knock(q Question, key [32]byte) []byte {
	h := fnv.New64a()
	h.Write(append([]byte{byte(q)}, key[:]...))
	return h.Sum(nil)
}
