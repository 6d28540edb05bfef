package lab_test

import (
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestStateShowsEachKindOfDifferenceAndNoOther(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ip", "tc", "nft")
	const setUp = `ip link add vx0 up type vxlan id 1 dstport 4789; tc qdisc add dev vx0 clsact
		nft 'add table inet t; add set inet t s { type ipv4_addr; }; add chain inet t c; add rule inet t c accept'`
	l := lab.New(t)
	changed, plain := l.Node("changed"), l.Node("plain")
	changed.Sh(`ip link add gone type bridge; ip link delete gone; nft 'add table inet gone; delete table inet gone'`) // so that indexes differ
	changed.Sh(setUp)
	plain.Sh(setUp)
	before := changed.State()
	if diff := before.Diff(plain.State()); diff != "" {
		t.Errorf("two nodes that were set up alike differ:\n%s", diff)
	}
	for _, c := range []struct{ change, want string }{
		{`ip link set vx0 mtu 1400`, "missing: device vx0"},
		{`ip address add 192.0.2.1/32 dev vx0`, "extra:   address vx0"},
		{`ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev vx0`, "extra:   neighbour 192.0.2.2"},
		{`ip -6 route add unreachable 2001:db8::/64 table 7`, "extra:   route -6 unreachable 2001:db8::/64"},
		{`ip rule add priority 7 lookup 7`, "extra:   rule -4 7:"},
		{`tc filter add dev vx0 egress bpf bytecode '1,6 0 0 0'`, "extra:   filter vx0 egress"},
		{`nft add element inet t s '{ 192.0.2.3 }'`, "extra:   nftables element inet t s 192.0.2.3"},
		{`nft insert rule inet t c drop`, "missing: nftables rule"},
		{`echo 2 > /proc/sys/net/ipv4/conf/vx0/rp_filter`, "extra:   sysctl net/ipv4/conf/vx0/rp_filter = 2"},
	} {
		changed.Sh(c.change)
		after := changed.State()
		if diff := after.Diff(before); !strings.Contains(diff, c.want) {
			t.Errorf("after %s, the difference lacks %q:\n%s", c.change, c.want, diff)
		}
		before = after
	}
}
