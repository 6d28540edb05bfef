package main

import "github.com/spf13/cobra"

func init() { commands = append(commands, statusCommand) }

var statusOnNode nodeMode

func statusCommand() *cobra.Command {
	var where remoteFlags
	var out output
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show pools and peers, with live counters",
		Long: "Show a node's pools and peers, with live counters, and where an agent runs, its verdict on each peer.\n" +
			"Exit status 1 means that something is wrong, or that a peer with a probe address is not shown to be healthy.\n" +
			"With --context it runs in the agent's pod on a node of that cluster, and adds whether each Peer is Ready.\n" +
			"Status sends no packet; to learn whether an address answers, use trace.",
		Example: "  causeway status\n  causeway status --json\n  causeway status --context lab-s --node worker-1",
		Args:    cobra.NoArgs,
	}
	out.register(cmd)
	statusOnNode.addTo(cmd, &out)
	where.mode(cmd, "an active gateway", func([]string) error { return statusCluster(cmd, out, where) }).addTo(cmd)
	return cmd
}
