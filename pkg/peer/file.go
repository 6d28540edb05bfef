package peer

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/atomicfile"
	"github.com/causeway-cni/causeway/internal/file/jsonfile"
	"github.com/causeway-cni/causeway/internal/file/realpath"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

const (
	fileVersion = 1
	maxFileSize = 16 << 20
)

type file struct {
	Schema  string `json:"$schema,omitempty"` // for editors
	Version int    `json:"version"`
	Peers   []Spec `json:"peers"`
}

// ReadFile reads a peers file. Parse is yet to validate the result. The path
// may be a pipe that has a writer, such as /dev/stdin.
func ReadFile(path string) ([]Spec, error) { return readFile(path, textfile.ReadArgument) }

func readFile(path string, read func(path string, limit int64) ([]byte, error)) ([]Spec, error) {
	data, err := read(path, maxFileSize)
	if err != nil {
		return nil, cnierr.Config("peersFile: %w", err)
	}
	var f file
	err = jsonfile.DecodeStrict(data, &f)
	switch {
	case f.Version > fileVersion:
		return nil, cnierr.Config("peersFile: %s has version %d, which this release cannot read: upgrade Causeway", path, f.Version)
	case err != nil:
		return nil, cnierr.Config("peersFile: %s:%w", path, err)
	case f.Version != fileVersion:
		return nil, cnierr.Config(`peersFile: %s has version %d or none: write "version": %d`, path, f.Version, fileVersion)
	case f.Peers == nil:
		return nil, cnierr.Config(`peersFile: %s has no peers: write "peers": [] if there are none`, path)
	}
	return f.Peers, nil
}

// WriteFile replaces the peers of a peers file at once, or makes the file. It
// keeps the file's mode and its "$schema", and follows a symbolic link. It
// refuses to write more than ReadFile accepts.
func WriteFile(path string, specs []Spec) error {
	path, err := realpath.Resolve(path)
	if err != nil {
		return err
	}
	var old file
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is %w: name another peers file", path, regularfile.ErrNotRegular)
		}
		mode = info.Mode().Perm()
		data, _ := textfile.Read(path, maxFileSize)
		_ = json.Unmarshal(data, &old) // a broken file has nothing to keep
	}
	data, err := file{old.Schema, fileVersion, append([]Spec{}, specs...)}.encode()
	if err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	return atomicfile.Write(path, data, mode)
}

// encode indents the file, unless that would take it over the size limit.
func (f file) encode() ([]byte, error) {
	data, err := json.MarshalIndent(f, "", "  ")
	if err == nil && len(data) >= maxFileSize {
		data, err = json.Marshal(f)
	}
	if err != nil {
		return nil, err
	}
	data = append(data, '\n')
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the peers need %d bytes, more than the limit of %d: remove peers or endpoints", len(data), maxFileSize)
	}
	return data, nil
}
