// Package trace explains why an address of a peer can or cannot be reached.
package trace

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Translation pairs a mapped address with the peer's real address for it.
type Translation struct {
	Peer   string     `json:"peer"`
	Mapped netip.Addr `json:"mapped"`
	Remote netip.Addr `json:"remote"`
}

// Translations returns the translations in which addr is the mapped address,
// followed by those in which it is a peer's real address.
func Translations(peers []peer.Peer, addr netip.Addr) []Translation {
	var asMapped, asRemote []Translation
	for _, p := range peers {
		if remote, ok := p.ToRemote(addr); ok {
			asMapped = append(asMapped, Translation{p.Name, addr, remote})
		}
		if mapped, ok := p.ToMapped(addr); ok && mapped != addr {
			asRemote = append(asRemote, Translation{p.Name, mapped, addr})
		}
	}
	return append(asMapped, asRemote...)
}

// Unmapped explains an address that lies in no mapped range, and points to the
// address that was probably meant.
func Unmapped(peers []peer.Peer, addr netip.Addr) string {
	text := fmt.Sprintf("%s is in no mapped range", addr)
	if readings := Translations(peers, addr); len(readings) > 0 {
		var choices []string
		for _, t := range readings {
			choices = append(choices, fmt.Sprintf("%s for peer %s", t.Mapped, t.Peer))
		}
		return text + ", but is an address as a peer has it: dial " + strings.Join(choices, ", or ")
	}
	// A range is suggested only if it has a longer prefix than this in common with addr.
	best, nearest, owner := addr.BitLen()/4+3, peer.Network{}, ""
	for _, p := range peers {
		for _, n := range p.Networks {
			for bits := n.Mapped.Bits(); bits > best; bits-- {
				if wider, _ := n.Mapped.Addr().Prefix(bits); wider.Contains(addr) {
					best, nearest, owner = bits, n, p.Name
				}
			}
		}
	}
	if owner == "" {
		return text + ", so it takes the node's ordinary routes"
	}
	return fmt.Sprintf("%s; the nearest is %s of peer %s. If you meant that peer's %s, dial %s: all %d bits of the prefix change, not whole bytes",
		text, nearest.Mapped, owner, prefix.Translate(addr, nearest.Remote), prefix.Translate(addr, nearest.Mapped), nearest.Mapped.Bits())
}
