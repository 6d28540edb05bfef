package agent

import (
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAFIFOInPlaceOfAKeyIsNoKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "peer.key")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	key := make(chan string, 1)
	go func() { key <- publicKey(path) }()
	select {
	case got := <-key:
		if got != "" {
			t.Errorf("got the key %q", got)
		}
	case <-time.After(10 * time.Second):
		t.Fatal("the read is still blocked")
	}
}
