package doctor

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/pkg/ipam"
)

func init() { networkChecks = append(networkChecks, checkAddresses) }

// addressing holds the keys that configure addresses in the common Linux and
// Windows plugins.
type addressing struct {
	Bridge, SubnetFile string
	Delegate           struct{ Bridge string }
	IPAM               struct {
		addressRange
		Type, SubnetFile string
		Ranges           [][]addressRange
		Routes           []struct{ Dst, GW, Gateway string }
	}
}

type addressRange struct{ Subnet, Gateway string }

func checkAddresses(n *node, network *conflist.Network) (findings []Finding) {
	if n.host.err != nil {
		findings = append(findings, probeFailed("list this machine's addresses", n.host.err))
	}
	for _, p := range network.Plugins {
		var a addressing
		_ = json.Unmarshal(p.Config, &a) // a key of the wrong type stays empty
		found := n.subnetFile(network.File, p, a)
		for _, r := range a.ranges() {
			found = append(found, n.gateway(network, p, a, r)...)
		}
		// If there are findings already, IPAM's own error would repeat them.
		if len(found) == 0 && a.IPAM.Type == "causeway-ipam" && (p.Type != "causeway-hns" || a.IPAM.SubnetFile != "") {
			if _, err := ipam.Describe(p.Config); err != nil {
				found = append(found, invalid(network, a.IPAM.Type, err))
			}
		}
		findings = append(findings, found...)
	}
	return findings
}

func (a addressing) ranges() []addressRange {
	ranges := append(slices.Concat(a.IPAM.Ranges...), a.IPAM.addressRange)
	for _, route := range a.IPAM.Routes {
		if route.Dst == "" { // Microsoft's plugins take the gateway from such a route
			ranges = append(ranges, addressRange{a.IPAM.Subnet, cmp.Or(route.GW, route.Gateway)})
		}
	}
	return ranges
}

func (n *node) gateway(network *conflist.Network, p conflist.Plugin, a addressing, r addressRange) []Finding {
	subnet, err := netip.ParsePrefix(strings.TrimSpace(r.Subnet))
	if err != nil {
		return nil
	}
	subnet = subnet.Masked()
	usual := subnet.Addr().Next()
	gateway, err := netip.ParseAddr(strings.TrimSpace(cmp.Or(r.Gateway, usual.String())))
	if err != nil || subnet.Addr().BitLen()-subnet.Bits() < 2 { // such a subnet has no room for its gateway
		return nil
	}
	var findings []Finding
	if !subnet.Contains(gateway) && !gateway.IsLinkLocalUnicast() {
		findings = append(findings, about("gateway-outside", Error, network.File, "the gateway %s is outside its subnet %s, so pods cannot reach it", gateway, subnet).
			fix("use an address in the subnet, such as %s, or correct the subnet", usual))
	}
	for _, held := range n.host.addresses {
		switch {
		case held.Addr != gateway, a.ownsDevice(network, p, held.device):
		case network.UsesCauseway() && n.isOfFormerNetwork(held.device):
			findings = append(findings, about("former-network", Note, network.File, "the network that this one replaced still has the gateway %s, and its pods may not reach new ones", gateway).
				fix("recreate the pods that are older than the install, if there are any"))
		default:
			findings = append(findings, about("gateway-is-host", Error, network.File, "the gateway %s is this machine's own address on %s, so the pods' subnet %s collides with that network", gateway, held.device, subnet).
				fix("give pods a subnet and gateway that are not in use on this machine's networks"))
		}
	}
	return findings
}

// isOfFormerNetwork reports whether a device is one that a pod network leaves behind:
// a host end, our own gateway device, or the bridge of a file that is no longer in force.
func (n *node) isOfFormerNetwork(device string) bool {
	if device == "cni0" || slices.ContainsFunc([]string{"veth", "cwv", "cwg"}, func(start string) bool { return strings.HasPrefix(device, start) }) {
		return true
	}
	for _, d := range n.dirs {
		for _, f := range d.Files {
			if f.Fate != conflist.Shadowed || f.Network == "podman" { // podman goes on using its network
				continue
			}
			var a addressing
			if p, ok := f.entry.Network.Plugin("bridge"); ok && json.Unmarshal(p.Config, &a) == nil && a.Bridge == device {
				return true
			}
		}
	}
	return false
}

// ownsDevice reports whether the plugin itself puts its gateway address on device.
func (a addressing) ownsDevice(network *conflist.Network, p conflist.Plugin, device string) bool {
	switch p.Type {
	case "bridge":
		bridge := cmp.Or(a.Bridge, "cni0")
		return device == bridge || strings.HasPrefix(device, bridge+".") // or a VLAN device on the bridge
	case "ptp":
		return strings.HasPrefix(device, "veth")
	case "causeway-veth":
		return strings.HasPrefix(device, "cw") // the gateway device, pods' veths and the overlay
	case "nat", "sdnbridge", "sdnoverlay", "win-bridge", "win-overlay", "causeway-hns":
		return device == "vEthernet ("+network.Name+")" || device == "vEthernet (nat)" || strings.HasSuffix(device, "_ep)")
	}
	return true // an unknown plugin may use any device
}
