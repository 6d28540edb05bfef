package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

func init() { commands = append(commands, doctorCommand) }

// doctorModes lets a file give doctor something else to examine than this node.
var doctorModes []func(*cobra.Command)

func doctorCommand() *cobra.Command {
	var source networkFlags
	var out output
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what the runtime will load, what is wrong, and the fix",
		Long: "Show what the runtime will load, what is wrong with the node, and the fix. It changes nothing,\n" +
			"and works on a node without Causeway. Exit status 1 means an error or a warning.",
		Example: "  causeway doctor\n  causeway doctor --json\n  causeway doctor --config /etc/causeway/gateway.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := doctor.Run(doctor.Options{Discovery: source.Discovery, Config: source.config})
			return out.report(cmd, report, report.Healthy(), func(w io.Writer) { printDiagnosis(w, report) })
		},
	}
	source.register(cmd)
	out.register(cmd)
	for _, add := range doctorModes {
		add(cmd)
	}
	return cmd
}

func printDiagnosis(w io.Writer, report doctor.Report) {
	if r := report.Runtime; r != nil {
		fmt.Fprintf(w, "Runtime:\t%s\n", strings.Join(strings.Fields(fmt.Sprint(r.Distribution, " ", r.Kind, " ", r.Version)), " "))
		fmt.Fprintf(w, "Config:\t%s\n", printable(cmp.Or(strings.Join(r.ConfigFiles, ", "), "none, so the defaults")))
		fmt.Fprintf(w, "Programs:\t%s\n\n", printable(strings.Join(r.BinDirs, ", ")))
	}
	for _, d := range report.Directories {
		printDirectory(w, report.Runtime.Kind, d)
	}
	for _, f := range report.Findings {
		printFinding(w, f.Severity, f.ID, f.File, f.Message, f.Fix)
	}
	if report.Healthy() {
		fmt.Fprintln(w, "No fault found. Doctor sends no packet: to learn whether an address answers, use causeway trace.")
	}
}

// printFinding takes as the subject a file, a peer or nothing.
func printFinding(w io.Writer, severity doctor.Severity, id, subject, message, fix string) {
	fmt.Fprintf(w, "%s [%s]%s\n", strings.ToUpper(string(severity)), printable(id), strings.TrimRight(" "+printable(subject), " "))
	fmt.Fprintf(w, "  %s\n  Fix: %s\n\n", printable(message), printable(fix))
}

func printDirectory(w io.Writer, kind conflist.RuntimeKind, d doctor.Directory) {
	title := d.Path
	if d.Handler != "" {
		title += ", for runtime handler " + d.Handler
	}
	if kind == conflist.Containerd {
		title += fmt.Sprintf(" (max_conf_num = %d)", d.MaxConfNum)
	}
	fmt.Fprintln(w, printable(title))
	if len(d.Files) == 0 {
		fmt.Fprint(w, "  no files\n\n")
		return
	}
	fmt.Fprintln(w, "  FILE\tFATE\tINTERFACE\tNETWORK\tPLUGINS")
	for _, f := range d.Files {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\n", printable(f.Name), f.Fate, cmp.Or(f.Interface, "-"),
			printable(cmp.Or(f.Network, "-")), printable(cmp.Or(strings.Join(f.Plugins, ", "), "-")))
	}
	fmt.Fprintln(w)
}
