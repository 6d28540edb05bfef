// Package remap routes the CIDRs of remote networks and translates them, so that
// networks with the same addresses can talk. It is the public face of the engine that
// the plugin, the causeway command and the agent share.
// docs/architecture.md follows a packet through the result.
package remap

import (
	"net/netip"

	engine "github.com/causeway-cni/causeway/internal/remap"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// PluginType is the plugin's "type" in a conflist.
const PluginType = engine.PluginType

// Config is the plugin's configuration. Its peers are read when they are used.
type Config struct {
	Network    string // the conflist's name, which tells the node's state apart from another network's
	LocalCIDRs []netip.Prefix
	peer.Source
}

// ParseConfig reads the plugin's JSON object. One without a name belongs to the
// network "causeway".
func ParseConfig(data []byte) (*Config, error) {
	c, err := engine.ParseConfig(data)
	return (*Config)(c), err
}

// LoadPeers reads and validates the peers, without looking at the node.
func (c *Config) LoadPeers() ([]peer.Peer, error) {
	s, err := (*engine.Config)(c).Settings()
	return s.Peers, err
}
