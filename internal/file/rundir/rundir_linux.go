package rundir

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Path returns a name below Root that belongs to the calling thread's network
// namespace, so that nodes which share /run do not share state. It creates
// nothing.
func Path(elem ...string) (string, error) {
	id, err := namespaceID()
	if err != nil {
		return "", fmt.Errorf("identify the node's network namespace: %w", err)
	}
	return filepath.Join(append([]string{Root(), fmt.Sprintf("net-%d", id)}, elem...)...), nil
}

// namespaceID prefers the namespace's cookie (Linux 5.14), because the kernel
// reuses inode numbers and never reuses a cookie.
func namespaceID() (uint64, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if cookie, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE); err == nil {
		return cookie, nil
	}
	var st unix.Stat_t
	err = unix.Stat("/proc/thread-self/ns/net", &st)
	return st.Ino, err
}
