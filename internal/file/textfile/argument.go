package textfile

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// writerGrace lets a writer that the shell started together with us open its
// end of a named pipe.
const writerGrace = 250 * time.Millisecond

// ReadArgument is Read for a path from the command line. It also accepts
// standard input, and a pipe that a process writes to, such as the shell's
// <(...). A FIFO without a writer is an error.
func ReadArgument(path string, limit int64) ([]byte, error) {
	if !isStream(path) {
		return Read(path, limit)
	}
	// With O_NONBLOCK, open does not wait for a writer. Reads still wait for data
	// in Go's poller, and return end of file if there is no writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := readAtMost(f, limit)
	if err == nil && len(data) == 0 {
		time.Sleep(writerGrace)
		data, err = readAtMost(f, limit)
	}
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is not a regular file, and nothing writes to it: name a file, or start the writer first", path)
	}
	return validText(path, data)
}

// isStream reports whether path is a pipe, or the terminal on standard input.
func isStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if info.Mode()&fs.ModeNamedPipe != 0 {
		return true
	}
	stdin, err := os.Stdin.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0 && os.SameFile(info, stdin)
}
