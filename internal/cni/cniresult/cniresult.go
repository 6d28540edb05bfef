// Package cniresult reads and prints CNI results. It handles CNI 1.x in one JSON
// pass. The CNI library takes three, which would slow down every pod's start.
package cniresult

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"

	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/types/create"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

func isCurrent(version string) bool { return version == "1.0.0" || version == "1.1.0" }

// Parse decodes a result. It assumes the given version if the result names none.
// The lists of the returned result hold no nil pointers.
func Parse(version string, data []byte) (*types100.Result, error) {
	if err := checkLists(data); err != nil {
		return nil, err
	}
	var result *types100.Result
	if err := json.Unmarshal(data, &result); err != nil {
		return nil, err
	}
	if result == nil {
		return nil, errors.New("it is null, not a JSON object")
	}
	result.CNIVersion = cmp.Or(result.CNIVersion, version)
	if isCurrent(result.CNIVersion) {
		return result, nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	fields["cniVersion"], _ = json.Marshal(result.CNIVersion)
	data, _ = json.Marshal(fields)
	older, err := create.CreateFromBytes(data)
	if err != nil {
		return nil, err
	}
	return types100.NewResultFromResult(older)
}

// Chained holds the keys of a chained plugin's config that carry the previous result.
type Chained struct {
	CNIVersion string           `json:"cniVersion"`
	PrevResult *json.RawMessage `json:"prevResult"`
}

// Previous returns the result of the earlier plugins in the chain. The error for a
// missing one names plugin, the caller.
func (c Chained) Previous(plugin string) (*types100.Result, error) {
	if c.PrevResult == nil {
		return nil, cnierr.Config("prevResult: missing: put %s in a conflist, after an interface plugin such as causeway-veth", plugin)
	}
	result, err := Parse(c.CNIVersion, *c.PrevResult)
	if err != nil {
		return nil, cnierr.Config("prevResult: %w", err)
	}
	return result, nil
}

// Print writes result to standard output, in the given version.
func Print(result *types100.Result, version string) error {
	if !isCurrent(version) {
		return types.PrintResult(result, version)
	}
	type plain types100.Result // without the library's MarshalJSON
	out := struct {
		plain
		DNS *types.DNS `json:"dns,omitempty"`
	}{plain: plain(*result)}
	out.CNIVersion = version
	if !result.DNS.IsEmpty() {
		out.DNS = &result.DNS
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}
