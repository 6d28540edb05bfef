package remap

import (
	"net/netip"
	"slices"
	"testing"
)

func TestOverlapsNamesEachNetworkWhoseMappedCIDRIsTaken(t *testing.T) {
	conflict := func(name, key, mapped, taken string) Fault {
		return Fault{Peer: name, Key: key, Mapped: netip.MustParsePrefix(mapped), Problem: mapped + " overlaps the taken " + taken, Conflict: true}
	}
	for _, c := range []struct {
		name, taken string
		want        []Fault
	}{
		{"a neighbouring CIDR", "10.73.0.0/16", nil},
		{"a remote CIDR", "10.43.0.0/16", nil},
		{"the same CIDR", mappedServices, []Fault{conflict("lab", "networks[1].mapped", mappedServices, mappedServices)}},
		{"a narrower CIDR", "100.64.255.255/32", []Fault{conflict("bystander", "networks[0].mapped", "100.64.0.0/16", "100.64.255.255/32")}},
		{"a wider CIDR", "fd00::/8", []Fault{
			conflict("lab", "networks[2].mapped", mappedPods6, "fd00::/8"),
			conflict("bystander", "networks[1].mapped", "fdbb::/48", "fd00::/8"),
		}},
	} {
		taken := []netip.Prefix{netip.MustParsePrefix("192.168.0.0/16"), netip.MustParsePrefix(c.taken)}
		if got := overlaps(settingsOf(t, vpnPeer(), bystanderPeer()), taken, "the taken %s"); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
