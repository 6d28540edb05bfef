package health

import (
	"fmt"
	"strings"

	"github.com/causeway-cni/causeway/internal/diagnose/severity"
)

// Finding returns the ID and the severity under which doctor shows v. A healthy verdict
// that rests on every probe is no finding.
func (v Verdict) Finding() (id string, level severity.Level, found bool) {
	switch v.State {
	case Broken:
		return "peer-not-ready", severity.Error, true
	case Degraded:
		return "peer-degraded", severity.Warning, true
	case Unknown:
		return "peer-unproven", severity.Warning, true
	}
	return "peer-partly-probed", severity.Note, v.Untested != ""
}

// About returns v, without its fix, as a sentence about a peer.
func (v Verdict) About(peer string) string {
	state := string(v.State)
	if v.Reason != "" {
		state += " (" + v.Reason + ")"
	}
	v.Fix = ""
	return strings.TrimSuffix(fmt.Sprintf("peer %s is %s: %s", peer, state, strings.TrimPrefix(v.String(), "; ")), ": ")
}
