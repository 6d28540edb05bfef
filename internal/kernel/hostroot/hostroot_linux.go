// Package hostroot moves a process from its container's file system into the node's.
package hostroot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Enter makes the node's root, which is mounted at root, the process's own. Each path
// that the process shares with the runtime and the plugins then means the same to all,
// pods' namespaces included, and it runs the node's own iptables, whose mode matches
// the node's rules.
func Enter(root string) error {
	if pid, _ := os.Readlink(filepath.Join(root, "proc/self")); pid != fmt.Sprint(os.Getpid()) {
		return fmt.Errorf("--host-root: %s/proc is not this process's /proc: mount the node's / there, and set hostPID", root)
	}
	if err := errors.Join(unix.Chroot(root), os.Chdir("/")); err != nil {
		return fmt.Errorf("--host-root: enter %s, which needs a privileged container: %w", root, err)
	}
	return os.Setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:"+os.Getenv("PATH"))
}
