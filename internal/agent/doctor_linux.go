package agent

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// doctorLoop runs the checks of causeway doctor on the node.
type doctorLoop struct{ findings atomic.Pointer[[]api.Finding] }

// latest repeats the findings of the last report until it has its own, so that a
// restart does not make a node look healthy. Their codes are in lower case.
func (c *doctorLoop) latest(last *api.NodeReport) []api.Finding {
	if findings := c.findings.Load(); findings != nil {
		return *findings
	}
	if last == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(last.Status.Findings), func(f api.Finding) bool { return f.Code != strings.ToLower(f.Code) })
}

// run reports only what two runs in a row find, since a run may catch the agent
// in the middle of a change.
func (c *doctorLoop) run(ctx context.Context, a *agent) {
	var last map[api.Finding]bool
	for wait := 2 * time.Second; pause(ctx, wait); {
		found, lasting := map[api.Finding]bool{}, []api.Finding{}
		for _, f := range doctor.Run(doctor.Options{Discovery: a.Discovery}).Findings {
			finding := api.Finding{Code: f.ID, Message: strings.TrimPrefix(f.File+": ", ": ") + f.Message + strings.TrimSuffix(": "+f.Fix, ": ")}
			if f.Severity != doctor.Error {
				continue
			}
			if found[finding] = true; last[finding] {
				lasting = append(lasting, finding)
			}
		}
		if last != nil || len(found) == 0 {
			c.findings.Store(&lasting)
		}
		if last, wait = found, 60*a.resyncPeriod(); len(found) > 0 {
			wait = 5 * a.resyncPeriod()
		}
	}
}
