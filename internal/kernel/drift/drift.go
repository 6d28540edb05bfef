// Package drift lets one piece of code both compare the kernel with a plan and
// make it match, so that a check can never differ from what a repair would do.
package drift

import "fmt"

// Reconciler collects differences, and removes them unless DryRun is set.
type Reconciler struct {
	DryRun bool
	Found  []string
}

// Repair calls fix, unless DryRun is set, and adds the formatted description of the
// fault to Found. If fix fails, the description goes into the error instead.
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

// RepairAll adds faults to Found and, unless DryRun is set, removes them with one call
// to fix. Unlike with Repair, they stay in Found if fix fails. err is the error of the
// read that found them: if it is not nil, it is returned and fix is not called.
func (rec *Reconciler) RepairAll(fix func() error, faults []string, err error) error {
	rec.Found = append(rec.Found, faults...)
	if err != nil || rec.DryRun || len(faults) == 0 {
		return err
	}
	return fix()
}
