package egress

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
)

// markHere is the holder number of this node itself, so no routing rule has it. It sets
// all the holder bits, however many there are.
const markHere = 0xff

// markLayout says how a holder's number is written in the packet mark. The mark never
// leaves the node, so nodes need not agree on it.
type markLayout struct {
	// Holder has up to 8 bits, which need not be adjacent.
	Holder uint32 `json:"holder"`
	// Type goes into the field that tells Cilium what the rest of a mark means. It is 0
	// on a node without Cilium.
	Type uint32 `json:"type,omitempty"`
}

// firstLayout is that of a node record that names none.
var firstLayout = markLayout{Holder: kernel.EgressMarkMask}

// chooseLayout takes the holder bits from mask, unless that is 0. With an error it still
// returns a layout, for the rules that refuse traffic.
func chooseLayout(mask uint32, cilium bool) (markLayout, error) {
	if !cilium {
		return markLayout{Holder: cmp.Or(mask, kernel.EgressHolderBits)}, nil
	}
	layout := markLayout{Holder: kernel.EgressHolderBitsCilium, Type: kernel.EgressMarkTypeCilium}
	if mask&kernel.CiliumMarkTypeBits != 0 {
		return layout, fmt.Errorf("--egress-mark-mask: %#x overlaps %#x, where Cilium keeps the mark's type: use other bits, or leave it out", mask, kernel.CiliumMarkTypeBits)
	}
	layout.Holder = cmp.Or(mask, layout.Holder)
	return layout, nil
}

// maxHolders is the highest number that another node can have.
func (l markLayout) maxHolders() int { return 1<<bits.OnesCount32(l.Holder) - 2 }

func (l markLayout) mask() uint32 {
	if l.Type == 0 {
		return l.Holder
	}
	return l.Holder | kernel.CiliumMarkTypeBits
}

// value spreads a holder's number over the holder bits, from the lowest up.
func (l markLayout) value(holder uint8) uint32 {
	value := l.Type
	for free := l.Holder; free != 0; free, holder = free&(free-1), holder>>1 {
		if holder&1 != 0 {
			value |= 1 << bits.TrailingZeros32(free)
		}
	}
	return value
}

func (l markLayout) set(holder uint8) nft.Expr { return nft.SetMark(l.mask(), l.value(holder)) }
func (l markLayout) is(holder uint8) nft.Expr  { return nft.Marked(l.mask(), l.value(holder)) }

// unset matches a packet that we have not marked.
func (l markLayout) unset() nft.Expr {
	if l.Type == 0 {
		return nft.Marked(l.Holder, 0)
	}
	return nft.NotMarked(kernel.CiliumMarkTypeBits, l.Type)
}
