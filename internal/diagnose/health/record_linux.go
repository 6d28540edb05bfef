package health

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/causeway-cni/causeway/internal/file/rundir"
)

// Record is what the agent leaves for the commands on its node.
type Record struct {
	Node    string `json:"node"`
	Network string `json:"network"`
	// ValidUntil is when the agent will have written the record again, if it runs.
	ValidUntil time.Time          `json:"validUntil"`
	Peers      map[string]Verdict `json:"peers"`
	// Findings are the agent's own about the node, as in its NodeReport.
	Findings []Finding `json:"findings,omitempty"`
	// ProbeNamespace is the path of the network namespace from which the agent probes
	// as a pod would. It is empty if there is none, and is gone once the agent has stopped.
	ProbeNamespace string `json:"probeNamespace,omitempty"`
}

// Finding is something wrong with the node that is about no one peer.
type Finding struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func recordPath() (string, error) { return rundir.Path("agent", "health.json") }

// Write replaces the node's record.
func (r Record) Write() error {
	path, err := recordPath()
	if err != nil {
		return err
	}
	data, _ := json.Marshal(r) // plain data
	return rundir.Write(path, data)
}

// Read returns the record of a CNI network, or nil if no agent has kept that network
// since the node started. In a record that has expired, every verdict is Unknown.
func Read(network string) (*Record, error) {
	path, err := recordPath()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var r Record
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("read the agent's verdicts: %w", err)
	}
	if r.Network != network {
		return nil, nil
	}
	if time.Now().After(r.ValidUntil) {
		r.expire()
	}
	return &r, nil
}

func (r *Record) expire() {
	verdict := Unknown.Because(ReasonNoAgent, "no agent has run on the node %s since %s, so nothing probes, repairs or fails over there",
		r.Node, r.ValidUntil.Format(time.RFC3339)).
		WithFix("kubectl describe pods --all-namespaces --selector app.kubernetes.io/name=causeway-agent --field-selector spec.nodeName=%s", r.Node)
	for name := range r.Peers {
		r.Peers[name] = verdict
	}
	r.Findings, r.ProbeNamespace = []Finding{{ReasonNoAgent, verdict.String()}}, ""
}
