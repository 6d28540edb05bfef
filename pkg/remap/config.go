// Package remap routes the CIDRs of remote networks and translates them, so
// that networks with the same addresses can talk.
//
// Settings and what the node looks like give a plan; one pass over the plan
// either lists how the kernel differs from it or removes the differences. The
// plugin's verbs and the causeway command all use that pass.
// docs/architecture.md follows a packet through the result.
package remap

import (
	"cmp"
	"net/netip"

	"github.com/containernetworking/cni/pkg/utils"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/jsonfile"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// PluginType is the plugin's "type" in a conflist.
const PluginType = "causeway-remap"

// Config is the plugin's configuration. Its peers are read when they are used.
type Config struct {
	Network    string // the conflist's name, which tells the node's state apart from another network's
	LocalCIDRs []netip.Prefix
	peer.Source
}

// ParseConfig reads the plugin's JSON object. One without a name belongs to the
// network "causeway".
func ParseConfig(data []byte) (*Config, error) {
	var raw struct {
		Name       string   `json:"name"`
		LocalCIDRs []string `json:"localCIDRs"`
		peer.Source
	}
	if err := jsonfile.Decode(data, &raw); err != nil {
		return nil, cnierr.Config("%s config: %w", PluginType, err)
	}
	c := &Config{Network: cmp.Or(raw.Name, "causeway"), Source: raw.Source}
	if err := checkNetworkName(c.Network); err != nil {
		return nil, err
	}
	var err error
	if c.LocalCIDRs, err = peer.ParseLocal(raw.LocalCIDRs); err != nil {
		return nil, err
	}
	if len(c.LocalCIDRs) == 0 {
		return nil, cnierr.Config(`localCIDRs: missing: list this cluster's CIDRs, such as ["10.127.64.0/18"]`)
	}
	return c, c.Check()
}

func checkNetworkName(name string) error {
	if utils.ValidateNetworkName(name) != nil || len(name) > 200 {
		return cnierr.Config("name: %.220q is not a network name: use up to 200 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// LoadPeers reads and validates the peers, without looking at the node.
func (c *Config) LoadPeers() ([]peer.Peer, error) {
	s, err := c.settings()
	return s.peers, err
}

// settings are all that a plan takes from the configuration. The exported
// fields are what a record stores.
type settings struct {
	Version int            `json:"version"`
	Local   []netip.Prefix `json:"localCIDRs"`
	Specs   []peer.Spec    `json:"peers"`

	network string
	peers   []peer.Peer
}

const recordVersion = 1

func (c *Config) settings() (settings, error) {
	specs, err := c.Specs()
	if err != nil {
		return settings{}, err
	}
	s := settings{Version: recordVersion, Local: c.LocalCIDRs, Specs: specs, network: c.Network}
	if err = s.parse(); err != nil && c.PeersFile != "" {
		err = cnierr.Config("peersFile: %s: %w", c.PeersFile, err)
	}
	return s, err
}

func (s *settings) parse() (err error) {
	if s.peers, err = peer.Parse(s.Local, s.Specs); err != nil {
		return err
	}
	names := map[string]string{}
	for _, p := range s.peers {
		name := objectName(s.network, p.Name)
		if other, taken := names[name]; taken {
			return cnierr.Config("peer %q: name: gives the device name %s, as peer %q does: change one of the two names", p.Name, name, other)
		}
		names[name] = p.Name
	}
	return nil
}
