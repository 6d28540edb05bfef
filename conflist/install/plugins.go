package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/plugintype"
)

var errNoInterface = errors.New("has no plugin that makes an interface")

// checkFollowable says why remap would never see the packets of this list's pods.
func (l *list) checkFollowable() error {
	i := slices.IndexFunc(l.plugins, func(p plugin) bool { return !plugintype.MakesNoInterface(p.Type) })
	if i < 0 {
		return errNoInterface
	}
	var flannel struct {
		Delegate struct {
			Type string `json:"type"`
		} `json:"delegate"`
	}
	_ = json.Unmarshal(l.plugins[i].config, &flannel) // what does not fit names no delegate
	if maker := cmp.Or(flannel.Delegate.Type, l.plugins[i].Type); plugintype.BypassesNode(maker) {
		return fmt.Errorf("uses %s, whose pods bypass the node, where Causeway translates", maker)
	}
	return nil
}

// warnOfPlainBridge warns, as we write a copy, of a bridge that gives the node no gateway
// address. It is no refusal, since the node may have that address by other means.
func (p *plan) warnOfPlainBridge() {
	if p.primary == nil || len(p.conf.steps) == 0 {
		return
	}
	for _, plugin := range p.primary.list.plugins {
		var bridge struct{ IsGateway, IsDefaultGateway bool }
		_ = json.Unmarshal(plugin.config, &bridge) // what does not fit sets neither
		if plugin.Type == "bridge" && plugin.IPAM.Type != "" && !bridge.IsGateway && !bridge.IsDefaultGateway {
			p.warnf("the bridge in %s does not have isGateway, so its pods may bypass the node and reach no peer: set it, unless the node is their router already", p.primary.name)
		}
	}
}
