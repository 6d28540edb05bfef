package veth

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	kernelns "github.com/causeway-cni/causeway/internal/kernel/namespace"
)

const ownNamespace = "/proc/thread-self/ns/net"

var errNodeNamespace = errors.New("it is the node's own network namespace: pass the pod's")

// namespace is a pod's network namespace, held open.
type namespace struct {
	stack
	fd, home int
}

func openNamespace(path string) (*namespace, error) {
	ns := &namespace{fd: -1, home: -1}
	if err := ns.open(path); err != nil {
		ns.close()
		return nil, cnierr.NetNS("CNI_NETNS %q cannot be used: %w", path, err)
	}
	return ns, nil
}

func (ns *namespace) open(path string) error {
	handle, err := kernelns.Open(path)
	if err != nil {
		return err
	}
	ns.fd = int(handle)
	if ns.home, err = unix.Open(ownNamespace, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return fmt.Errorf("open %s: %w", ownNamespace, err)
	}
	var pod, node unix.Stat_t
	if err := errors.Join(unix.Fstat(ns.fd, &pod), unix.Fstat(ns.home, &node)); err != nil {
		return err
	}
	if pod.Dev == node.Dev && pod.Ino == node.Ino {
		return errNodeNamespace
	}
	return ns.do(func() (err error) {
		ns.stack, err = openStack()
		return err
	})
}

func (ns *namespace) close() {
	if ns.Conn != nil {
		ns.Close()
	}
	unix.Close(ns.fd)
	unix.Close(ns.home)
}

// do runs f with the calling thread inside the namespace.
func (ns *namespace) do(f func() error) error {
	runtime.LockOSThread()
	if err := unix.Setns(ns.fd, unix.CLONE_NEWNET); err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("enter the pod's namespace: %w", err)
	}
	err := f()
	if err := unix.Setns(ns.home, unix.CLONE_NEWNET); err != nil {
		panic(fmt.Errorf("return to the node's namespace: %w", err)) // to go on would change the wrong one
	}
	runtime.UnlockOSThread()
	return err
}
