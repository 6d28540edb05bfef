package regularfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func fifo(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhatIsNotARegularFileIsRefusedByName(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(fifo(t), link); err != nil {
		t.Fatal(err)
	}
	for path, kind := range map[string]string{fifo(t): "FIFO", link: "FIFO", t.TempDir(): "directory", "/dev/zero": "device"} {
		_, readErr := Read(path)
		for _, err := range []error{readErr, Write(path, []byte("x"), 0o600)} {
			if !errors.Is(err, ErrNotRegular) || !strings.Contains(err.Error(), path+": it is a "+kind) {
				t.Errorf("%s: got %v", path, err)
			}
		}
	}
}

func TestRegularFilesAndTheNullDeviceAreRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := Write(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{path: "content", os.DevNull: ""} {
		if got, err := Read(path); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}
