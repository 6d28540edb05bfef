package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Fix is the way to let through what a rule drops. Either part may be empty.
type Fix struct {
	Advice  string // what lasts, if Command does not
	Command string
}

func (f Fix) String() string {
	switch {
	case f.Command == "":
		return f.Advice
	case f.Advice == "":
		return "run: " + f.Command
	}
	return f.Advice + "; until it reloads, run: " + f.Command
}

const lastingAdvice = "allow that traffic in the program that wrote the rule"

// Fix says how to let through packets that d drops.
func (d *Drop) Fix(packets []Packet) Fix {
	first := packets[0]
	switch {
	case d.isCalico() && first.Path == Input && first.State == Untracked:
		return Fix{Advice: `give the peer another "port" on both sides, such as 14789, and run causeway apply; or add its endpoints to externalNodesList in Calico's FelixConfiguration`}
	case d.isCalico():
		return Fix{Advice: "allow that traffic in Calico's network policy"}
	case d.IsNetworkPolicy():
		return Fix{Advice: "allow that traffic in the pod's NetworkPolicy"}
	case first.Path == Forward && slices.ContainsFunc(packets, func(p Packet) bool { return p.Src.Bits() == 0 }): // it would trust everybody
		return Fix{Advice: lastingAdvice}
	case (first.Path == Forward || first.Path == Input && first.Port != 0) && isFirewalld(d):
		return Fix{Command: firewalldCommands(d, packets)}
	}
	var commands []string
	for _, f := range fewPackets(packets) {
		if f.Path == Input && f.Port == 0 && f.Src.Bits() == 0 { // no rule for that is narrow enough
			continue
		}
		if command := d.Insert + " " + d.acceptRule(f); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return Fix{lastingAdvice, strings.Join(commands, " && ")}
}

// isCalico allows for nftables, with which the table's name comes first.
func (d *Drop) isCalico() bool { return strings.Contains(d.Chain, "cali-") }

// IsNetworkPolicy reports whether the rule is Calico's or kube-router's, which an accept must not bypass.
func (d *Drop) IsNetworkPolicy() bool {
	return d.isCalico() || strings.HasPrefix(d.Chain, "KUBE-POD-FW-")
}

// fewPackets keeps a fix short. For a tunnel with many endpoints, it opens the port to all.
func fewPackets(packets []Packet) []Packet {
	const most = 4
	if len(packets) <= most || packets[0].Path == Forward {
		return packets
	}
	packets = slices.Clone(packets)
	for i, f := range packets {
		if f.Protocol == "udp" && f.Port != 0 {
			all := netip.PrefixFrom(f.Dst.Addr(), 0).Masked()
			packets[i].Src, packets[i].Dst = all, all
		}
	}
	return packets
}

// acceptRule has no conntrack state, since VXLAN packets are untracked, and some chains come before conntrack.
func (d *Drop) acceptRule(p Packet) string {
	family := "ip"
	if p.Dst.Addr().Is6() {
		family = "ip6"
	}
	source, destination, accept := "-s %s ", "-d %s ", "-j ACCEPT"
	if d.NFT() {
		source, destination, accept = family+" saddr %s ", family+" daddr %s ", "accept"
	}
	var rule string
	if p.Path != Output {
		rule += fmt.Sprintf(source, Short(p.Src))
	}
	if p.Path != Input {
		rule += fmt.Sprintf(destination, Short(p.Dst))
	}
	// Pods need every protocol, and a fix for one would leave the others to the same rule.
	if p.Path != Forward || p.Port != 0 || !d.dropsOtherProtocols(p) {
		rule += d.protocolMatch(p) + " "
	}
	return rule + accept
}

func (d *Drop) protocolMatch(p Packet) string {
	name := p.Protocol
	var iptables, nft string
	switch {
	case p.Port != 0:
		iptables, nft = fmt.Sprintf("-p %s --dport %d", name, p.Port), fmt.Sprintf("%s dport %d", name, p.Port)
	case name == "tcp" && p.Path == Input && p.State == Established: // replies, which open none of the node's ports
		iptables, nft = "-p tcp --tcp-flags ACK ACK", "tcp flags ack"
	case name == "icmp" && p.Dst.Addr().Is6():
		iptables, nft = "-p ipv6-icmp", "meta l4proto 58" // nft has the name only from /etc/protocols
	default:
		iptables, nft = "-p "+name, "meta l4proto "+name
	}
	if d.NFT() {
		return nft
	}
	return iptables
}

// dropsOtherProtocols reports whether the rule also takes packets that differ from p only in their protocol.
func (d *Drop) dropsOtherProtocols(p Packet) bool {
	return slices.ContainsFunc([]string{"tcp", "udp", "icmp"}, func(protocol string) bool {
		other := p
		other.Protocol = protocol
		return protocol != p.Protocol && slices.ContainsFunc(d.rules.MayDrop(other), func(o *Drop) bool { return o.String() == d.String() })
	})
}

// isFirewalld knows both of its backends.
func isFirewalld(d *Drop) bool {
	return strings.HasSuffix(d.Table, " firewalld") || slices.Contains(d.Visited, "INPUT_ZONES") || slices.Contains(d.Visited, "FORWARD_ZONES")
}

// zoneChain matches the chain by which a packet enters a zone, and those of policies.
var zoneChain = regexp.MustCompile(`^(?:filter_)?IN_(.+)$`)

// firewalldCommands opens a tunnel's port in the zone that its packets are in, and
// trusts the sources of routed traffic. A reload may remove our iptables rules.
func firewalldCommands(d *Drop, packets []Packet) string {
	var options []string
	if packets[0].Path == Input {
		for _, chain := range d.Visited {
			if m := zoneChain.FindStringSubmatch(chain); m != nil && !strings.HasPrefix(m[1], "policy_") && !strings.HasPrefix(m[1], "allow-host-ipv6") {
				options = append(options, "--zone="+m[1])
				break
			}
		}
		options = append(options, fmt.Sprintf("--add-port=%d/%s", packets[0].Port, packets[0].Protocol))
	} else {
		options = append(options, "--zone=trusted")
		for _, f := range packets {
			covers := func(wider Packet) bool { return wider.Src.Bits() < f.Src.Bits() && wider.Src.Overlaps(f.Src) }
			if option := "--add-source=" + f.Src.String(); !slices.ContainsFunc(packets, covers) && !slices.Contains(options, option) {
				options = append(options, option)
			}
		}
	}
	return "firewall-cmd --permanent " + strings.Join(options, " ") + " && firewall-cmd --reload && causeway apply"
}

// Short writes a CIDR, or a single address without its length.
func Short(p netip.Prefix) string {
	if p.IsSingleIP() {
		return p.Addr().String()
	}
	return p.String()
}
