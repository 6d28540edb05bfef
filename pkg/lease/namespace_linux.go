package lease

import (
	"errors"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	kernelns "github.com/causeway-cni/causeway/internal/kernel/namespace"
)

// namespace identifies a network namespace within one boot, and says from
// where it was seen.
type namespace struct {
	Path string `json:"path"`
	// Inode is zero if Path was no network namespace. The kernel gives the
	// number of a dead namespace to the next new one.
	Inode uint64 `json:"inode,omitempty"`
	// Cookie is never used twice. It is zero before Linux 5.14.
	Cookie uint64 `json:"cookie,omitempty"`

	Dir     fileID `json:"dir,omitzero"` // the directory of Path
	MountNS uint64 `json:"mountNS,omitempty"`
	PIDNS   uint64 `json:"pidNS,omitempty"`
}

type fileID struct {
	Dev   uint64 `json:"dev"`
	Inode uint64 `json:"inode"`
}

// idOf returns the zero fileID for a file that cannot be reached.
func idOf(path string) fileID {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return fileID{}
	}
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on some architectures
}

func identify(path string) namespace {
	n := namespace{Path: path}
	n.Inode, n.Cookie, _ = inspect(path)
	if n.isReal() {
		n.Dir = idOf(filepath.Dir(path))
		n.MountNS = idOf("/proc/thread-self/ns/mnt").Inode
		n.PIDNS = idOf("/proc/thread-self/ns/pid").Inode
	}
	return n
}

func (n namespace) isReal() bool { return n.Inode != 0 }

// is errs towards yes where a cookie is missing.
func (n namespace) is(inode, cookie uint64) bool {
	return n.isReal() && inode == n.Inode && (cookie == n.Cookie || cookie == 0 || n.Cookie == 0)
}

// atPath reports whether the namespace is still where it was.
func (n namespace) atPath() bool {
	inode, cookie, _ := inspect(n.Path)
	return n.is(inode, cookie)
}

// inspect returns zeros for a file that is no namespace.
func inspect(path string) (inode, cookie uint64, err error) {
	handle, err := kernelns.Open(path)
	if errors.Is(err, kernelns.ErrNotNetwork) {
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, err
	}
	defer handle.Close()
	fd := int(handle)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return 0, 0, err
	}
	return st.Ino, cookieOf(fd), nil
}

// cookieOf returns zero if the kernel or our privileges do not allow better.
func cookieOf(netns int) uint64 {
	result := make(chan uint64, 1)
	go func() {
		var cookie uint64
		defer func() { result <- cookie }()
		runtime.LockOSThread()
		home, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			runtime.UnlockOSThread()
			return
		}
		defer unix.Close(home)
		if unix.Setns(netns, unix.CLONE_NEWNET) != nil {
			runtime.UnlockOSThread()
			return
		}
		if sock, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
			cookie, _ = unix.GetsockoptUint64(sock, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
			unix.Close(sock)
		}
		// A thread that cannot go home stays locked, and ends with the goroutine.
		if unix.Setns(home, unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
	}()
	return <-result
}

// leftPath reports whether the namespace, which is not atPath, has provably
// lost that name, and is not merely hidden from this process.
func (n namespace) leftPath() bool {
	_, _, err := inspect(n.Path)
	unlinked := errors.Is(err, unix.ENOENT)
	if err != nil && !unlinked || idOf("/proc/thread-self/ns/pid").Inode != n.PIDNS {
		return false
	}
	// Removing a file unmounts it in every mount namespace.
	return idOf("/proc/thread-self/ns/mnt").Inode == n.MountNS || unlinked && idOf(filepath.Dir(n.Path)) == n.Dir
}
