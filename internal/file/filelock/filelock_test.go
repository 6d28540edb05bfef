package filelock

import (
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestAStuckLockIsWaitedForOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder, err := Exclusive(path, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Exclusive(path, time.Millisecond); err == nil {
		t.Fatal("a held lock was granted")
	}
	// A second full wait would outlast the holder, and succeed.
	release := time.AfterFunc(10*time.Second, func() { holder.Close() })
	if _, err := Shared(path, time.Minute); err == nil {
		t.Fatal("the second call waited again")
	}
	release.Reset(0)

	// Once the holder has let go, calls wait in full again.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		next, err := Exclusive(path, time.Minute)
		if err == nil {
			time.AfterFunc(3*retryWait, func() { next.Close() })
			break
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	last, err := Exclusive(path, time.Minute)
	if err != nil {
		t.Fatalf("a lock that had been free since the timeout: %v", err)
	}
	last.Close()
}

// Each waiter blocks a thread, and a Go program dies when it has 10,000.
func TestRetriesOnAStuckLockLeaveOneWaiter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder, err := Exclusive(path, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	const retries = 50
	before := runtime.NumGoroutine()
	for range retries {
		if _, err := Exclusive(path, time.Millisecond); err == nil {
			t.Fatal("a held lock was granted")
		}
	}
	if added := runtime.NumGoroutine() - before; added >= retries {
		t.Errorf("%d retries left %d goroutines", retries, added)
	}
}
