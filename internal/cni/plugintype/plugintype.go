// Package plugintype says what a CNI plugin does, going by its type alone. Install and
// doctor share it, so that doctor asks for nothing that install would not do.
package plugintype

import "slices"

// BypassesNode reports whether a CNI plugin puts pods straight on a physical
// network, so that the node routes none of their packets.
func BypassesNode(pluginType string) bool {
	return slices.Contains([]string{"macvlan", "macvtap", "ipvlan", "vlan", "host-device", "sriov", "ib-sriov", "accelerated-bridge", "userspace"}, pluginType)
}

// MakesNoInterface reports whether a CNI plugin is known not to connect a pod to a network.
func MakesNoInterface(pluginType string) bool {
	return IsServiceMesh(pluginType) || slices.Contains([]string{
		"loopback", "dummy", "tap", "portmap", "bandwidth", "tuning", "firewall", "sbr", "vrf", "route-override",
		"host-local", "static", "dhcp", "whereabouts", "causeway-ipam", "causeway-remap", "causeway-egress",
	}, pluginType)
}

// IsServiceMesh reports whether a CNI plugin is a service mesh's. Its installer
// appends it to a conflist that another program owns, and deletes its binary on leaving.
func IsServiceMesh(pluginType string) bool {
	return slices.Contains([]string{"istio-cni", "linkerd-cni", "kuma-cni", "consul-cni"}, pluginType)
}
