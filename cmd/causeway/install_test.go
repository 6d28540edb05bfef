//go:build linux || windows

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestInstallFlagsGetTheirDefaultsAndAreChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"peers.json":  `{"version": 1, "peers": []}`,
		"broken.json": `{"version": 1, "peers": [{"name": "x"}]}`,
		"subnet.env":  "FLANNEL_NETWORK=10.244.0.0/16\nFLANNEL_SUBNET=10.244.1.1/24\nFLANNEL_MTU=1450\nFLANNEL_IPMASQ=true\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"--subnet 10.1.2.0/24,fd00::/64":                        "local [], exempt [], []",
		"--subnet 10.1.2.0/24 --peers-file peers.json":          "local [10.1.2.0/24], exempt [], []",
		"--subnet 10.1.2.0/24 --local-cidr 10.1.0.0/16":         "local [10.1.0.0/16], exempt [10.1.0.0/16], []",
		"--subnet 10.2.2.0/24 --local-cidr 10.1.0.0/16":         "exempt [10.1.0.0/16 10.2.2.0/24], [--subnet 10.2.2.0/24 is in no --local-cidr",
		"--subnet-file subnet.env --peers-file peers.json":      "local [10.244.0.0/16], exempt [], []",
		"--subnet-file later.env":                               "[no pod starts until flanneld",
		"--subnet 10.1.2.0/24 --peers-file missing.json":        "causeway peer add",
		"--subnet 10.1.2.0/24 --peers-file broken.json":         `broken.json: peer "x"`,
		"--subnet 10.1.2.0/24 --subnet-file subnet.env":         "exactly one",
		"--subnet 10.1.2.0":                                     `"10.1.2.0"`,
		"--subnet 10.1.2.0/24 --local-cidr 10.1.0.0/16,nothing": `"nothing"`,
	} {
		var f installFlags
		var warnings []string
		cmd := &cobra.Command{}
		f.register(cmd)
		err := cmd.ParseFlags(strings.Fields(args))
		if err == nil {
			warnings, err = f.complete()
		}
		have := fmt.Sprintf("local %v, exempt %v, %v", f.LocalCIDRs, f.NonMasqueradeCIDRs, warnings)
		if err != nil {
			have = err.Error()
		}
		if !strings.Contains(have, want) || err == nil && f.PeersFile != "" && !filepath.IsAbs(f.PeersFile) {
			t.Errorf("%s: %s, peers in %q; want %s", args, have, f.PeersFile, want)
		}
	}
}
