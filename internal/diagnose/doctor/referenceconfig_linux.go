package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
)

// referenceChecks repeat what each reference plugin refuses. Its own parser is in a
// main package, which cannot be imported.
var referenceChecks = map[string]func([]byte) error{
	"bridge":    validate[bridgeConfig],
	"ptp":       validate[ptpConfig],
	"macvlan":   validate[macvlanConfig],
	"ipvlan":    validate[parentConfig],
	"vlan":      validate[parentConfig],
	"portmap":   validate[portmapConfig],
	"bandwidth": validate[bandwidthConfig],
	"tuning":    validate[tuningConfig],
}

// validate decodes a config, which finds keys of the wrong type, and checks it.
func validate[C interface{ check() error }](data []byte) error {
	var config C
	err := json.Unmarshal(data, &config)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s is a JSON %s: write a value of type %s", wrong.Field, wrong.Value, wrong.Type.Kind())
	}
	return cmp.Or(err, config.check())
}

// vethConfig holds the keys that bridge and ptp share.
type vethConfig struct {
	MTU           int    `json:"mtu"`
	IPMasq        bool   `json:"ipMasq"`
	IPMasqBackend string `json:"ipMasqBackend"`
	IPAM          struct {
		Type string `json:"type"`
	} `json:"ipam"`
}

func (c vethConfig) check() error {
	if c.MTU != 0 && (c.MTU < 68 || c.MTU > 65535) {
		return fmt.Errorf("mtu is %d: write 68 to 65535", c.MTU)
	}
	if c.IPMasq && c.IPAM.Type != "" {
		return oneOf("ipMasqBackend", c.IPMasqBackend, "iptables", "nftables")
	}
	return nil
}

var errNoIPAMType = errors.New(`ipam.type is missing: name an IPAM plugin, such as "host-local"`)

type ptpConfig struct{ vethConfig }

func (c ptpConfig) check() error {
	if c.IPAM.Type == "" {
		return errNoIPAMType
	}
	return c.vethConfig.check()
}

type bridgeConfig struct {
	vethConfig
	Bridge           string `json:"bridge"`
	IsGateway        bool   `json:"isGateway"`
	IsDefaultGateway bool   `json:"isDefaultGateway"`
	ForceAddress     bool   `json:"forceAddress"`
	HairpinMode      bool   `json:"hairpinMode"`
	PromiscMode      bool   `json:"promiscMode"`
	VLAN             int    `json:"vlan"`
}

func (c bridgeConfig) check() error {
	const maxName, maxVLAN = 15, 4094
	switch {
	case c.HairpinMode && c.PromiscMode:
		return errors.New("hairpinMode and promiscMode are both true: keep one")
	case c.VLAN < 0 || c.VLAN > maxVLAN:
		return fmt.Errorf("vlan is %d: write 0 to %d", c.VLAN, maxVLAN)
	case len(c.Bridge) > maxName:
		return fmt.Errorf("bridge is %.64q: write a name of at most %d characters", c.Bridge, maxName)
	}
	if link, err := netlink.LinkByName(cmp.Or(c.Bridge, "cni0")); err == nil && link.Type() != "bridge" {
		return fmt.Errorf("bridge is %q, which is a device of type %s: choose another name", link.Attrs().Name, link.Type())
	}
	return c.vethConfig.check()
}

// parentConfig is for plugins whose interface is a child of one of the node's.
type parentConfig struct {
	Master          string `json:"master"`
	MTU             int    `json:"mtu"`
	LinkInContainer bool   `json:"linkInContainer"`
}

func (c parentConfig) check() error {
	if c.Master == "" || c.LinkInContainer {
		return nil
	}
	link, err := netlink.LinkByName(c.Master)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return fmt.Errorf("master is %.64q, and the node has no such device: name one that it has", c.Master)
	}
	if err == nil && c.MTU > link.Attrs().MTU {
		return fmt.Errorf("mtu is %d: write at most %d, which %s has", c.MTU, link.Attrs().MTU, c.Master)
	}
	return nil
}

type macvlanConfig struct {
	parentConfig
	Mode string `json:"mode"`
}

func (c macvlanConfig) check() error {
	return cmp.Or(oneOf("mode", c.Mode, "bridge", "private", "vepa", "passthru"), c.parentConfig.check())
}

type portmapConfig struct {
	SNAT                 bool    `json:"snat"`
	MarkMasqBit          *int    `json:"markMasqBit"`
	ExternalSetMarkChain *string `json:"externalSetMarkChain"`
	Backend              string  `json:"backend"`
}

func (c portmapConfig) check() error {
	switch {
	case c.MarkMasqBit != nil && c.ExternalSetMarkChain != nil:
		return errors.New("markMasqBit and externalSetMarkChain are both given: keep one")
	case c.MarkMasqBit != nil && (*c.MarkMasqBit < 0 || *c.MarkMasqBit > 31):
		return fmt.Errorf("markMasqBit is %d: write 0 to 31", *c.MarkMasqBit)
	}
	return oneOf("backend", c.Backend, "iptables", "nftables")
}

type bandwidthConfig struct {
	IngressRate  uint64 `json:"ingressRate"`
	IngressBurst uint64 `json:"ingressBurst"`
	EgressRate   uint64 `json:"egressRate"`
	EgressBurst  uint64 `json:"egressBurst"`
}

func (c bandwidthConfig) check() error {
	switch {
	case (c.IngressRate == 0) != (c.IngressBurst == 0):
		return errors.New("only one of ingressRate and ingressBurst is given: give both")
	case (c.EgressRate == 0) != (c.EgressBurst == 0):
		return errors.New("only one of egressRate and egressBurst is given: give both")
	}
	return nil
}

type tuningConfig struct {
	Sysctl  map[string]string `json:"sysctl"`
	MAC     string            `json:"mac"`
	MTU     int               `json:"mtu"`
	Promisc bool              `json:"promisc"`
}

func (c tuningConfig) check() error {
	for _, key := range slices.Sorted(maps.Keys(c.Sysctl)) {
		if !strings.HasPrefix(strings.TrimLeft(strings.ReplaceAll(key, "/", "."), "."), "net.") {
			return fmt.Errorf(`sysctl has the key %.64q: keep only keys that begin with "net."`, key)
		}
	}
	if _, err := net.ParseMAC(c.MAC); c.MAC != "" && err != nil {
		return fmt.Errorf("mac is %.64q: write an address such as 02:00:00:00:00:01", c.MAC)
	}
	return vethConfig{MTU: c.MTU}.check()
}

// oneOf allows a key to be absent.
func oneOf(key, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %.64q: write one of %q", key, value, allowed)
}
