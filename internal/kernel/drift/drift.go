// Package drift lets one piece of code both compare the kernel with a plan and
// make it match, so that a check can never differ from what a repair would do.
package drift

import "fmt"

// Reconciler collects differences, and removes them unless DryRun is set.
type Reconciler struct {
	DryRun bool
	Found  []string
}

// Repair notes a difference, described as the fault that it is, and calls fix.
func (rec *Reconciler) Repair(fix func() error, format string, args ...any) error {
	fault := fmt.Sprintf(format, args...)
	rec.Found = append(rec.Found, fault)
	if rec.DryRun {
		return nil
	}
	if err := fix(); err != nil {
		return fmt.Errorf("%s, and repairing it failed: %w", fault, err)
	}
	return nil
}

// RepairAll notes differences that one call to fix removes together. It takes
// err so that it can follow the call that found them.
func (rec *Reconciler) RepairAll(fix func() error, faults []string, err error) error {
	rec.Found = append(rec.Found, faults...)
	if err != nil || rec.DryRun || len(faults) == 0 {
		return err
	}
	return fix()
}
