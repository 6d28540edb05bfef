package doctor

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/diagnose/firewall"
)

// firewallFix says how to let through the flows that one rule drops.
func firewallFix(d *firewall.Drop, flows []flow) string {
	first := flows[0]
	isCalico := strings.Contains(d.Chain, "cali-") // with nftables, the table's name comes first
	switch {
	case isCalico && first.Path == firewall.Input && first.State == firewall.Untracked:
		return `give the peer another "port" on both sides, such as 14789, and run causeway apply; or add its endpoints to externalNodesList in Calico's FelixConfiguration`
	case isCalico:
		return "allow that traffic in Calico's network policy"
	case first.Path != firewall.Output && isFirewalld(d):
		return "run: " + firewalldCommands(d, flows)
	}
	var commands []string
	for _, f := range fewFlows(flows) {
		if command := d.Insert + " " + acceptRule(f.Packet, d.NFT()); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return "allow that traffic in the program that wrote the rule; until it reloads, run: " + strings.Join(commands, " && ")
}

// fewFlows keeps a fix short. For a tunnel with many endpoints, it opens the port to all.
func fewFlows(flows []flow) []flow {
	const most = 4
	if len(flows) <= most || flows[0].Path == firewall.Forward {
		return flows
	}
	flows = slices.Clone(flows)
	for i, f := range flows {
		all := netip.PrefixFrom(f.Dst.Addr(), 0).Masked()
		flows[i].Src, flows[i].Dst = all, all
	}
	return flows
}

// acceptRule has no conntrack state, since VXLAN packets are untracked.
func acceptRule(p firewall.Packet, nft bool) string {
	family := "ip"
	if p.Dst.Addr().Is6() {
		family = "ip6"
	}
	source, destination, port, accept := "-s %s ", "-d %s ", "-p udp --dport %d ", "-j ACCEPT"
	if nft {
		source, destination, port, accept = family+" saddr %s ", family+" daddr %s ", "udp dport %d ", "accept"
	}
	var rule string
	if p.Path != firewall.Output {
		rule += fmt.Sprintf(source, short(p.Src))
	}
	if p.Path != firewall.Input {
		rule += fmt.Sprintf(destination, short(p.Dst))
	}
	if p.Port != 0 {
		rule += fmt.Sprintf(port, p.Port)
	}
	return rule + accept
}

// isFirewalld knows both of its backends.
func isFirewalld(d *firewall.Drop) bool {
	return strings.HasSuffix(d.Table, " firewalld") || slices.Contains(d.Visited, "INPUT_ZONES") || slices.Contains(d.Visited, "FORWARD_ZONES")
}

// zoneChain matches the chain by which a packet enters a zone, and those of policies.
var zoneChain = regexp.MustCompile(`^(?:filter_)?IN_(.+)$`)

// firewalldCommands opens a tunnel's port in the zone that its packets are in, and
// trusts the sources of routed traffic. A reload may remove our iptables rules.
func firewalldCommands(d *firewall.Drop, flows []flow) string {
	var options []string
	if flows[0].Path == firewall.Input {
		for _, chain := range d.Visited {
			if m := zoneChain.FindStringSubmatch(chain); m != nil && !strings.HasPrefix(m[1], "policy_") && !strings.HasPrefix(m[1], "allow-host-ipv6") {
				options = append(options, "--zone="+m[1])
				break
			}
		}
		options = append(options, fmt.Sprintf("--add-port=%d/udp", flows[0].Port))
	} else {
		options = append(options, "--zone=trusted")
		for _, f := range flows {
			covers := func(wider flow) bool { return wider.Src.Bits() < f.Src.Bits() && wider.Src.Overlaps(f.Src) }
			if option := "--add-source=" + f.Src.String(); !slices.ContainsFunc(flows, covers) && !slices.Contains(options, option) {
				options = append(options, option)
			}
		}
	}
	return "firewall-cmd --permanent " + strings.Join(options, " ") + " && firewall-cmd --reload && causeway apply"
}

func short(p netip.Prefix) string {
	if p.IsSingleIP() {
		return p.Addr().String()
	}
	return p.String()
}
