// Package severity ranks the findings of a node's doctor and of a cluster's.
package severity

import (
	"cmp"
	"slices"
)

// Level says how much a finding matters.
type Level string

const (
	// Error means that pods fail, or get the wrong network.
	Error Level = "error"
	// Warning means that pods may fail, or that doctor could not check.
	Warning Level = "warning"
	// Note is worth knowing where all is well.
	Note Level = "note"
)

// Compare orders levels, the most severe first.
func (l Level) Compare(other Level) int {
	order := []Level{Error, Warning, Note}
	return cmp.Compare(slices.Index(order, l), slices.Index(order, other))
}
