// Package drift lets one piece of code both compare the kernel with a plan and
// make it match, so that a check can never differ from what a repair would do.
package drift

import "fmt"

// Mender collects differences, and removes them unless DryRun is set.
type Mender struct {
	DryRun bool
	Found  []string
}

// Mend notes a difference, described as the fault that it is, and calls fix.
func (m *Mender) Mend(fix func() error, format string, args ...any) error {
	fault := fmt.Sprintf(format, args...)
	m.Found = append(m.Found, fault)
	if m.DryRun {
		return nil
	}
	if err := fix(); err != nil {
		return fmt.Errorf("%s, and mending it failed: %w", fault, err)
	}
	return nil
}

// MendAll notes differences that one call to fix removes together. It takes
// err so that it can follow the call that found them.
func (m *Mender) MendAll(fix func() error, faults []string, err error) error {
	m.Found = append(m.Found, faults...)
	if err != nil || m.DryRun || len(faults) == 0 {
		return err
	}
	return fix()
}
