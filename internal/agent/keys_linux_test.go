package agent

import (
	"cmp"
	"errors"
	"os"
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

func TestTheNodeKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	options := Options{StateDir: t.TempDir()}
	file, running := options.nodeKeyFile(), &peersLoop{options: options}
	var first string
	for _, step := range []struct {
		name   string
		change func() error
	}{
		{"the first start", func() error { return nil }},
		{"a restart", func() error { running = &peersLoop{options: options}; return nil }},
		{"a wrong mode", func() error { return os.Chmod(file, 0o644) }},
		{"damage", func() error { return os.WriteFile(file, []byte("x"), 0o600) }},
		{"the loss of its directory", func() error { return os.RemoveAll(options.keyDir()) }},
	} {
		if err := errors.Join(step.change(), running.keepNodeKey()); err != nil {
			t.Fatalf("after %s: %v", step.name, err)
		}
		running.syncKeys(t.Context()) // which removes the keys that no Secret is behind
		first = cmp.Or(first, publicKey(file))
		if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 || first == "" || publicKey(file) != first {
			t.Fatalf("after %s the key is %q, want %q; its file is %v, %v", step.name, publicKey(file), first, info, err)
		}
	}
}
