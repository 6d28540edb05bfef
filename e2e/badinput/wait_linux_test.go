package badinput_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAnAddWaitsForTheLeaseLockOnce(t *testing.T) {
	n := newNode(t)
	n.Must(func() error {
		lock, err := os.Open(leaseDir + "lock")
		if err != nil {
			return err
		}
		t.Cleanup(func() { lock.Close() })
		return unix.Flock(int(lock.Fd()), unix.LOCK_EX)
	})
	// A second wait, by the rollback, would take the call to 60 seconds.
	out, status := n.run(n.Plugin("causeway-veth", "ADD", config("causeway-veth", ipamKeys), n.Pod("next")), 55*time.Second)
	if status != 1 || strings.Count(out, "still locked after 30s") != 1 {
		t.Errorf("status %d:\n%s", status, out)
	}
}
