package firewall

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// oneRule returns a firewall with a single rule, which is given as to iptables.
func oneRule(tool, hook, text string) *Ruleset {
	t := &table{name: "iptables table filter", tool: tool, family: "inet", chains: map[string]*chain{}}
	c, r := t.chain(strings.ToUpper(hook)), t.iptablesRule(strings.Fields(text))
	r.text = func() string { return text }
	c.hook, c.rules = hook, []rule{r}
	return &Ruleset{bases: []*chain{c}}
}

func TestAFixAdmitsNoMoreThanItMust(t *testing.T) {
	const iptables, nft = "iptables -I", "nft insert rule inet host"
	for _, c := range []struct {
		tool, rule string
		packet     Packet
		from       string // of each of five packets
		want       string // the first command
	}{
		{iptables, "-p icmp -j DROP", Packet{Protocol: "icmp", State: Established}, "10.%d.0.0/16", "INPUT -s 10.1.0.0/16 -p icmp -j ACCEPT"},
		{iptables, "-j DROP", Packet{Protocol: "icmp", State: Established}, "fd0%d::/64", "INPUT -s fd01::/64 -p ipv6-icmp -j ACCEPT"},
		{nft, "-j DROP", Packet{Protocol: "icmp", State: Established}, "fd0%d::/64", "INPUT ip6 saddr fd01::/64 meta l4proto 58 accept"},
		{iptables, "-j DROP", Packet{Protocol: "tcp", State: Established}, "10.%d.0.0/16", "INPUT -s 10.1.0.0/16 -p tcp --tcp-flags ACK ACK -j ACCEPT"},
		{iptables, "-j DROP", Packet{Protocol: "tcp", Port: 80, State: New}, "10.%d.0.0/16", "INPUT -s 10.1.0.0/16 -p tcp --dport 80 -j ACCEPT"},
		{iptables, "-j DROP", Packet{Protocol: "udp", State: Established}, "192.0.2.%d/32", "INPUT -s 192.0.2.1 -p udp -j ACCEPT"},
		{iptables, "-j DROP", Packet{Protocol: "udp", Port: 4789, State: Untracked}, "192.0.2.%d/32", "INPUT -s 0.0.0.0/0 -p udp --dport 4789 -j ACCEPT"},
		{iptables, "-j DROP", Packet{Protocol: "udp", State: New}, "0.0.0.%d/0", ""},
		{iptables, "-p icmp -j DROP", Packet{Path: Forward, Protocol: "icmp", State: New}, "10.%d.0.0/16", "FORWARD -s 10.1.0.0/16 -d 10.1.0.0/16 -p icmp -j ACCEPT"},
		{iptables, "-j DROP", Packet{Path: Forward, Protocol: "tcp", State: New}, "10.%d.0.0/16", "FORWARD -s 10.1.0.0/16 -d 10.1.0.0/16 -j ACCEPT"},
	} {
		var packets []Packet
		for i := range 5 {
			c.packet.Src = netip.MustParsePrefix(fmt.Sprintf(c.from, i+1)).Masked()
			c.packet.Dst = c.packet.Src
			packets = append(packets, c.packet)
		}
		d := oneRule(c.tool, c.packet.Path.hooks()[map[Path]int{Input: 2, Forward: 1}[c.packet.Path]], c.rule).Drops(packets[0])[0]
		first, _, _ := strings.Cut(d.Fix(packets).Command, " && ")
		if got := strings.TrimPrefix(first, c.tool+" "); got != c.want {
			t.Errorf("%s for %+v: got %q, want %q", c.rule, packets[0], got, c.want)
		}
	}
}
