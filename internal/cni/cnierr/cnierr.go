// Package cnierr gives errors the codes of the CNI specification.
package cnierr

import (
	"errors"
	"fmt"

	"github.com/containernetworking/cni/pkg/types"
)

// errNotAvailable is the code with which STATUS says that ADD would fail.
const errNotAvailable uint = 50

// coded is an error with a CNI code. The code survives wrapping with %w.
type coded struct {
	code uint
	error
}

func (e coded) Unwrap() error { return e.error }

// As lets errors.As find a *types.Error, which is how skel and callers outside
// this module read the code.
func (e coded) As(target any) bool {
	reported, ok := target.(**types.Error)
	if ok {
		*reported = types.NewError(e.code, e.Error(), "")
	}
	return ok
}

// Config reports an invalid network configuration (code 7). The message
// should name the key, its value and the fix.
func Config(format string, args ...any) error {
	return coded{types.ErrInvalidNetworkConfig, fmt.Errorf(format, args...)}
}

// Env reports an invalid CNI_* variable (code 4).
func Env(format string, args ...any) error {
	return coded{types.ErrInvalidEnvironmentVariables, fmt.Errorf(format, args...)}
}

// NetNS reports a CNI_NETNS that is not a pod's network namespace (code 8).
func NetNS(format string, args ...any) error {
	return coded{types.ErrInvalidNetNS, fmt.Errorf(format, args...)}
}

// IO reports a failure to read or write stored state (code 5).
func IO(format string, args ...any) error {
	return coded{types.ErrIOFailure, fmt.Errorf(format, args...)}
}

// TryAgain reports a condition that should clear by itself (code 11).
func TryAgain(format string, args ...any) error {
	return coded{types.ErrTryAgainLater, fmt.Errorf(format, args...)}
}

// NotAvailable is the answer to STATUS when ADD cannot work (code 50).
func NotAvailable(format string, args ...any) error {
	return coded{errNotAvailable, fmt.Errorf(format, args...)}
}

// Code returns the outermost code in err's chain, which may come from a delegated
// plugin. It returns 999 if there is none.
func Code(err error) uint {
	if reported, ok := errors.AsType[*types.Error](err); ok {
		return reported.Code
	}
	return types.ErrInternal
}

// IsConfig reports whether err has the code for an invalid configuration.
func IsConfig(err error) bool { return Code(err) == types.ErrInvalidNetworkConfig }
