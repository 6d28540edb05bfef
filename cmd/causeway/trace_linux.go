package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/internal/diagnose/trace"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

func init() { commands = append(commands, traceCommand) }

func traceCommand() *cobra.Command {
	var source networkFlags
	var out output
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "trace ADDRESS",
		Short: "Find out why a mapped address can or cannot be reached",
		Long: "Follow a mapped address through translation, route and endpoint, and ping it from this node.\n" +
			"The verdict is healthy, and the exit status 0, only if a full-sized ping came back through the translation.\n" +
			"A silent address takes up to 10 times --timeout, and on WireGuard 6 s more to listen for handshakes.",
		Example: "  causeway trace 10.71.8.225",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			addr, err := prefix.ParseAddr(args[0])
			if err != nil {
				return usageError{err}
			}
			if wait <= 0 {
				return usagef("--timeout %s is not positive: give one such as 2s", wait)
			}
			config, err := source.remap()
			if err != nil {
				return err
			}
			result, err := trace.Run(config, trace.Request{To: addr, Wait: wait})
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
	cmd.Flags().DurationVar(&wait, "timeout", time.Second, "how long to wait for the answer to each packet")
	return cmd
}
