// Package doctor says what a node's runtime will load, what is wrong with the
// node, and how to fix it. It changes nothing, and needs no Causeway on the node.
//
// A file adds a check with
//
//	func init() { checks = append(checks, f) }
//
// or, for one that looks at each network that pods get, to networkChecks.
package doctor

import (
	"errors"
	"slices"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// Report is all that doctor found.
type Report struct {
	// Runtime is nil if its config cannot be read, or with Options.Config.
	Runtime     *conflist.Runtime `json:"runtime,omitempty"`
	Directories []Directory       `json:"directories"`
	// Findings is sorted with the most severe first.
	Findings []Finding `json:"findings"`
}

// Healthy reports whether every finding is only a note.
func (r Report) Healthy() bool {
	return !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity != Note })
}

// Add merges findings into the report, leaving out repeats.
func (r *Report) Add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Severity.Compare(b.Severity) })
}

// Options say what to examine. The zero value examines this node.
type Options struct {
	// Discovery's Root does not apply to the paths inside a plugin's config.
	conflist.Discovery
	// Config is a file as `causeway apply` takes it, to examine in place of the runtime.
	Config string
	// WithoutAgent leaves out the agent's verdicts, for the agent itself.
	WithoutAgent bool
}

// node holds the facts that the checks examine.
type node struct {
	runtime *conflist.Runtime // may be nil
	dirs    []Directory
	// networks are the chains that pods get, or would get if no file were broken.
	// Multus is replaced by its default network.
	networks []*conflist.Network
	host     host

	withoutAgent bool
}

var (
	checks        []func(*node) []Finding
	networkChecks []func(*node, *conflist.Network) []Finding
)

// Run examines the node. A check that cannot run is reported as a finding.
func Run(o Options) Report { return run(o, readHost()) }

func run(o Options, h host) Report {
	n := &node{host: h, withoutAgent: o.WithoutAgent}
	report := Report{Directories: []Directory{}, Findings: []Finding{}}
	if o.Config != "" {
		report.Add(n.loadFile(o.Config)...)
	} else {
		report.Add(n.loadRuntime(o.Discovery)...)
	}
	report.Runtime, report.Directories = n.runtime, append(report.Directories, n.dirs...)
	for _, check := range checks {
		report.Add(check(n)...)
	}
	for _, network := range n.networks {
		for _, check := range networkChecks {
			report.Add(check(n, network)...)
		}
	}
	return report
}

func (n *node) loadFile(path string) []Finding {
	network, err := conflist.Load(path)
	if err != nil {
		return unreadable("file-broken", err)
	}
	n.networks = append(n.networks, network)
	return nil
}

func (n *node) loadRuntime(d conflist.Discovery) (findings []Finding) {
	var err error
	n.runtime, err = conflist.Discover(d)
	if errors.Is(err, textfile.ErrNotText) {
		return unreadable("config-encoding", err)
	}
	if err != nil {
		return unreadable("config-broken", err)
	}
	for _, dir := range n.runtime.ConfDirs {
		findings = append(findings, n.loadDirectory(dir)...)
	}
	return findings
}
