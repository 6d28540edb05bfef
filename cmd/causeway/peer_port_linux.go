package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/diagnose/firewall"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// vxlanPorts are the default and its substitutes, which lie below the ranges of
// NodePorts and ephemeral ports.
var vxlanPorts = []uint16{peer.DefaultVXLANPort, 14789, 14790, 14791}

// chooseVXLANPort returns a port on which this node can exchange packets with the
// endpoints, or 0 to keep the one given, where 0 means the default. If that one would
// not work, it says why. Only the default is ever replaced.
func chooseVXLANPort(given uint16, endpoints []netip.Addr) (port uint16, why string) {
	rules, _ := firewall.Read() // without root there are none to go by
	dropped := func(port uint16) string {
		for _, e := range endpoints {
			for _, p := range []firewall.Packet{firewall.From(e, port, firewall.Untracked), firewall.To(e, port, firewall.Untracked)} {
				if drops := rules.Drops(p); len(drops) > 0 {
					return fmt.Sprintf("this node's firewall drops UDP port %d: %s", port, drops[0])
				}
			}
		}
		return ""
	}
	wanted := cmp.Or(given, vxlanPorts[0])
	taken := portTaken(wanted)
	if why = cmp.Or(taken, dropped(wanted)); why == "" || given != 0 {
		return 0, why
	}
	free := slices.DeleteFunc(slices.Clone(vxlanPorts), func(port uint16) bool { return portTaken(port) != "" })
	if i := slices.IndexFunc(free, func(port uint16) bool { return dropped(port) == "" }); i >= 0 {
		return free[i], why
	}
	// The firewall admits none, so the user has to open one in any case.
	if taken != "" && len(free) > 0 {
		return free[0], why + "; and " + dropped(free[0])
	}
	return 0, why
}

// portTaken says who has a port, or returns "".
func portTaken(port uint16) string {
	if device := firewall.CalicoDevice(port); device != "" {
		return fmt.Sprintf("Calico's device %s has UDP port %d, and Calico drops it from other clusters", device, port)
	}
	if holder := firewall.PortHolder(port, true); holder != "" {
		return fmt.Sprintf("%s has UDP port %d", holder, port)
	}
	return ""
}
