package agent

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

// health holds the latest outcome of each of the agent's jobs, by the code of its finding.
type health struct {
	log logr.Logger

	mu       sync.Mutex
	outcomes map[string]error
	busy     map[string]time.Time // since when, for each loop that is in a pass
}

// note logs an outcome only when it differs from the last.
func (h *health) note(code string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch old := h.outcomes[code]; {
	case err != nil && (old == nil || old.Error() != err.Error()):
		h.log.Error(err, "Found a problem", "code", code)
	case err == nil && old != nil:
		h.log.Info("A problem has ended", "code", code)
	}
	h.outcomes[code] = err
}

// stuckAfter is far longer than any wait for a lock or a program.
const stuckAfter = 5 * time.Minute

// begin marks the start of a loop's pass, and returns what marks its end.
func (h *health) begin(loop string) (end func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy[loop] = time.Now()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.busy, loop)
	}
}

// alive fails only for what a restart would repair, so never for the API server.
func (h *health) alive() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for loop, since := range h.busy {
		if time.Since(since) > stuckAfter {
			return fmt.Errorf("the %s loop has been in one pass since %s", loop, since.Format(time.RFC3339))
		}
	}
	return nil
}

func (h *health) findings() []api.Finding {
	h.mu.Lock()
	defer h.mu.Unlock()
	var findings []api.Finding
	for _, code := range slices.Sorted(maps.Keys(h.outcomes)) {
		if err := h.outcomes[code]; err != nil {
			findings = append(findings, api.Finding{Code: code, Message: err.Error()})
		}
	}
	return findings
}

// ready fails until the node has been made to match the cluster. A peer that is
// down does not count: it is no reason to halt a rollout.
func (a *agent) ready() error {
	jobs := []string{api.FindingNode, api.FindingRoutes, api.FindingInstall, api.FindingPeers}
	if a.Chain {
		jobs = jobs[2:]
	}
	if a.Egress && a.synced.Load() && a.egressReport.Load() == nil {
		return errors.New("egress: not yet applied")
	}
	a.health.mu.Lock()
	defer a.health.mu.Unlock()
	for _, code := range jobs {
		switch err, done := a.health.outcomes[code]; {
		case err != nil:
			return err
		case !done && !a.synced.Load():
			return errors.New("the agent has not yet read the cluster from the API server")
		case !done:
			return fmt.Errorf("%s: not yet applied", code)
		}
	}
	return nil
}

// serveHealth answers the kubelet's probes until it is closed. A failure
// says why.
func serveHealth(address string, alive, ready func() error) (*http.Server, error) {
	mux := http.NewServeMux()
	for path, check := range map[string]func() error{"/healthz": alive, "/readyz": ready} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		})
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-address: %w", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return server, nil
}
