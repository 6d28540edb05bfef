package peering

import (
	"encoding/base64"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/pkg/peer"
)

// Gateway is one of our nodes that holds a link.
type Gateway struct {
	Name   string       `json:"name"`
	Addrs  []netip.Addr `json:"addresses"`       // what the peers file names it by
	Source netip.Addr   `json:"source,omitzero"` // its address among the pods, if known
	Public netip.Addr   `json:"public,omitzero"` // what the peer dials
	// Cordoned says that the Node is unschedulable, so traffic is to leave it if it can.
	Cordoned bool `json:"cordoned,omitempty"`
}

// Link is a peer and our gateways to it. Gateways and endpoints are in order of preference.
type Link struct {
	Peer     peer.Peer
	Gateways []Gateway  // none means that every node holds the link
	Probe    netip.Addr // of a route peer, as the peer has it
}

// Choice names the gateway and the endpoint to put first in the peers file. An
// empty name leaves that list as it is.
type Choice struct {
	Gateway  string `json:"gateway,omitempty"`
	Endpoint string `json:"endpoint,omitempty"` // see EndpointName
}

// EndpointName returns an endpoint's address, or its key if it dials in.
func EndpointName(e peer.Endpoint) string {
	if e.Address.IsValid() {
		return e.Address.Addr().String()
	}
	return base64.StdEncoding.EncodeToString(e.PublicKey[:])
}

// Order returns spec with the gateway and the endpoint of c first in their lists.
// l.Peer must be the parsed form of spec.
func (l Link) Order(spec peer.Spec, c Choice) peer.Spec {
	if len(l.Gateways) > 0 {
		spec.Gateways = nil
		for _, g := range first(l.Gateways, slices.IndexFunc(l.Gateways, func(g Gateway) bool { return g.Name == c.Gateway })) {
			for _, addr := range g.Addrs {
				spec.Gateways = append(spec.Gateways, addr.String())
			}
		}
	}
	i := slices.IndexFunc(l.Peer.Endpoints, func(e peer.Endpoint) bool { return len(e.Subnets) == 0 && EndpointName(e) == c.Endpoint })
	if spec.VXLAN != nil {
		spec.VXLAN = new(*spec.VXLAN)
		spec.VXLAN.Endpoints = first(spec.VXLAN.Endpoints, i)
	}
	if spec.WireGuard != nil {
		spec.WireGuard = new(*spec.WireGuard)
		spec.WireGuard.Endpoints = first(spec.WireGuard.Endpoints, i)
	}
	return spec
}

func first[T any](list []T, i int) []T {
	if i <= 0 {
		return list
	}
	return slices.Concat(list[i:i+1], list[:i], list[i+1:])
}
