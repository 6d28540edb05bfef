// Package devices_test tests the packages that read and keep a node's devices. It
// calls them directly, on a real kernel.
package devices_test

import (
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

func TestMain(m *testing.M) { lab.Main(m) }

// withConn calls f inside the node with a new connection, and fails the test on an error.
func withConn(node *lab.Node, f func(*rtnl.Conn) error) {
	node.Must(func() error {
		conn, err := rtnl.Open()
		if err != nil {
			return err
		}
		defer conn.Close()
		return f(conn)
	})
}
