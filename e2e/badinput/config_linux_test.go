package badinput_test

import (
	"strings"
	"testing"
)

func TestDoctorReportsEachMistakeInAConfigOnce(t *testing.T) {
	n := newNode(t)
	const badRange = `"ipam": {"type": "causeway-ipam", "subnet": "10.42.1.0/33"}`
	for keys, want := range map[string]int{badRange: 1, `"mtu": 5, ` + ipamKeys: 1, `"mtu": 5, ` + badRange: 2} {
		n.WriteFile("/run/veth.json", config("causeway-veth", keys))
		out, _ := n.Try("causeway", "doctor", "--json", "--config", "/run/veth.json")
		if got := strings.Count(out, `"plugin-config"`); got != want {
			t.Errorf("%s: got %d findings, want %d:\n%s", keys, got, want, out)
		}
	}
}

func TestDoctorNamesTheEncodingOfUTF16WithoutAMark(t *testing.T) {
	n := newNode(t)
	n.WriteFile("/run/config.toml", "a\x00=\x001\x00")
	out, _ := n.Try("causeway", "doctor", "--json", "--containerd-config", "/run/config.toml")
	if !strings.Contains(out, `"config-encoding"`) {
		t.Errorf("got:\n%s", out)
	}
}
