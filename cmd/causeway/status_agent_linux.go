package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
)

func init() { statusSections = append(statusSections, agentSection) }

// agentSection shows what the node's agent has found by its probes.
func agentSection(network *conflist.Network) (*section, error) {
	record, err := health.Read(network.Name)
	if record == nil {
		return nil, err
	}
	well := len(record.Findings) == 0
	for _, v := range record.Peers {
		well = well && (v.State == health.Healthy || v.LacksProbeAddress())
	}
	return &section{key: "agent", value: record, well: well, text: func(w io.Writer) { printRecord(w, record) }}, nil
}

func printRecord(w io.Writer, record *health.Record) {
	for _, f := range record.Findings {
		fmt.Fprintf(w, "The agent has a finding (%s): %s\n", f.Code, printable(f.Message))
	}
	if record.Stopped != nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(record.Peers)) {
		v := record.Peers[name]
		if v.LacksProbeAddress() {
			printUnprobed(w, name)
			continue
		}
		fmt.Fprintf(w, "By the agent's probes, %s\n", printable(v.About(name)))
		if v.Fix != "" {
			fmt.Fprintf(w, "  Fix: %s\n", printable(v.Fix))
		}
	}
}
