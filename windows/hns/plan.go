package hns

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/hnsapi"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// plan is a config together with what it means on this node.
type plan struct {
	*config
	facts
	remotes []remote
	faults  []error // why some peers cannot be reached; they fail no pod
}

// endpoint returns a pod's endpoint. dns is what IPAM offers, which the config
// and the runtime override.
func (p *plan) endpoint(name, namespace string, addr netip.Addr, dns hnsapi.DNS) hnsapi.Endpoint {
	e := hnsapi.Endpoint{
		Name: name, Network: p.network.ID, Namespace: namespace,
		Addr: addr, Gateway: p.gateway(), DNS: overlayDNS(dns, p.dns),
	}
	nat := p.nat
	nat.Exceptions = p.exceptions()
	policies := []hnsapi.Policy{nat.policy()}
	for _, cidr := range p.services {
		policies = append(policies, encapRoute(cidr))
	}
	if p.network.Type == hnsapi.Overlay {
		// Other Windows nodes derive a remote pod's MAC from its address in the same way.
		b := addr.As4()
		e.MAC = fmt.Sprintf("0E-2A-%02X-%02X-%02X-%02X", b[0], b[1], b[2], b[3])
		policies = append(policies, providerAddress(p.network.Provider))
	} else {
		policies = append(policies, encapRoute(prefix.Single(p.network.Provider))) // for the node's own ports
	}
	if p.loopbackDSR {
		policies = append(policies, outboundNAT{Destinations: []string{addr.String()}}.policy())
	}
	e.Policies = policies
	for _, policy := range p.policies {
		if !hasPolicy(policies, policy) {
			e.Policies = append(e.Policies, policy)
		}
	}
	return e
}

// exceptions lists the destinations that see a pod's own address.
func (p *plan) exceptions() []string {
	cidrs := slices.Concat(p.cluster, p.services, p.unmasked)
	if !p.inCluster(p.subnet.Prefix) {
		cidrs = append(cidrs, p.subnet.Prefix)
	}
	if p.network.Type == hnsapi.L2Bridge && p.network.LAN.IsValid() {
		cidrs = append(cidrs, p.network.LAN)
	}
	for _, r := range p.remotes {
		cidrs = append(cidrs, r.Mapped)
	}
	var texts []string
	for _, cidr := range cidrs {
		if !slices.Contains(texts, cidr.String()) {
			texts = append(texts, cidr.String())
		}
	}
	return texts
}

// differences lists what have lacks of want.
func differences(have, want hnsapi.Endpoint) []string {
	var found []string
	compare := func(what, have, want string) {
		if want != "" && !strings.EqualFold(have, want) {
			found = append(found, fmt.Sprintf("its %s is %q and not %q", what, have, want))
		}
	}
	compare("network", have.Network, want.Network)
	compare("namespace", have.Namespace, want.Namespace)
	compare("address", have.Addr.String(), want.Addr.String())
	compare("gateway", have.Gateway.String(), want.Gateway.String())
	compare("MAC", colonMAC(have.MAC), colonMAC(want.MAC))
	compare("list of name servers", strings.Join(have.DNS.ServerList, ","), strings.Join(want.DNS.ServerList, ","))
	compare("DNS search list", strings.Join(have.DNS.Search, ","), strings.Join(want.DNS.Search, ","))
	for _, policy := range want.Policies {
		if !hasPolicy(have.Policies, policy) {
			found = append(found, fmt.Sprintf("it lacks the policy %s %s", policy.Type, policy.Settings))
		}
	}
	return found
}

// colonMAC writes a MAC as CNI results have it, and what is none as "".
func colonMAC(text string) string {
	mac, _ := net.ParseMAC(text)
	return mac.String()
}
