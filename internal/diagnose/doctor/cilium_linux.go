package doctor

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/primary/ciliumconfig"
	"github.com/causeway-cni/causeway/internal/remap"
)

func init() {
	networkChecks = append(networkChecks, func(n *node, network *conflist.Network) []Finding { return CiliumFindings(network, n.runtime != nil) })
}

// CiliumFindings names the settings of a running Cilium that keep a network's peers from
// working. installed says that the network's file is in the runtime's directory.
func CiliumFindings(network *conflist.Network, installed bool) []Finding {
	plugin, ok := network.Plugin(remap.PluginType)
	if !ok {
		return nil
	}
	settings, err := ciliumconfig.Read()
	if errors.Is(err, ciliumconfig.ErrNoAgent) {
		return nil
	}
	if err != nil {
		return []Finding{probeFailed("read Cilium's settings", err)}
	}
	needs := ciliumconfig.Needs{}
	if config, err := remap.ParseConfig(plugin.Config); err == nil { // checkPeers reports either error
		needs, _ = ciliumNeeds(config)
	}
	needs.SharesConfig = installed
	changes := settings.Changes(needs)
	if len(changes) == 0 {
		return nil
	}
	var reasons []string
	for _, change := range changes {
		reasons = append(reasons, change.Reason)
	}
	return []Finding{about("cilium-settings", Error, network.File, "Cilium needs other settings: %s", strings.Join(reasons, "; ")).fix("%s", ciliumconfig.Commands(changes))}
}

// deviceWith names the device that has one of addrs, or else gives a placeholder.
func deviceWith(addrs []netip.Addr) string {
	all, _ := netlink.AddrList(nil, netlink.FAMILY_ALL) // the placeholder will do
	for _, a := range all {
		addr, _ := netipx.FromStdIP(a.IP)
		if !slices.Contains(addrs, addr) {
			continue
		}
		if link, err := netlink.LinkByIndex(a.LinkIndex); err == nil {
			return link.Attrs().Name
		}
	}
	return "YOUR-NIC"
}

func ciliumNeeds(config *remap.Config) (ciliumconfig.Needs, error) {
	state, err := config.Preview()
	if err != nil {
		return ciliumconfig.Needs{}, err
	}
	needs := ciliumconfig.Needs{HostRouting: state.Cilium.HostRouting, Balances: state.Cilium.Balances, Detour: remap.DetourPattern}
	needs.SkipsRouting, needs.Uplink = state.Cilium.SkipsRouting, deviceWith(state.Cilium.NodePortSources)
	services := state.ServiceCIDRs()
	for _, l := range state.Links {
		needs.Services = needs.Services || slices.ContainsFunc(services, l.Exposes)
		if pattern := l.DevicePattern(); l.UnderCilium && !slices.Contains(needs.KeepOff, pattern) {
			needs.KeepOff = append(needs.KeepOff, pattern)
		}
		// A gateway too may send through another, and all nodes share the settings.
		for _, n := range l.Networks {
			needs.Mapped = append(needs.Mapped, n.Mapped)
			if len(l.Gateways) > 0 {
				needs.ViaAGateway = append(needs.ViaAGateway, n.Mapped)
			}
		}
	}
	return needs, nil
}
