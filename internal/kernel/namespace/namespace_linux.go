package namespace

import (
	"errors"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// ErrNotNetwork is the error for a path that exists and is not a network
// namespace, such as the empty file that remains after one is unmounted.
var ErrNotNetwork = errors.New("it is not a network namespace, or no longer mounted")

// Open returns the network namespace at path, which the caller must close. It
// opens no other kind of file, so a FIFO cannot block it. The error for a
// missing path is fs.ErrNotExist. Errors do not repeat the path.
func Open(path string) (netns.NsHandle, error) {
	var filesystem unix.Statfs_t
	if err := unix.Statfs(path, &filesystem); err != nil {
		return netns.None(), err
	}
	if filesystem.Type != unix.NSFS_MAGIC {
		return netns.None(), ErrNotNetwork
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return netns.None(), err
	}
	kind, err := unix.IoctlRetInt(fd, unix.NS_GET_NSTYPE)
	if err != nil || kind != unix.CLONE_NEWNET {
		unix.Close(fd)
		return netns.None(), ErrNotNetwork
	}
	return netns.NsHandle(fd), nil
}
