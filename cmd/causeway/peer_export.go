package main

import (
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

func init() { peerCommands = append(peerCommands, peerExportCommand) }

// peerExport holds the flags of peer export.
type peerExport struct {
	source                  cluster.Source
	out                     output
	offer                   cluster.Offer
	gateways, theirGateways string
	addresses               []string
}

func peerExportCommand() *cobra.Command {
	var e peerExport
	cmd := &cobra.Command{
		Use:   "export [NAME]",
		Short: "Print the Peer by which another Kubernetes cluster reaches this one",
		Long: "Print the Peer by which another Kubernetes cluster reaches this one. Run it on both sides with the same\n" +
			"flags. NAME is what the other side calls this cluster; the default is its name in the kubeconfig.",
		Example: "  causeway peer export --context lab-s | kubectl --context lab-t apply -f -\n" +
			"  causeway peer export lab-s --gateway-selector causeway.dev/gateway=true --wireguard wireguard-keys",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				e.offer.Name = args[0]
			}
			if err := e.parse(cmd); err != nil {
				return err
			}
			return e.run(cmd)
		},
	}
	registerSource(cmd, &e.source)
	e.out.register(cmd)
	f := cmd.Flags()
	f.Int32Var(&e.offer.VNI, "vni", 7001, "the VNI of a VXLAN link; each pair of clusters needs its own")
	f.StringVar(&e.offer.Secret, "wireguard", "", "use WireGuard, with the keys in the Secret of this name; each side has its own")
	f.Int32Var(&e.offer.Port, "port", 0, "the link's UDP port (default 4789 for VXLAN, or 14789 where Calico drops that; 51820 for WireGuard)")
	f.StringVarP(&e.gateways, "gateway-selector", "l", "", "the labels of the nodes that hold the link, on both sides (default: every node)")
	f.StringVar(&e.theirGateways, "their-gateway-selector", "", "the other side's, if it differs")
	f.BoolVar(&e.offer.Internal, "internal-ip", false, "the other side reaches our nodes' InternalIPs: export those")
	f.StringArrayVar(&e.addresses, "address", nil, "NODE=ADDRESS: where the other side reaches a node, such as a floating IP; repeatable")
	cmd.MarkFlagsMutuallyExclusive("vni", "wireguard")
	return cmd
}

func (e *peerExport) parse(cmd *cobra.Command) (err error) {
	o, given := &e.offer, cmd.Flags().Changed
	switch {
	case o.Name != "" && !isObjectName(o.Name):
		return usagef("%q cannot name a Peer: use lower-case letters, digits, dots and dashes", o.Name)
	case given("wireguard") && !isObjectName(o.Secret):
		return usagef("--wireguard: not the name of a Secret") // it may be a key, so it is not quoted
	case o.VNI < 1 || o.VNI >= 1<<24:
		return usagef("--vni: %d is out of range: use 1 to 16777215", o.VNI)
	case given("port") && (o.Port < 1 || o.Port > 65535):
		return usagef("--port: %d is not a port: use 1 to 65535", o.Port)
	}
	e.source.Keys, e.source.Primary = o.Secret != "", true
	if o.Gateways, err = parseSelector("gateway-selector", e.gateways); err != nil {
		return err
	}
	o.TheirGateways = o.Gateways
	if given("their-gateway-selector") {
		if o.TheirGateways, err = parseSelector("their-gateway-selector", e.theirGateways); err != nil {
			return err
		}
	}
	o.Addresses = map[string]netip.Addr{}
	for _, text := range e.addresses {
		node, address, _ := strings.Cut(text, "=")
		if o.Addresses[node], err = prefix.ParseAddr(address); err != nil {
			return usagef("--address: %q is not NODE=ADDRESS, such as node-1=192.0.2.2", text)
		}
	}
	return nil
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func parseSelector(flag, text string) (*metav1.LabelSelector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	selector, err := metav1.ParseToLabelSelector(text)
	if err != nil {
		return nil, usagef("--%s: %w: use KEY=VALUE, KEY, or KEY notin (VALUE)", flag, err)
	}
	return selector, nil
}

func (e *peerExport) run(cmd *cobra.Command) error {
	c, err := cluster.Read(cmd.Context(), e.source)
	if err != nil {
		return err
	}
	if e.offer.Name == "" {
		e.offer.Name = c.Name
		if !isObjectName(c.Name) {
			return usagef("the cluster's name in the kubeconfig, %q, cannot name a Peer: give a NAME", c.Name)
		}
	}
	p, warnings, err := cluster.Export(c, e.offer)
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(p)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "causeway: note: %s\n", warning)
	}
	return e.out.print(cmd, p, func(w io.Writer) { fmt.Fprintf(w, "%s", text) })
}
