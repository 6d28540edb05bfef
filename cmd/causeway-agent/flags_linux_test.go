package main

import (
	"fmt"
	"strings"
	"testing"
)

func parse(args string, more ...string) (*flags, error) {
	env := map[string]string{"NODE_NAME": "a.example", "POD_NAMESPACE": "ns", "CAUSEWAY_CLUSTER_CIDR": "10.244.0.0/16,fd00::/56", "CAUSEWAY_SERVICE_CIDR": "10.96.0.0/16"}
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return parseFlags(strings.Fields(args), func(name string) (string, bool) { value, ok := env[name]; return value, ok })
}

func TestFlagBeatsVariable(t *testing.T) {
	f, err := parse("--service-cidr 10.97.0.0/16", "CAUSEWAY_MASQUERADE=false")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintln(f.NodeName, f.ClusterCIDRs, f.ServiceCIDRs, f.Masquerade); got != "a.example [10.244.0.0/16 fd00::/56] [10.97.0.0/16] false\n" {
		t.Errorf("got %s", got)
	}
}

func TestWrongFlagIsNamed(t *testing.T) {
	for _, c := range []struct{ args, env, want string }{
		{"", "NODE_NAME=", "--node-name: missing"},
		{"--auto-range 100.64.0.1/10", "", "--auto-range: "},
		{"", "CAUSEWAY_AUTO_RANGE=100.64.0.0/10,100.70.0.0/16", "100.70.0.0/16 overlaps 100.64.0.0/10"},
		{"--auto-range 0.0.0.0/0", "", "cannot be routed"},
		{"", "CAUSEWAY_MTU=large", `CAUSEWAY_MTU: "large"`},
		{"--service-cidr 10.244.9.0/24", "", "overlaps --cluster-cidr 10.244.0.0/16"},
		{"--cluster-cidr 10.244.0.0", "", "--cluster-cidr: "},
		{"--overlay sometimes", "", "use auto, always or never"},
		{"--state-dir state", "", "give an absolute path"},
		{"uninstall", "", "is not a flag"},
	} {
		if _, err := parse(c.args, c.env); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.env, c.args, err, c.want)
		}
	}
}
