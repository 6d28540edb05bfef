package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
)

// explainPermission adds the fix to an error that comes from a lack of privileges.
// Commands do not ask for root up front, because many work without it on files
// that the caller owns.
func explainPermission(err error, command string) error {
	switch {
	case !errors.Is(err, fs.ErrPermission), os.Geteuid() == 0:
		return err
	case runtime.GOOS == "windows":
		return fmt.Errorf("%w\n%s needs an administrator for this: run it again in an elevated shell", err, command)
	}
	return fmt.Errorf("%w\n%s needs root for this: run it again with sudo", err, command)
}
