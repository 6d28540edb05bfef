package conflist

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// File is a file in a directory of CNI config.
type File struct {
	// Name is relative to the directory. It is "<network>/<name>" for a plugin
	// that newer runtimes append to that network.
	Name string
	Data []byte
	// Err says why the file cannot be read, as with a link to nowhere.
	Err error
}

// loadable reports whether runtimes consider a name in the directory itself.
func loadable(name string) bool {
	ext := path.Ext(name)
	return path.Dir(name) == "." && (ext == ".conf" || ext == ".conflist" || ext == ".json")
}

// ReadDir returns the files of a directory that a runtime might load, unchanged.
// A directory that does not exist has none.
func ReadDir(dir string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	add := func(name string) {
		data, err := textfile.ReadRaw(filepath.Join(dir, name), maxFileSize)
		files = append(files, File{name, data, err})
	}
	for _, entry := range entries {
		if !entry.IsDir() && loadable(entry.Name()) {
			add(entry.Name())
		}
		if entry.Type()&(fs.ModeDir|fs.ModeSymlink) == 0 {
			continue
		}
		inner, _ := os.ReadDir(filepath.Join(dir, entry.Name())) // a link need not be to a directory
		for _, e := range inner {
			if !e.IsDir() && path.Ext(e.Name()) == ".conf" {
				add(entry.Name() + "/" + e.Name())
			}
		}
	}
	return files, nil
}
