package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/internal/diagnose/severity"
)

func init() { commands = append(commands, doctorCommand) }

var doctorOnNode nodeMode

func doctorCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what is wrong with a node or a cluster, and the fix",
		Long: "Show what is wrong, and the fix. It changes nothing. Exit status 1 means an error or a warning.\n" +
			"On a node it also shows what the runtime will load, and works without Causeway.",
		Example: "  causeway doctor\n  causeway doctor --json",
		Args:    cobra.NoArgs,
	}
	out.register(cmd)
	doctorOnNode.addTo(cmd, &out)
	doctorCluster(cmd, &out)
	return cmd
}

// printFinding takes as the subject a file, a peer or nothing.
func printFinding(w io.Writer, level severity.Level, id, subject, message, fix string) {
	fmt.Fprintf(w, "%s [%s]%s\n", strings.ToUpper(string(level)), printable(id), strings.TrimRight(" "+printable(subject), " "))
	fmt.Fprintf(w, "  %s\n  Fix: %s\n\n", printable(message), printable(fix))
}
