// Package realpath resolves symbolic links in a path that need not exist yet.
package realpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is Linux's limit on the links that one path may pass through.
const maxLinks = 40

// Resolve returns the name of the file that path refers to, or that creating it
// would make. Unlike filepath.EvalSymlinks, it follows a dangling link and
// accepts missing directories.
func Resolve(path string) (string, error) { return resolve(path, maxLinks) }

func resolve(path string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	// filepath.Dir would shorten "link/.." without looking where the link leads.
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if name == "" { // a Windows drive that does not exist
		return "", err
	}
	if dir != "" {
		dir, err = resolve(dir, linksLeft)
		if err != nil {
			return "", err
		}
	}
	resolved = filepath.Join(dir, name)
	target, err := os.Readlink(resolved)
	if err != nil { // it is missing, and not a dangling link
		return resolved, nil
	}
	if linksLeft == 0 {
		return "", fmt.Errorf("%s: too many levels of symbolic links", resolved)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(resolved) + string(filepath.Separator) + target
	}
	return resolve(target, linksLeft-1)
}
