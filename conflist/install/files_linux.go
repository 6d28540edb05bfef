package install

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const exeSuffix = ""

// replace and unlink disturb no process that runs the old file.
func replace(from, to string) error { return os.Rename(from, to) }

func unlink(path string) error { return os.Remove(path) }

func openAsDirectory(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// syncDirectory ignores errors, since not every file system can do it.
func syncDirectory(path string) {
	if f, err := openAsDirectory(path); err == nil {
		_ = f.Sync()
		f.Close()
	}
}

// lock takes the directory itself, which leaves no file behind and also keeps
// out a run in a pod that has the directory mounted.
func lock(dir string) (io.Closer, error) {
	f, err := openAsDirectory(dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			f.Close()
			return nil, fmt.Errorf("lock %s: %w: wait for the other install or uninstall to end", dir, err)
		}
	}
}
