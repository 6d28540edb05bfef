package cidrs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

func flannelNetwork(names ...string) func(context.Context, Get) (string, error) {
	return func(ctx context.Context, get Get) (string, error) {
		data, err := configMap(ctx, get, names...)
		if err != nil || data["net-conf.json"] == "" {
			return "", err
		}
		config := struct {
			Network, IPv6Network   string
			EnableIPv4, EnableIPv6 bool
		}{EnableIPv4: true}
		err = json.Unmarshal([]byte(data["net-conf.json"]), &config)
		return when(config.EnableIPv4, config.Network) + " " + when(config.EnableIPv6, config.IPv6Network), err
	}
}

// calicoPools leaves out the pools that give pods no address, such as a disabled one that
// only exempts a mapped CIDR from masquerading. A disabled pool that is masqueraded itself is
// one that pods are being moved out of, and may still have some.
func calicoPools(ctx context.Context, get Get) (string, error) {
	var list struct {
		Items []struct {
			Spec struct {
				CIDR                  string
				Disabled, NATOutgoing bool
				AllowedUses           []string
			}
		}
	}
	err := get(ctx, "/apis/crd.projectcalico.org/v1/ippools", &list)
	var cidrs []string
	for _, pool := range list.Items {
		if uses := pool.Spec.AllowedUses; (!pool.Spec.Disabled || pool.Spec.NATOutgoing) && (len(uses) == 0 || slices.Contains(uses, "Workload")) {
			cidrs = append(cidrs, pool.Spec.CIDR)
		}
	}
	return strings.Join(cidrs, ","), err
}

// ciliumPools fails for an IPAM mode whose addresses no other source knows either.
func ciliumPools(ctx context.Context, get Get) (string, error) {
	data, err := configMap(ctx, get, "kube-system/cilium-config", "cilium/cilium-config")
	chained := data["cni-chaining-mode"] != "" && data["cni-chaining-mode"] != "none" && data["cni-chaining-mode"] != "portmap"
	switch mode := data["ipam"]; {
	case err != nil || mode == "" || mode == "kubernetes" || chained:
		return "", err
	case mode != "cluster-pool":
		return "", fmt.Errorf("it has ipam: %s, which names no CIDRs", mode)
	}
	return when(data["enable-ipv4"] != "false", data["cluster-pool-ipv4-cidr"]) + " " + when(data["enable-ipv6"] == "true", data["cluster-pool-ipv6-cidr"]), nil
}

func when(enabled bool, cidrs string) string {
	if enabled {
		return cidrs
	}
	return ""
}
