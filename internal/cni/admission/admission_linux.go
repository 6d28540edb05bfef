package admission

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

const lockName = "uninstalling.lock"

// Refuse makes Check fail until the result is closed.
func Refuse() (io.Closer, error) {
	path, err := rundir.Path(lockName)
	if err != nil {
		return nil, err
	}
	return filelock.Exclusive(path, time.Second)
}

// Check fails if the node takes no new pods. It creates nothing.
func Check() error {
	path, _ := rundir.Path(lockName)
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		if errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return errors.New("the node takes no new pods, since Causeway is being uninstalled: to keep Causeway, set the chart's uninstall=false")
		}
	}
	return nil
}
