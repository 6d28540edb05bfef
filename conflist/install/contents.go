package install

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// contents are the files of the config directory that a runtime considers, in its order.
type contents struct {
	all          []conflist.File // with the plugins that newer runtimes append
	ours, others []file
	guestCopies  []file // see takeGuestCopies
}

type file struct {
	name string
	data []byte
	list *list
	err  error // why list is nil

	mode    fs.FileMode
	written time.Time
}

func readContents(conf *directory) (*contents, error) {
	all, err := conflist.ReadDir(conf.path)
	if err != nil {
		return nil, err
	}
	c := &contents{all: all}
	for _, e := range conflist.Predict(all, conflist.Rules{}).Entries {
		if f := parseFile(e.File).withStat(conf.join(e.Name)); conf.owns(f.name) {
			c.ours = append(c.ours, f)
		} else {
			c.others = append(c.others, f)
		}
	}
	return c, nil
}

func parseFile(raw conflist.File) file {
	f := file{name: raw.Name, data: raw.Data, err: raw.Err}
	if f.err == nil {
		f.list, f.err = parseList(f.data, filepath.Ext(f.name) != ".conflist")
	}
	return f
}

// withStat takes a file that has gone since it was read for a private one.
func (f file) withStat(path string) file {
	f.mode = 0o600
	if info, err := os.Stat(path); err == nil {
		f.mode, f.written = info.Mode().Perm(), info.ModTime()
	}
	return f
}

// waiting returns the files that earlier runs set aside, by their own names:
// first in the runtime's order, and then the latest of one name first.
func (d *directory) waiting() []asideFile {
	files := slices.DeleteFunc(slices.Clone(d.last.SetAside), func(f asideFile) bool { return !d.has(f.As) })
	slices.Reverse(files)
	slices.SortStableFunc(files, func(a, b asideFile) int { return strings.Compare(a.Name, b.Name) })
	return files
}

func (d *directory) readWaiting() (files []file) {
	for _, f := range d.waiting() {
		raw := conflist.File{Name: f.Name}
		raw.Data, raw.Err = textfile.ReadRaw(d.join(f.As), maxRecordSize)
		files = append(files, parseFile(raw).withStat(d.join(f.As)))
	}
	return files
}

// isMultus goes by the name while the file is being written.
func (f file) isMultus() bool {
	if f.err != nil {
		return f.name == "00-multus.conf" || f.name == "00-multus.conflist"
	}
	return f.list.isMultus()
}

// usesCauseway also finds Multus's copy of our conflist, and its path to it.
func (f file) usesCauseway() bool {
	return bytes.Contains(f.data, []byte(nameEnd+`"`)) ||
		slices.ContainsFunc(ownPlugins, func(t string) bool { return bytes.Contains(f.data, encode(t)) })
}

// current returns our conflist as the last run left it, or nil.
func (c *contents) current() *file {
	if len(c.ours) == 0 || c.ours[0].err != nil {
		return nil
	}
	return &c.ours[0]
}
