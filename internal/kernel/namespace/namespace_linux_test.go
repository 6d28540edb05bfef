package namespace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyANetworkNamespaceOpens(t *testing.T) {
	dir := t.TempDir()
	fifo, file := filepath.Join(dir, "fifo"), filepath.Join(dir, "file")
	if err := errors.Join(unix.Mkfifo(fifo, 0o600), os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{
		"/proc/self/ns/net": nil,
		"/proc/self/ns/uts": ErrNotNetwork,
		fifo:                ErrNotNetwork,
		file:                ErrNotNetwork,
		dir:                 ErrNotNetwork,
		os.DevNull:          ErrNotNetwork,
		dir + "/missing":    fs.ErrNotExist,
	} {
		ns, err := Open(path)
		if !errors.Is(err, want) || ns.IsOpen() != (want == nil) {
			t.Errorf("%s: got %v, %v; want %v", path, ns, err, want)
		}
		ns.Close()
	}
}
