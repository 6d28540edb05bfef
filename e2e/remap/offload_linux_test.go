package remap_test

import (
	"strings"
	"testing"
)

func TestAPeerCanTurnChecksumOffloadOff(t *testing.T) {
	p := newPair(t).start()
	device := p.a.peer("b").Device
	expectOffload := func(want string) {
		t.Helper()
		mustContain(t, "the device's features", p.a.Run("ethtool", "-k", device), "tx-checksum-ip-generic: "+want)
		p.talks()
	}
	expectOffload("on")
	p.toB.VXLAN.NoChecksumOffload = true
	p.a.apply(p.toB)
	expectOffload("off")
	p.a.expectSteady(p.client)

	p.a.Run("ethtool", "-K", device, "tx", "on")
	if err := p.a.network.Check(p.client); err == nil || !strings.Contains(err.Error(), "checksum offload on") {
		t.Errorf("CHECK: %v", err)
	}
	p.a.apply(p.toB)
	expectOffload("off")

	p.toB.VXLAN.NoChecksumOffload = false
	p.a.apply(p.toB)
	expectOffload("on")
	p.a.Run("ethtool", "-K", device, "tx", "off") // an operator's own setting stays
	p.a.apply(p.toB)
	expectOffload("off")
}
