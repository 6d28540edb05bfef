// Package regularfile opens only regular files. Opening a FIFO blocks until its
// other end is opened, and a device may never stop sending, so either would
// hang a plugin that expected a file.
package regularfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular is in the error for a FIFO, a device, a socket or a directory.
var ErrNotRegular = errors.New("not a regular file")

// Check returns an error if path exists and is not a regular file. It follows
// symbolic links, and accepts the null device as an empty file.
func Check(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // whoever opens the path gets a better error, or creates the file
	}
	return checkType(path, info)
}

func checkType(path string, info fs.FileInfo) error {
	var kind string
	switch mode := info.Mode(); {
	case mode&fs.ModeDir != 0:
		kind = "directory"
	case mode&fs.ModeNamedPipe != 0:
		kind = "FIFO"
	case mode&fs.ModeSocket != 0:
		kind = "socket"
	case mode&fs.ModeDevice != 0 && !isNullDevice(info):
		kind = "device"
	default:
		return nil
	}
	return &fs.PathError{Op: "open", Path: path, Err: fmt.Errorf("it is a %s, %w", kind, ErrNotRegular)}
}

func isNullDevice(info fs.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// Open is os.OpenFile for the paths that Check accepts. It never blocks.
func Open(path string, flag int, perm fs.FileMode) (*os.File, error) {
	// The first check avoids opening a device, which can have side effects. The
	// second one covers a path that was replaced in between.
	if err := Check(path); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, perm)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = checkType(path, info)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Read is os.ReadFile for the paths that Check accepts.
func Read(path string) ([]byte, error) {
	f, err := Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// Write is os.WriteFile for the paths that Check accepts.
func Write(path string, data []byte, perm fs.FileMode) error {
	f, err := Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
