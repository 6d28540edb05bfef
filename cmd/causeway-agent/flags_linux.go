package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/causeway-cni/causeway/internal/agent"
	"github.com/causeway-cni/causeway/internal/agent/mesh"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

type flags struct {
	agent.Options
	kubeconfig, hostRoot                   string
	clusterCIDRs, serviceCIDRs, autoRanges []string
	uninstall, version                     bool
}

func (f *flags) register(set *pflag.FlagSet, nodeName, namespace string) {
	set.StringSliceVar(&f.clusterCIDRs, "cluster-cidr", nil, "the cluster's pod CIDRs; found if not given")
	set.StringSliceVar(&f.serviceCIDRs, "service-cidr", nil, "the cluster's Service CIDRs; found if not given")
	set.StringSliceVar(&f.autoRanges, "auto-range", nil, "the CIDRs from which \"mapped: auto\" chooses; the private ranges if not given")
	set.BoolVar(&f.Chain, "chain", false, "follow another CNI, which gives pods their addresses and routes between nodes")
	set.BoolVar(&f.Takeover, "takeover", false, "without --chain, replace a CNI that the node already has; its pods must then be recreated")
	set.StringVar((*string)(&f.Overlay), "overlay", string(mesh.Auto), "when pod traffic between nodes takes VXLAN: auto (across subnets), always or never")
	set.Uint16Var(&f.OverlayPort, "overlay-port", 8472, "the overlay's UDP port")
	set.Uint32Var(&f.OverlayVNI, "overlay-vni", 202, "the overlay's VNI")
	set.IntVar(&f.MTU, "mtu", 0, "the pods' MTU; 0 derives it")
	set.BoolVar(&f.Masquerade, "masquerade", true, "give pod traffic that leaves the cluster the node's address")
	set.BoolVar(&f.Exclusive, "exclusive", false, "set aside CNI configuration files that are in the way")
	set.Uint16Var(&f.GatewayPort, "gateway-port", 9652, "the UDP port, inside the pod network, on which gateways tell nodes which links answer")
	set.BoolVar(&f.Egress, "egress", false, "give namespaces the fixed outside addresses of an EgressPool")
	set.Uint16Var(&f.EgressPort, "egress-port", 9653, "with --egress, the TCP and UDP port on which the agents watch each other")
	set.Uint32Var(&f.EgressMarkMask, "egress-mark-mask", 0, "with --egress, the 2 to 8 bits of the packet mark that name a holder, such as 0x1f; 0 chooses by the primary CNI")

	set.StringVar(&f.Discovery.ConfDir, "conf-dir", "", "the runtime's CNI configuration directory; found if not given")
	set.StringSliceVar(&f.Discovery.BinDirs, "bin-dir", nil, "the runtime's CNI plugin directory; found if not given")
	set.StringVar(&f.Discovery.ContainerdConfig, "containerd-config", "", "containerd's config.toml; found if not given")
	set.StringVar(&f.hostRoot, "host-root", "", "where the node's root is mounted; other paths but --plugin-dir and --kubeconfig are the node's")
	set.StringVar(&f.PluginDir, "plugin-dir", "/opt/cni/bin", "the directory of the plugins to install")
	set.StringVar(&f.StateDir, "state-dir", "/var/lib/causeway/agent", "the directory of the peers file and the keys")

	set.StringVar(&f.NodeName, "node-name", nodeName, "this node's name (default $NODE_NAME)")
	set.StringVar(&f.Namespace, "namespace", namespace, "the namespace of the Lease and the Secrets (default $POD_NAMESPACE)")
	set.StringVar(&f.HelmRelease, "helm-release", "", "the Helm release that installed the agent, for the commands in its messages")
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "a kubeconfig to use in place of the pod's service account")
	set.StringVar(&f.HealthAddress, "health-address", "127.0.0.1:9651", "where to serve /healthz and /readyz")
	set.StringVar(&f.MetricsAddress, "metrics-address", ":9650", "where to serve /metrics; 0 turns that off")
	set.BoolVar(&f.uninstall, "uninstall", false, "remove Causeway from the node, then turn ready and wait")
	set.BoolVar(&f.version, "version", false, "print the version")
}

// parseFlags takes a flag that args lack from the variable CAUSEWAY_<FLAG>.
func parseFlags(args []string, env func(string) (string, bool)) (f *flags, err error) {
	f = &flags{}
	set := pflag.NewFlagSet("causeway-agent", pflag.ContinueOnError)
	set.SortFlags = false
	nodeName, _ := env("NODE_NAME")
	namespace, _ := env("POD_NAMESPACE")
	f.register(set, nodeName, namespace)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag: see --help", set.Arg(0))
	}
	set.VisitAll(func(flag *pflag.Flag) {
		name := "CAUSEWAY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, _ := env(name); value != "" && !flag.Changed && flag.Name != "version" {
			if failure := flag.Value.Set(value); failure != nil {
				err = cmp.Or(err, fmt.Errorf("%s: %q is no value for --%s: %w", name, value, flag.Name, failure))
			}
		}
	})
	if err != nil || f.version || f.uninstall {
		return f, err
	}
	if f.ClusterCIDRs, err = parseCIDRs("--cluster-cidr", f.clusterCIDRs); err != nil {
		return nil, err
	}
	if f.ServiceCIDRs, err = parseCIDRs("--service-cidr", f.serviceCIDRs); err != nil {
		return nil, err
	}
	if f.AutoRanges, err = parseCIDRs("--auto-range", f.autoRanges); err != nil {
		return nil, err
	}
	return f, f.Validate()
}

func parseCIDRs(flag string, texts []string) ([]netip.Prefix, error) {
	var cidrs []netip.Prefix
	for _, text := range texts {
		cidr, err := prefix.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		cidrs = append(cidrs, cidr)
	}
	return cidrs, nil
}
