package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func asPlugin(t *testing.T) {
	asKubectlPlugin = true
	t.Cleanup(func() { asKubectlPlugin = false })
}

func TestTheProgramsNameSaysWhoRunsIt(t *testing.T) {
	for name, want := range map[string][]string{
		"/usr/bin/causeway":             nil,
		"/usr/bin/kubectl-causeway":     {"status"},
		"bin/kubectl-causeway.EXE":      {"status"},
		"kubectl_complete-causeway":     {"__complete", "status"},
		"kubectl_complete-causeway.exe": {"__complete", "status"},
	} {
		plugin, args := invocation([]string{name, "status"})
		if plugin != (want != nil) || plugin && !slices.Equal(args, want) {
			t.Errorf("%s: plugin is %t, with %q", name, plugin, args)
		}
	}
}

func TestThePluginsHelpSaysKubectl(t *testing.T) {
	asPlugin(t)
	walk(commandTree(), func(cmd *cobra.Command) {
		line := strings.TrimPrefix(cmd.CommandPath(), "causeway") + " --help"
		if slices.Contains([]string{"install", "uninstall", "apply", "leases"}, strings.Fields(line)[0]) {
			expect(t, line, 2, "works only on a node")
		} else {
			expect(t, line, 0, "Usage: kubectl "+cmd.CommandPath(), "Examples: kubectl "+cmd.CommandPath())
		}
	})
}

func TestThePluginUsesTheCurrentContextUnlessAFlagNamesAFile(t *testing.T) {
	asPlugin(t)
	t.Setenv("KUBECONFIG", serveAPI(t, nil))
	for _, line := range []string{"doctor", "ports", "status", "trace 10.71.0.1", "translate 10.71.0.1"} {
		expect(t, line, 1, "cluster lab")
	}
	expect(t, "translate 10.71.2.35 --config "+examples+"lab-s.conflist", 0, "10.127.66.35")
	expect(t, "doctor --context lab --peer-context other", 1, "cluster lab")
	expect(t, "__complete doctor --peer-context l", 0, "lab")
}
