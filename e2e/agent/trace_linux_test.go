//go:build kube

package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/internal/diagnose/trace"
)

// traces checks a trace from the agent's probe pod, and that its agent step has the same cause.
func (n *node) traces(target string, verdict trace.Verdict, cause string) error {
	out, _ := n.Try("causeway", "trace", target, "--json", "--timeout", "300ms", "--config", n.Glob("/etc/cni/net.d/*.conflist")[0])
	var r trace.Result
	err := json.Unmarshal([]byte(out), &r)
	agrees := cause == "" || strings.Contains(out, "("+cause+")")
	if err != nil || r.Verdict != verdict || r.Cause != cause || !agrees || !strings.Contains(out, "the agent's probe pod") {
		return fmt.Errorf("trace %s on %s: want %s %s, got %s", target, n.Name, verdict, cause, out)
	}
	return nil
}

func (w *world) testTrace(t *testing.T) {
	for _, n := range w.east.nodes {
		await(t, func() error {
			return errors.Join(n.traces("10.71.2.2", trace.Healthy, ""), n.traces("[fd00:71:0:2::2]:80", trace.Healthy, ""))
		})
	}

	rule := []string{"FORWARD", "-d", "10.71.0.0/16", "-j", "DROP"}
	w.worker.Run("iptables", append([]string{"-I"}, rule...)...)
	defer w.worker.Run("iptables", append([]string{"-D"}, rule...)...)
	await(t, func() error { return w.worker.traces("10.71.2.2:80", trace.NodeFault, "FirewallDrops") })
}
