package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/pkg/remap"
	"github.com/causeway-cni/causeway/pkg/veth"
)

const vethType = "causeway-veth"

func init() { commands = append(commands, applyCommand) }

func applyCommand() *cobra.Command {
	var source networkFlags
	var out output
	var remove, dryRun bool
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the node match a config, with no pod",
		Long: "Make the node and its running pods match a conflist or a bare remap config, as the next ADD would.\n" +
			"Exit status 1 means that the config was refused, or that a peer cannot be reached from this node.",
		Example: "  causeway apply --config /etc/causeway/gateway.json\n  causeway apply --dry-run\n  causeway apply --remove",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			network, err := source.load()
			if err != nil {
				return err
			}
			change := applyNetwork
			if remove {
				change = removeNetwork
			}
			report, err := change(network, dryRun)
			if err != nil {
				return err
			}
			report.Drift, report.Faults = append([]string{}, report.Drift...), append([]string{}, report.Faults...)
			return out.report(cmd, report, len(report.Faults) == 0, func(w io.Writer) { printReport(w, report, dryRun) })
		},
	}
	source.register(cmd)
	out.register(cmd)
	cmd.Flags().BoolVar(&remove, "remove", false, "remove the network's devices, routes and rules from the node")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what differs")
	return cmd
}

// applyNetwork also makes causeway-veth's node-wide state, which gives a node
// with no pod its address in the pod CIDR.
func applyNetwork(network *conflist.Network, dryRun bool) (report remap.Report, err error) {
	config, err := remapOf(network)
	if err != nil {
		return report, err
	}
	primary, hasVeth := network.Plugin(vethType)
	if config == nil && !hasVeth {
		return report, fmt.Errorf("%s has neither %s nor %s, so there is nothing to apply", network.File, vethType, remap.PluginType)
	}
	var drift []string
	if hasVeth {
		if config != nil { // so that a refusal comes before any change
			if _, err := config.Apply(true); err != nil {
				return report, err
			}
		}
		if drift, err = veth.DiffNode(primary.Config); err == nil && !dryRun {
			err = veth.ApplyNode(primary.Config)
		}
	}
	if config != nil && err == nil {
		report, err = config.Apply(dryRun)
	}
	report.Drift = append(drift, report.Drift...)
	return report, err
}

// removeNetwork leaves causeway-veth's state while pods depend on it.
func removeNetwork(network *conflist.Network, dryRun bool) (remap.Report, error) {
	report, err := remap.Remove(network.Name, dryRun)
	if primary, ok := network.Plugin(vethType); ok && err == nil && !dryRun {
		if err = veth.RemoveNode(primary.Config); errors.Is(err, veth.ErrPodsRemain) {
			err = nil
		}
	}
	return report, err
}

func printReport(w io.Writer, report remap.Report, dryRun bool) {
	verb := "repaired"
	if dryRun {
		verb = "would repair"
	}
	for _, fault := range report.Drift {
		fmt.Fprintf(w, "%s: %s\n", verb, fault)
	}
	if len(report.Drift) == 0 {
		fmt.Fprintln(w, "nothing to change")
	}
	for _, fault := range report.Faults {
		fmt.Fprintf(w, "unreachable: %s\n", fault)
	}
}
