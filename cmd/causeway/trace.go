package main

import "github.com/spf13/cobra"

func init() { commands = append(commands, traceCommand) }

// traceOnNode is a nodeMode that also needs the flags of both modes.
var traceOnNode func(*cobra.Command, *output, *traceFlags)

func traceCommand() *cobra.Command {
	var what traceFlags
	var where remoteFlags
	var out output
	cmd := &cobra.Command{
		Use:   "trace ADDRESS[:PORT]",
		Short: "Find out why a mapped address can or cannot be reached",
		Long: "Follow a mapped address through translation, route and endpoint, and send to it: pings, and with a port, TCP.\n" +
			"With --from the packets are that pod's. The verdict is healthy, and the exit status 0, only if they were answered.\n" +
			"A silent address takes many times --timeout, and on WireGuard some seconds more to listen for handshakes.\n" +
			"With --context it runs in the agent's pod on a node of that cluster.",
		Example: "  causeway trace 10.71.8.225\n  causeway trace 10.71.8.225:443 --from shop/web-0 --context lab-s",
		Args:    cobra.ExactArgs(1),
	}
	what.register(cmd)
	out.register(cmd)
	if traceOnNode != nil {
		traceOnNode(cmd, &out, &what)
	}
	mode := where.mode(cmd, "that of --from, or else the peer's active gateway", func(args []string) error {
		request, err := what.request(args[0])
		if err != nil {
			return err
		}
		return traceCluster(cmd, out, where, request)
	})
	mode.shared = []string{"from", "from-address", "timeout"}
	mode.addTo(cmd)
	return cmd
}
