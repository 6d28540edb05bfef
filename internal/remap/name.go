package remap

import (
	"hash/fnv"
	"strings"

	"github.com/causeway-cni/causeway/internal/kernel"
)

// devicePrefix starts the names of our devices, but for those of primary.AddressedDevicePrefix.
const devicePrefix = "cwp"

// objectName is the name of a peer's device, and the stem of the names of its
// chains and counters: up to four characters of the peer's name, for people,
// and a hash of the network's and the peer's that fills the 15 a device may have.
func objectName(network, peerName string) string {
	name := []byte(devicePrefix)
	for _, c := range []byte(strings.ToLower(peerName)) {
		if len(name) < len(devicePrefix)+4 && (c >= 'a' && c <= 'z' || c >= '0' && c <= '9') {
			name = append(name, c)
		}
	}
	return withHash(string(name), network, peerName)
}

// withHash fills a device's name with a hash of parts. No peer's device has a dash in its name.
func withHash(start string, parts ...string) string {
	name := []byte(start)
	for h := hash(parts...); len(name) < 15; h >>= 5 {
		name = append(name, "0123456789abcdefghjkmnpqrstvwxyz"[h&31])
	}
	return string(name)
}

// alias is the description of a peer's device, by which we recognise it as this
// network's after its peer has left the config.
func alias(network, peerName string) string {
	text := aliasPrefix(network) + peerName
	return text[:min(len(text), 255)]
}

func aliasPrefix(network string) string { return "causeway " + network + ": " }

// networkID is an even number that tells a network's routes, tables and filters from
// another network's. Its routes have it as their metric, and the unreachable routes
// behind them have the next number.
func networkID(network string) int {
	return kernel.RemapFirst + 2*int(hash(network)%(kernel.RemapCount/2))
}

func hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		h.Write([]byte(part + "\x00"))
	}
	sum := h.Sum64()
	return sum ^ sum>>32 // FNV's low bits alone are weak
}
