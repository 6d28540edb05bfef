package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/internal/diagnose/trace"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

func init() { commands = append(commands, translateCommand) }

func translateCommand() *cobra.Command {
	var source peerFlags
	var out output
	cmd := &cobra.Command{
		Use:     "translate ADDRESS",
		Short:   "Turn a mapped address into the peer's own, and back",
		Example: "  causeway translate 10.127.72.225\n  causeway translate 10.71.8.225 --config cluster-a.conflist",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			addr, err := prefix.ParseAddr(args[0])
			if err != nil {
				return usageError{err}
			}
			peers, err := source.peers()
			if err != nil {
				return err
			}
			readings := trace.Translations(peers, addr)
			if len(readings) == 0 {
				return errors.New(trace.Unmapped(peers, addr))
			}
			return out.print(cmd, readings, func(w io.Writer) {
				fmt.Fprintln(w, "PEER\tMAPPED\tREMOTE")
				for _, t := range readings {
					fmt.Fprintf(w, "%s\t%s\t%s\n", t.Peer, t.Mapped, t.Remote)
				}
			})
		},
	}
	source.register(cmd)
	out.register(cmd)
	return cmd
}
