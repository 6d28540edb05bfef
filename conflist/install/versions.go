package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// baseVersion is the highest that containerd 1.6 and 1.7 decode. They read
// cniVersion alone.
const baseVersion = "1.0.0"

// chainVersions are those in which a plugin gets the result of the one before, oldest first.
var chainVersions = []string{"0.3.0", "0.3.1", "0.4.0", baseVersion, "1.1.0"}

// commonVersions returns the versions that the binaries of all the types
// support. A binary that is not required may be missing, since its own
// installer may be yet to run.
func (p *plan) commonVersions(types, required []string, bins programs) ([]string, error) {
	common := slices.Clone(chainVersions)
	for _, t := range types {
		versions, err := bins.versions(t)
		switch _, present := bins.find(t); {
		case !present && slices.Contains(required, t):
			return nil, fmt.Errorf("%w, and none to copy: give --from the directory that holds Causeway's plugins", err)
		case err != nil && slices.Contains(required, t):
			return nil, err
		case err != nil:
			p.warnf("pods will fail for now: %v", err)
			continue
		}
		before := strings.Join(common, ", ")
		common = slices.DeleteFunc(common, func(v string) bool { return !slices.Contains(versions, v) })
		if len(common) == 0 || common[0] > baseVersion {
			return nil, fmt.Errorf("the plugin %s supports CNI %s, and the chain needs one of %s that is at most %s: update that plugin",
				t, strings.Join(versions, ", "), before, baseVersion)
		}
	}
	return common, nil
}

// setVersions keeps the versions that a primary chose, as far as the chain
// supports them: it may delegate to plugins that its config does not name.
func (l *list) setVersions(common []string) {
	base := len(common) - 1
	for common[base] > baseVersion {
		base--
	}
	if l.keys["cniVersion"] == nil {
		l.keys["cniVersion"], l.keys["cniVersions"] = encode(common[base]), encode(common[base:])
		return
	}
	var chosen string
	var offered []string
	_ = json.Unmarshal(l.keys["cniVersion"], &chosen) // parseList has checked both
	_ = json.Unmarshal(l.keys["cniVersions"], &offered)
	if !slices.Contains(common, chosen) {
		for base > 0 && common[base] > max(chosen, "0.3.1") {
			base--
		}
		l.keys["cniVersion"] = encode(common[base])
	}
	delete(l.keys, "cniVersions")
	offered = slices.DeleteFunc(offered, func(v string) bool { return !slices.Contains(common, v) })
	if len(offered) > 0 {
		l.keys["cniVersions"] = encode(offered)
	}
}
