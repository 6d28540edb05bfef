package remap

import (
	"errors"
	"io"
	"time"

	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

const lockWait = 60 * time.Second

// node is one network on this node, locked: shared to compare the kernel with a state, and
// exclusively to change it.
type node struct {
	*Config
	Options
	records
	conn  *rtnl.Conn
	stamp stamp // as it was when the lock was taken

	exclusive bool
	deadline  time.Time // for all locks together
	locks     []io.Closer
}

func (c *Config) newNode(o Options) *node {
	return &node{Config: c, Options: o, deadline: time.Now().Add(lockWait)}
}

// locked runs f under the network's lock.
func (n *node) locked(exclusive bool, f func() error) (err error) {
	defer n.close()
	n.exclusive, n.stamp = exclusive, stamp{}
	if n.records, err = recordsOf(n.Network); err != nil {
		return err
	}
	if err := errors.Join(n.lock(string(n.records)+".lock"), n.reconnect()); err != nil {
		return err
	}
	if !readRecord(n.path("stamp"), &n.stamp) {
		n.stamp = stamp{}
	}
	return f()
}

func (n *node) lock(path string) error {
	acquire := filelock.Shared
	if n.exclusive {
		acquire = filelock.Exclusive
	}
	held, err := acquire(path, max(time.Until(n.deadline).Round(time.Second), time.Second))
	if err == nil {
		n.locks = append(n.locks, held)
	}
	return err
}

// reconnect drops what the connection remembers of the kernel.
func (n *node) reconnect() (err error) {
	if n.conn != nil {
		n.conn.Close()
	}
	n.conn, err = rtnl.Open()
	return err
}

func (n *node) close() {
	if n.conn != nil {
		n.conn.Close()
	}
	for _, held := range n.locks {
		held.Close()
	}
	n.conn, n.locks = nil, nil
}
