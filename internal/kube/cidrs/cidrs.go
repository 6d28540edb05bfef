// Package cidrs finds a cluster's pod and service CIDRs. Kubernetes has no one place for
// them, so it asks the programs that are told them, in a fixed order. Every caller
// therefore gets the same answer.
package cidrs

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Get decodes the object at a path of the API, which may have a query, into result.
// It leaves result alone, and returns nil, if there is no such object.
type Get func(ctx context.Context, path string, result any) error

// Found is the pod CIDRs or the service CIDRs of a cluster. It is zero if nothing names them.
type Found struct {
	CIDRs  []netip.Prefix `json:"cidrs,omitempty"` // IPv4 first; none lies in another
	Source string         `json:"source,omitempty"`
	// OwnIPAM is set if the primary CNI takes pods' addresses from pools of its own, so
	// that the Nodes' spec.podCIDRs mean nothing.
	OwnIPAM bool `json:"ownIPAM,omitempty"`
}

// A source reads one program's setting, as CIDRs separated by commas or spaces.
type source struct {
	name    string
	read    func(context.Context, Get) (string, error)
	ownIPAM bool
}

// Pods finds the pod CIDRs. chained says that another CNI gives pods their addresses.
// The Nodes' present subnets are no source: the next Node's may lie outside any guess.
func Pods(ctx context.Context, get Get, chained bool) (Found, error) {
	sources := []source{
		{name: "kube-controller-manager's --cluster-cidr", read: controllerManagerFlag("cluster-cidr")},
		{name: "the arguments of the k3s or RKE2 server", read: rancherFlag("cluster-cidr")},
		{name: "the ConfigMap kubeadm-config", read: kubeadmNetworking("podSubnet")},
		{name: "kube-proxy's settings", read: kubeProxyCIDRs},
		{name: "flannel's ConfigMap", read: flannelNetwork("kube-flannel/kube-flannel-cfg", "kube-system/kube-flannel-cfg")},
	}
	if chained {
		sources = append([]source{
			{name: "the ConfigMap cilium-config", read: ciliumPools, ownIPAM: true},
			// Canal has IPPools too, but takes no address from them.
			{name: "Canal's ConfigMap", read: flannelNetwork("kube-system/canal-config", "kube-system/rke2-canal-config")},
			{name: "Calico's IPPools", read: calicoPools, ownIPAM: true},
		}, sources...)
	}
	return first(ctx, get, sources)
}

// Services finds the service CIDRs.
func Services(ctx context.Context, get Get) (Found, error) {
	return first(ctx, get, []source{
		{name: "the ServiceCIDR objects", read: serviceCIDRObjects},
		{name: "kube-controller-manager's --service-cluster-ip-range", read: controllerManagerFlag("service-cluster-ip-range")},
		{name: "the arguments of the k3s or RKE2 server", read: rancherFlag("service-cidr")},
		{name: "the ConfigMap kubeadm-config", read: kubeadmNetworking("serviceSubnet")},
	})
}

// first stops at a source that cannot be read. The next might give another answer than
// that of an agent which could read it.
func first(ctx context.Context, get Get, sources []source) (Found, error) {
	for _, s := range sources {
		text, err := s.read(ctx, get)
		var cidrs []netip.Prefix
		if err == nil {
			cidrs, err = parse(text)
		}
		if err != nil {
			return Found{}, fmt.Errorf("%s: %w", s.name, err)
		}
		if len(cidrs) > 0 {
			return Found{cidrs, s.name, s.ownIPAM}, nil
		}
	}
	return Found{}, nil
}

// parse allows host bits, as Kubernetes does.
func parse(text string) ([]netip.Prefix, error) {
	var cidrs []netip.Prefix
	for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		cidr, err := netip.ParsePrefix(field)
		if err != nil {
			return nil, fmt.Errorf("%q is not a CIDR", field)
		}
		cidrs = append(cidrs, cidr.Masked())
	}
	return outermost(cidrs), nil
}

// outermost returns, in order, the CIDRs that lie in no other.
func outermost(cidrs []netip.Prefix) (kept []netip.Prefix) {
	for _, cidr := range slices.SortedFunc(slices.Values(cidrs), netip.Prefix.Compare) {
		if !prefix.AnyCovers(kept, cidr) {
			kept = append(kept, cidr)
		}
	}
	return kept
}
