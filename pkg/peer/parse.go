package peer

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// maxPeers is the most peers that one network may have.
const maxPeers = 4096

// ParseLocal validates the localCIDRs key.
func ParseLocal(cidrs []string) ([]netip.Prefix, error) {
	local, err := parseList("localCIDRs", cidrs, prefix.Parse)
	if err != nil {
		return nil, cnierr.Config("%w", err)
	}
	return local, nil
}

// Parse validates specs, alone and together, for a cluster with the given
// CIDRs. Its errors have CNI code 7, and name the key, the value and the fix.
func Parse(local []netip.Prefix, specs []Spec) ([]Peer, error) {
	if len(specs) > maxPeers {
		return nil, cnierr.Config("peers: %d peers are more than the limit of %d", len(specs), maxPeers)
	}
	peers := make([]Peer, len(specs))
	for i, spec := range specs {
		var err error
		if peers[i], err = parsePeer(local, spec); err != nil {
			return nil, blame(i, spec.Name, err)
		}
	}
	if err := checkTogether(peers); err != nil {
		return nil, err
	}
	return peers, nil
}

// blame completes an error that starts with one of the peer's keys.
func blame(i int, name string, err error) error {
	return cnierr.Config("%w", cnierr.PeerError{Name: name, Index: i, Err: err})
}

func parsePeer(local []netip.Prefix, spec Spec) (Peer, error) {
	p := Peer{Name: strings.TrimSpace(spec.Name), MTU: spec.MTU}
	if !isDNSName(p.Name) {
		return p, fmt.Errorf("name: %.260q is not a DNS-style name: use up to 253 letters, digits, dots, dashes and underscores, starting with a letter or digit", spec.Name)
	}
	if err := p.parseNetworks(local, spec.Networks); err != nil {
		return p, err
	}
	if err := p.parseLink(spec); err != nil {
		return p, err
	}
	var err error
	if p.Gateways, err = parseList("gateways", spec.Gateways, parseHost); err != nil {
		return p, err
	}
	if err := p.parseExpose(local, spec); err != nil {
		return p, err
	}
	least := 576
	if p.Carries(true) {
		least = 1280
	}
	if p.MTU != 0 && (p.MTU < least || p.MTU > 65000) {
		return p, fmt.Errorf("mtu: %d is out of range: use %d to 65000, or leave it out", p.MTU, least)
	}
	return p, nil
}

func isDNSName(s string) bool {
	for i, c := range []byte(s) {
		alnum := c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
		if !alnum && (i == 0 || c != '.' && c != '-' && c != '_') {
			return false
		}
	}
	return s != "" && len(s) <= 253
}

func (p *Peer) parseNetworks(local []netip.Prefix, specs []NetworkSpec) error {
	if len(specs) == 0 {
		return errors.New(`networks: missing: list the peer's CIDRs, such as [{"remote": "10.127.64.0/18", "mapped": "10.71.0.0/18"}]`)
	}
	remotes := make([]claim, len(specs))
	for i, spec := range specs {
		n, err := parseNetwork(local, spec)
		if err != nil {
			return fmt.Errorf("networks[%d].%w", i, err)
		}
		p.Networks, remotes[i] = append(p.Networks, n), claim{Prefix: n.Remote, index: i}
	}
	if a, b, found := firstOverlap(remotes); found {
		return fmt.Errorf("networks[%d].remote: %s overlaps networks[%d].remote %s: list each of the peer's addresses once", b.index, b.Prefix, a.index, a.Prefix)
	}
	return nil
}

func parseNetwork(local []netip.Prefix, spec NetworkSpec) (n Network, err error) {
	if n.Remote, err = parseUnicast(spec.Remote); err != nil {
		return n, fmt.Errorf("remote: %w", err)
	}
	n.Mapped = n.Remote
	implied := " (it is absent, so the same as remote)"
	if spec.Mapped != "" {
		if n.Mapped, err = parseUnicast(spec.Mapped); err != nil {
			return n, fmt.Errorf("mapped: %w", err)
		}
		implied = ""
	}
	switch {
	case n.Mapped.Addr().Is6() != n.Remote.Addr().Is6():
		return n, fmt.Errorf("mapped: %s is %s but remote %s is %s: choose an %[4]s CIDR of the same length", n.Mapped, family(n.Mapped.Addr()), n.Remote, family(n.Remote.Addr()))
	case n.Mapped.Bits() != n.Remote.Bits():
		return n, fmt.Errorf("mapped: %s and remote %s differ in length: give mapped the length /%d", n.Mapped, n.Remote, n.Remote.Bits())
	}
	if i := slices.IndexFunc(local, n.Mapped.Overlaps); i >= 0 {
		return n, fmt.Errorf("mapped: %s%s overlaps localCIDRs[%d] %s: choose a /%d that this cluster does not use", n.Mapped, implied, i, local[i], n.Mapped.Bits())
	}
	return n, nil
}

// parseUnicast reads a CIDR whose addresses can all be routed to a host.
func parseUnicast(s string) (netip.Prefix, error) {
	p, err := prefix.Parse(s)
	if err != nil {
		return p, err
	}
	for _, special := range unroutable {
		if p.Overlaps(special) {
			return p, fmt.Errorf("%s overlaps %s, which is not routed: choose a unicast range", p, special)
		}
	}
	return p, nil
}

// unroutable holds the unspecified, loopback, multicast and IPv6 link-local ranges.
var unroutable = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/32"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("::/127"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8"),
}

// parseHost reads the address of another machine.
func parseHost(s string) (netip.Addr, error) {
	addr, err := prefix.ParseAddr(s)
	if err == nil && prefix.AnyContains(unroutable, addr) {
		err = fmt.Errorf("%s is not a routed address: use the machine's own unicast address", addr)
	}
	return addr, err
}

func parseList[Text ~string, T any](key string, texts []Text, parse func(Text) (T, error)) ([]T, error) {
	var values []T
	for i, text := range texts {
		v, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", key, i, err)
		}
		values = append(values, v)
	}
	return values, nil
}

func family(a netip.Addr) string {
	if a.Is6() {
		return "IPv6"
	}
	return "IPv4"
}
