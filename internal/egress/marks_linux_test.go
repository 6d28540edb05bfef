package egress

import "testing"

func TestEachHolderHasAMarkOfItsOwnWithinTheMask(t *testing.T) {
	for _, tc := range []struct {
		mask    uint32
		cilium  bool
		holders int
	}{{0, false, 254}, {0, true, 254}, {0x1f, true, 30}, {0x80000001, false, 2}} {
		layout, err := chooseLayout(tc.mask, tc.cilium)
		if err != nil || layout.maxHolders() != tc.holders {
			t.Fatalf("%+v: %d holders, %v", tc, layout.maxHolders(), err)
		}
		seen := map[uint32]bool{0: true, layout.value(markHere): true}
		for holder := 1; holder <= tc.holders; holder++ {
			mark := layout.value(uint8(holder))
			if seen[mark] || mark&^layout.mask() != 0 {
				t.Errorf("%+v: holder %d has the mark %#x", tc, holder, mark)
			}
			seen[mark] = true
		}
	}
}
