package peer

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/causeway-cni/causeway/internal/prefixmap"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// The UDP ports of links that name none.
const (
	DefaultVXLANPort     = 4789
	DefaultWireGuardPort = 51820
)

func (p *Peer) parseLink(spec Spec) (err error) {
	switch v, w, r := spec.VXLAN != nil, spec.WireGuard != nil, spec.Route != nil; {
	case v && !w && !r:
		p.Kind, err = VXLAN, p.parseVXLAN(*spec.VXLAN)
	case w && !v && !r:
		p.Kind, err = WireGuard, p.parseWireGuard(*spec.WireGuard)
	case r && !v && !w:
		p.Kind, err = Route, p.parseRoute(*spec.Route)
	default:
		return errors.New("vxlan, .wireguard, .route: give exactly one of the three")
	}
	if err != nil {
		return fmt.Errorf("%s.%w", p.Kind, err)
	}
	return nil
}

func (p *Peer) parseVXLAN(spec VXLANSpec) (err error) {
	if spec.VNI < 1 || spec.VNI >= 1<<24 {
		return fmt.Errorf("vni: %d is out of range: use 1 to 16777215, the same on both sides", spec.VNI)
	}
	p.VNI, p.NoChecksumOffload = uint32(spec.VNI), spec.NoChecksumOffload
	if p.Port, err = parsePort("port", cmp.Or(spec.Port, DefaultVXLANPort)); err != nil {
		return err
	}
	if len(spec.Endpoints) == 0 {
		return errors.New(`endpoints: missing: list the peer's nodes, such as [{"address": "192.0.2.2"}]`)
	}
	networks := p.byRemote()
	for i, s := range spec.Endpoints {
		e, err := parseEndpoint(s, p.Port, networks)
		addr := e.Address.Addr()
		switch {
		case err != nil:
		case !addr.IsValid():
			err = errors.New("address: missing: give the address at which we reach that node")
		case i > 0 && addr.Is6() != p.Endpoints[0].Address.Addr().Is6():
			err = fmt.Errorf("address: %s is %s, unlike endpoints[0]: use one family for all of a peer's endpoints", addr, family(addr))
		}
		if err != nil {
			return fmt.Errorf("endpoints[%d].%w", i, err)
		}
		p.Endpoints = append(p.Endpoints, e)
	}
	return nil
}

// parseWireGuard never quotes the value of a key's field: it may be a private
// key that was pasted in the wrong place.
func (p *Peer) parseWireGuard(spec WireGuardSpec) (err error) {
	p.PrivateKeyFile, p.Keepalive = strings.TrimSpace(spec.PrivateKeyFile), spec.PersistentKeepalive
	if _, isKey := decodeKey(p.PrivateKeyFile); isKey || !strings.HasPrefix(p.PrivateKeyFile, "/") {
		return errors.New("privateKeyFile: not an absolute path: save the key in a file that only root can read, and name that file")
	}
	if !utf8.ValidString(p.PrivateKeyFile) {
		return errors.New("privateKeyFile: a peers file can name only a path that is UTF-8: rename the file")
	}
	if spec.ListenPort != 0 {
		if p.Port, err = parsePort("listenPort", spec.ListenPort); err != nil {
			return err
		}
	}
	if p.Keepalive < 0 || p.Keepalive > 65535 {
		return fmt.Errorf("persistentKeepalive: %d is out of range: use 0 to 65535 seconds", p.Keepalive)
	}
	if len(spec.Endpoints) == 0 {
		return errors.New(`endpoints: missing: list the peer's nodes, each with its "publicKey"`)
	}
	networks := p.byRemote()
	for i, s := range spec.Endpoints {
		e, err := p.parseWireGuardEndpoint(s, networks)
		if err != nil {
			return fmt.Errorf("endpoints[%d].%w", i, err)
		}
		p.Endpoints = append(p.Endpoints, e)
	}
	return nil
}

func (p *Peer) parseWireGuardEndpoint(spec WireGuardEndpointSpec, networks prefixmap.Map[Network]) (Endpoint, error) {
	port, err := parsePort("port", cmp.Or(spec.Port, DefaultWireGuardPort))
	if err != nil {
		return Endpoint{}, err
	}
	e, err := parseEndpoint(spec.EndpointSpec, port, networks)
	if err != nil {
		return e, err
	}
	var ok bool
	e.PublicKey, ok = decodeKey(spec.PublicKey)
	if !ok {
		return e, errors.New("publicKey: not a WireGuard key: use the 44 characters that `wg pubkey` prints on that node")
	}
	if !e.Address.IsValid() && p.Port == 0 {
		return e, errors.New("address: missing, and so is listenPort: give the address to dial, or a port on which that side can dial in")
	}
	if i := slices.IndexFunc(p.Endpoints, func(o Endpoint) bool { return o.PublicKey == e.PublicKey && o.Address != e.Address }); i >= 0 {
		return e, fmt.Errorf("publicKey: endpoints[%d] has the same key at another address: give each node a key of its own", i)
	}
	return e, nil
}

func decodeKey(s string) (key [32]byte, ok bool) {
	b, err := base64.StdEncoding.DecodeString(strings.TrimSpace(s))
	copy(key[:], b)
	return key, err == nil && len(b) == len(key)
}

func parseEndpoint(spec EndpointSpec, port uint16, networks prefixmap.Map[Network]) (e Endpoint, err error) {
	inRemote := func(subnet netip.Prefix) bool {
		n, found := networks.Find(subnet.Addr())
		return found && prefix.Covers(n.Remote, subnet)
	}
	if spec.Address != "" {
		addr, err := parseHost(spec.Address)
		if err != nil {
			return e, fmt.Errorf("address: %w", err)
		}
		e.Address = netip.AddrPortFrom(addr, port)
	}
	if e.Subnets, err = parseList("subnets", spec.Subnets, prefix.Parse); err != nil {
		return e, err
	}
	for i, subnet := range e.Subnets {
		if !inRemote(subnet) {
			return e, fmt.Errorf("subnets[%d]: %s lies in no remote CIDR of this peer: write it as the peer has it, not as mapped", i, subnet)
		}
	}
	if spec.Probe != "" {
		if e.Probe, err = prefix.ParseAddr(spec.Probe); err != nil {
			return e, fmt.Errorf("probe: %w", err)
		}
		if !inRemote(prefix.Single(e.Probe)) {
			return e, fmt.Errorf("probe: %s lies in no remote CIDR of this peer: write it as the peer has it, not as mapped", e.Probe)
		}
	}
	return e, nil
}

func (p *Peer) parseRoute(spec RouteSpec) (err error) {
	if p.Via, err = p.parseRouteAddr("via", spec.Via); err != nil {
		return err
	}
	if p.SNAT, err = p.parseRouteAddr("snat", spec.SNAT); err != nil {
		return err
	}
	p.Dev = strings.TrimSpace(spec.Dev)
	// Slashes and dots would escape a sysctl path; * and + are wildcards in firewall rules.
	odd := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`/:*+"'\`, c) }
	switch {
	case p.Dev == "" && (!p.Via.IsValid() || p.Via.Is6() && p.Via.IsLinkLocalUnicast()):
		return errors.New("dev: missing: name the device of the VPN, or the one that leads to the router")
	case len(p.Dev) > 15 || p.Dev == "." || p.Dev == ".." || strings.HasPrefix(p.Dev, "-") || strings.ContainsFunc(p.Dev, odd):
		return fmt.Errorf("dev: %q is not a device name: use one that `ip link` lists", p.Dev)
	}
	return nil
}

func (p *Peer) parseRouteAddr(key, text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	addr, err := prefix.ParseAddr(text)
	if err == nil && (key != "via" || !addr.IsLinkLocalUnicast()) {
		addr, err = parseHost(text)
	}
	if err == nil && p.Carries(!addr.Is6()) {
		err = fmt.Errorf("%s is %s, unlike a network of this peer: give each family a peer of its own", addr, family(addr))
	}
	if err != nil {
		return addr, fmt.Errorf("%s: %w", key, err)
	}
	return addr, nil
}

func parsePort(key string, port int) (uint16, error) {
	if port < 1 || port > 65535 {
		return 0, fmt.Errorf("%s: %d is not a port: use 1 to 65535", key, port)
	}
	return uint16(port), nil
}
