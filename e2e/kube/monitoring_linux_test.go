//go:build kube

package kube_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// rendered decodes the one object that the chart adds for a key of monitoring.
func rendered(t *testing.T, key string, object any) {
	helm := filepath.Join(os.Getenv("CAUSEWAY_KUBERNETES"), "helm")
	lab.Need(t, helm)
	out, err := exec.Command(helm, "template", chartDir, "--namespace="+namespace, "--show-only=templates/monitoring.yaml", "--set=monitoring."+key+".enabled=true").CombinedOutput()
	if err == nil {
		err = yaml.Unmarshal(out, object)
	}
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

// promtool runs in a directory that holds the files.
func promtool(t *testing.T, files map[string][]byte, args ...string) {
	program := filepath.Join(os.Getenv("CAUSEWAY_PROMETHEUS"), "usr/bin/promtool")
	lab.Need(t, program)
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v:\n%s", err, out)
	}
}

func TestAlertsFireOnFaultsAndOnNothingElse(t *testing.T) {
	var rule struct{ Spec json.RawMessage }
	rendered(t, "alerts", &rule)
	cases, err := os.ReadFile("testdata/alerts_test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, map[string][]byte{"alerts.yaml": rule.Spec, "cases.yaml": cases}, "test", "rules", "cases.yaml")
}

func TestDashboardsQueriesParse(t *testing.T) {
	var configMap struct{ Data map[string]string }
	rendered(t, "dashboard", &configMap)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(configMap.Data["causeway.json"]), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	rules := []byte("groups:\n- name: dashboard\n  rules:\n")
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules = fmt.Appendf(rules, "  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	promtool(t, map[string][]byte{"rules.yaml": rules}, "check", "rules", "rules.yaml")
}
