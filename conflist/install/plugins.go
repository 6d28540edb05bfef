package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// bypassesNode reports whether a CNI plugin puts pods straight on a physical
// network, so that the node routes none of their packets.
func bypassesNode(pluginType string) bool {
	return slices.Contains([]string{"macvlan", "macvtap", "ipvlan", "vlan", "host-device", "sriov", "ib-sriov", "accelerated-bridge", "userspace"}, pluginType)
}

// makesNoInterface reports whether a CNI plugin is known not to connect a pod to a network.
func makesNoInterface(pluginType string) bool {
	return isServiceMesh(pluginType) || slices.Contains([]string{
		"loopback", "dummy", "tap", "portmap", "bandwidth", "tuning", "firewall", "sbr", "vrf", "route-override",
		"host-local", "static", "dhcp", "whereabouts", ipamType, remapType, egressType,
	}, pluginType)
}

// isServiceMesh reports whether a CNI plugin is a service mesh's. Its installer
// appends it to a conflist that another program owns, and deletes its binary on leaving.
func isServiceMesh(pluginType string) bool {
	return slices.Contains([]string{"istio-cni", "linkerd-cni", "kuma-cni", "consul-cni"}, pluginType)
}

var errNoInterface = errors.New("has no plugin that makes an interface")

// checkFollowable says why remap would never see the packets of this list's pods.
func (l *list) checkFollowable() error {
	i := slices.IndexFunc(l.plugins, func(p plugin) bool { return !makesNoInterface(p.Type) })
	if i < 0 {
		return errNoInterface
	}
	var flannel struct {
		Delegate struct {
			Type string `json:"type"`
		} `json:"delegate"`
	}
	_ = json.Unmarshal(l.plugins[i].config, &flannel) // what does not fit names no delegate
	if maker := cmp.Or(flannel.Delegate.Type, l.plugins[i].Type); bypassesNode(maker) {
		return fmt.Errorf("uses %s, whose pods bypass the node, where Causeway translates", maker)
	}
	return nil
}
