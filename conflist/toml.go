package conflist

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/causeway-cni/causeway/internal/file/jsonfile"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// Limits of a runtime's config, far above real use.
const (
	maxConfigSize  = 1 << 20
	maxConfigFiles = 1000
)

// table is a TOML table. A runtime's config is open-ended and is merged key by
// key, so it has no fixed shape.
type table = map[string]any

// readTOML reads a config however it was saved, and notes if the runtime could not.
func (r *Runtime) readTOML(path string) (table, error) {
	if len(r.ConfigFiles) == maxConfigFiles {
		return nil, fmt.Errorf("%s: the config has more than %d files: check its imports", path, maxConfigFiles)
	}
	raw, err := textfile.ReadRaw(path, maxConfigSize)
	if err != nil {
		return nil, err
	}
	t, err := parseTOML(raw)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	r.ConfigFiles = append(r.ConfigFiles, path)
	if encoding := textfile.ByteOrderMark(raw); encoding != "" {
		r.Problems = append(r.Problems, ConfigProblem{
			ID: "config-encoding", File: path,
			// The TOML parsers of containerd 1.x and of CRI-O skip a UTF-8 mark.
			Fatal:   !bytes.HasPrefix(raw, []byte("\ufeff")) || r.Kind == Containerd && !before(r.Version, 2, 0),
			Message: fmt.Sprintf("the file is %s, which not every release of %s reads", encoding, r.Kind),
			Fix:     "save it as UTF-8 without a byte-order mark",
		})
	}
	return t, nil
}

// parseTOML returns errors that begin with a line and column where there is one.
func parseTOML(raw []byte) (table, error) {
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf(" %w", err)
	}
	t := table{}
	err = toml.Unmarshal(text, &t)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return nil, fmt.Errorf("%d:%d: not valid TOML: %s", line, column, strings.TrimPrefix(syntax.Error(), "toml: "))
	} else if err != nil {
		return nil, fmt.Errorf(" not valid TOML: %w", err)
	}
	if !shallow(t, jsonfile.MaxDepth) {
		return nil, fmt.Errorf(" nested more than %d levels deep", jsonfile.MaxDepth)
	}
	return t, nil
}

// shallow reports whether tables nest at most so deep.
func shallow(t table, depth int) bool {
	for _, value := range t {
		if inner, ok := value.(table); ok && (depth == 0 || !shallow(inner, depth-1)) {
			return false
		}
	}
	return true
}

// subtable returns the table at a path of keys, or nil.
func subtable(t table, keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(table)
	}
	return t
}

// merge copies from into to, table by table.
func merge(to, from table) {
	for key, value := range from {
		if inner, ok := value.(table); ok {
			if subtable(to, key) == nil {
				to[key] = table{}
			}
			merge(subtable(to, key), inner)
		} else {
			to[key] = value
		}
	}
}

// settings reads typed values from tables, and keeps the first mistake.
type settings struct{ err error }

func setting[T any](s *settings, t table, key string, fallback T, want string) T {
	raw, ok := t[key]
	if !ok {
		return fallback
	}
	value, ok := raw.(T)
	if !ok {
		s.fail(key, raw, want)
		return fallback
	}
	return value
}

func (s *settings) fail(key string, value any, want string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s is %.100q: write %s", key, fmt.Sprint(value), want)
	}
}

func (s *settings) text(t table, key, fallback string) string {
	return setting(s, t, key, fallback, "a string in quotes")
}

func (s *settings) number(t table, key string, fallback int) int {
	return int(setting(s, t, key, int64(fallback), "a whole number without quotes"))
}

func (s *settings) list(t table, key string) []string {
	const want = "a list of strings in square brackets"
	var list []string
	for _, item := range setting[[]any](s, t, key, nil, want) {
		text, ok := item.(string)
		if !ok {
			s.fail(key, t[key], want)
		}
		list = append(list, text)
	}
	return list
}
