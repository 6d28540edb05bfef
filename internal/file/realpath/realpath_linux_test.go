package realpath

import (
	"os"
	"testing"
)

func TestEveryNameOfAFileResolvesToOne(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("real/inner", 0o700); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{
		"dangling": "real/file", "chain": "dangling", "dir": "real", "inner": "real/inner", "real/inner/up": "../file",
		"danglingDir": "real/new", "loop": "loop", "danglingLoop": "missing/../danglingLoop",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{
		"real/file": "real/file", "dangling": "real/file", "chain": "real/file", "dir/file": "real/file",
		"inner/up": "real/file", "inner/../file": "real/file", "danglingDir/a/b": "real/new/a/b", "file": "file",
		"loop": "", "danglingLoop": "",
	} {
		if got, err := Resolve(path); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
}
