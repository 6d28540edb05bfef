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
	"sync"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// retryWait is the wait for a lock that is known to be stuck.
const retryWait = 100 * time.Millisecond

// stuck has the paths of the locks on which this process has timed out, and that
// have not been free since.
var stuck sync.Map

// Exclusive locks path until the result is closed. It creates the file and a
// private directory if they are missing. If the lock is still held after wait,
// the error has the CNI code "try again".
//
// After such a timeout, further calls fail promptly until the holder lets go. An
// ADD and its rollback therefore share one wait, the one that the error states.
func Exclusive(path string, wait time.Duration) (io.Closer, error) {
	return acquire(path, true, wait)
}

// Shared is like Exclusive, but admits other shared holders.
func Shared(path string, wait time.Duration) (io.Closer, error) {
	return acquire(path, false, wait)
}

func acquire(path string, exclusive bool, wait time.Duration) (io.Closer, error) {
	f, err := open(path)
	if err != nil {
		return nil, cnierr.IO("open lock: %w", err)
	}
	if _, isStuck := stuck.Load(path); isStuck {
		if !poll(f, exclusive, min(wait, retryWait)) {
			f.Close()
			return nil, stillLocked(path, wait)
		}
		stuck.Delete(path)
		return f, nil
	}
	if lock(f, exclusive, false) == nil {
		return f, nil
	}
	// Waiting in the kernel hands the lock over at once, which polling would not.
	locked := make(chan error, 1)
	go func() { locked <- lock(f, exclusive, true) }()
	select {
	case err := <-locked:
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		return f, nil
	case <-time.After(wait):
		// The system call cannot be cancelled, so release the lock when it returns.
		stuck.Store(path, true)
		go func() {
			<-locked //nolint:errcheck // the file is closed whether or not it got the lock
			stuck.Delete(path)
			f.Close()
		}()
		return nil, stillLocked(path, wait)
	}
}

// poll tries a stuck lock without blocking. Each wait in the kernel that times out
// keeps a thread until the holder lets go, and the agent retries all that time.
func poll(f *os.File, exclusive bool, wait time.Duration) (locked bool) {
	deadline := time.Now().Add(wait)
	for lock(f, exclusive, false) != nil {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(wait / 20)
	}
	return true
}

func stillLocked(path string, wait time.Duration) error {
	return cnierr.TryAgain("%s is still locked after %s: find the process that has it open, and end it if it is stuck", path, wait)
}

func open(path string) (*os.File, error) {
	f, err := regularfile.Open(path, os.O_RDONLY|os.O_CREATE, 0o640)
	if !errors.Is(err, os.ErrNotExist) {
		return f, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return regularfile.Open(path, os.O_RDONLY|os.O_CREATE, 0o640)
}
