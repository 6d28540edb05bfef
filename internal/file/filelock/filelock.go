// Package filelock locks files between processes, waiting a bounded time. The
// operating system drops a lock when its holder dies. The locks are those that
// host-local takes: flock on Linux, LockFileEx on the first byte on Windows.
package filelock

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// Exclusive locks path, creating it and a private directory if need be, until the
// result is closed. If it is still held after wait, the error has the CNI code "try again".
func Exclusive(path string, wait time.Duration) (io.Closer, error) {
	return acquire(path, true, wait)
}

// Shared is like Exclusive, but admits other shared holders.
func Shared(path string, wait time.Duration) (io.Closer, error) {
	return acquire(path, false, wait)
}

func acquire(path string, exclusive bool, wait time.Duration) (io.Closer, error) {
	f, err := regularfile.Open(path, os.O_RDONLY|os.O_CREATE, 0o640)
	if errors.Is(err, os.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			f, err = regularfile.Open(path, os.O_RDONLY|os.O_CREATE, 0o640)
		}
	}
	if err != nil {
		return nil, cnierr.IO("open lock: %w", err)
	}
	if lock(f, exclusive, false) == nil {
		return f, nil
	}
	// Waiting in the kernel hands the lock over at once, which polling would not.
	done := make(chan struct{})
	go func() {
		err = lock(f, exclusive, true)
		close(done)
	}()
	select {
	case <-done:
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		return f, nil
	case <-time.After(wait):
		go func() {
			<-done
			f.Close()
		}()
		return nil, cnierr.TryAgain("%s is still locked after %s: find the process that has it open, and end it if it is stuck", path, wait)
	}
}
