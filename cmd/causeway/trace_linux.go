package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/internal/diagnose/trace"
)

func init() { commands = append(commands, traceCommand) }

func traceCommand() *cobra.Command {
	var source networkFlags
	var out output
	var what traceFlags
	cmd := &cobra.Command{
		Use:   "trace ADDRESS[:PORT]",
		Short: "Find out why a mapped address can or cannot be reached",
		Long: "Follow a mapped address through translation, route and endpoint, and send to it: pings, and with a port, TCP.\n" +
			"With --from the packets are that pod's. The verdict is healthy, and the exit status 0, only if they were answered.\n" +
			"A silent address takes up to 10 times --timeout, and on WireGuard 6 s more to listen for handshakes.",
		Example: "  causeway trace 10.71.8.225\n  causeway trace 10.71.8.225:443 --from shop/web-0",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := what.request(args[0])
			if err != nil {
				return err
			}
			config, err := source.remap()
			if err != nil {
				return err
			}
			result, err := trace.Run(config, request)
			if err != nil {
				return err
			}
			return out.report(cmd, result, result.Verdict == trace.Healthy, func(w io.Writer) {
				for _, step := range result.Steps {
					fmt.Fprintf(w, "%s\t%s\n", step.Name, step.Detail)
				}
				fmt.Fprintf(w, "\n%s: %s\n", result.Verdict, result.Reason)
			})
		},
	}
	source.register(cmd)
	out.register(cmd)
	what.register(cmd)
	return cmd
}
