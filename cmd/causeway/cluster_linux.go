package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
)

// registerSource adds the flags that name a cluster.
func registerSource(cmd *cobra.Command, s *cluster.Source) {
	cmd.Flags().StringVar(&s.Kubeconfig, "kubeconfig", "", "the kubeconfig file (default: as kubectl)")
	cmd.Flags().StringVar(&s.Context, "context", "", "the kubeconfig's context (default: its current one)")
	cmd.Flags().StringVarP(&s.Namespace, "namespace", "n", "", "the agents' namespace (default: that of their pods, else causeway-system)")
}

// addClusterMode gives a node's command the flag --cluster, with which it calls
// run instead. The flags that register adds belong to that mode, and the
// command's others, but for --json, do not.
func addClusterMode(cmd *cobra.Command, usage string, register func(), run func(output) error) {
	var nodeFlags []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { nodeFlags = append(nodeFlags, f.Name) })
	cluster := cmd.Flags().Bool("cluster", false, usage)
	register()
	onNode := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		cmd.Flags().Visit(func(f *pflag.Flag) {
			switch ofNode := slices.Contains(nodeFlags, f.Name); {
			case f.Name == "json" || f.Name == "cluster":
			case *cluster && ofNode:
				err = usagef("--%s is about this node, and does not go with --cluster", f.Name)
			case !*cluster && !ofNode:
				err = usagef("--%s needs --cluster", f.Name)
			}
		})
		switch {
		case err != nil:
			return err
		case !*cluster:
			return onNode(cmd, args)
		}
		asJSON, _ := cmd.Flags().GetBool("json") // every command that reports has it
		return run(output{json: asJSON})
	}
}
