// Package drift lets one piece of code both compare the kernel with a plan and
// make it match, so that a check can never differ from what a repair would do.
package drift

import "fmt"

// Reconciler collects differences, and removes them unless DryRun is set.
type Reconciler struct {
	DryRun bool
	Found  []string
}

// Repair calls fix and notes a difference, described as the fault that it is. A
// difference that fix fails to remove is in the error, and not in Found.
func (rec *Reconciler) Repair(fix func() error, format string, args ...any) error {
	fault := fmt.Sprintf(format, args...)
	if !rec.DryRun {
		if err := fix(); err != nil {
			return fmt.Errorf("%s, and repairing it failed: %w", fault, err)
		}
	}
	rec.Found = append(rec.Found, fault)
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
