package agent

import (
	"net/netip"
	"testing"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/remap"
)

func TestProbePodAvoidsABridgesBroadcastAddress(t *testing.T) {
	cluster := []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}
	for bridge, want := range map[string]string{"10.244.3.1/24": "10.244.255.255", "10.244.255.1/24": "169.254.202.206"} {
		own := netip.MustParsePrefix(bridge)
		state := remap.Compile(remap.Settings{}, remap.Facts{Addrs: []rtnl.Addr{{Prefix: own, Global: true}}, Sources: []netip.Addr{own.Addr()}})
		if got := probePlan(state, conflist.Plugin{Type: "flannel"}, nil, cluster).Addresses[0].String(); got != want {
			t.Errorf("beside %s the probe pod has %s, want %s", bridge, got, want)
		}
	}
}
