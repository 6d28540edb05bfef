package peer

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/jsonfile"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// Source holds the two keys by which a plugin's config gives its peers. Embed it
// in the type of that config.
type Source struct {
	Peers     json.RawMessage `json:"peers,omitempty"`
	PeersFile string          `json:"peersFile,omitempty"`
}

// Check refuses a Source that is wrong whatever the file holds.
func (s Source) Check() error {
	switch {
	case s.PeersFile == "":
	case s.inline():
		return cnierr.Config("peersFile: %q is given beside peers: keep one of the two", s.PeersFile)
	case !filepath.IsAbs(s.PeersFile) && s.PeersFile[0] != '/':
		return cnierr.Config("peersFile: %q is relative, and a runtime's directory is unknown: give an absolute path", s.PeersFile)
	}
	return nil
}

func (s Source) inline() bool { return len(s.Peers) > 0 && !bytes.Equal(s.Peers, []byte("null")) }

// Specs returns the inline peers or those of the file, and none if neither key
// is given.
func (s Source) Specs() ([]Spec, error) {
	if err := s.Check(); err != nil || !s.inline() && s.PeersFile == "" {
		return nil, err
	}
	if s.PeersFile != "" {
		return readFile(s.PeersFile, textfile.Read)
	}
	var f file
	err := jsonfile.DecodeStrict(slices.Concat([]byte(`{"peers":`), s.Peers, []byte("}")), &f)
	if placed, ok := errors.AsType[*jsonfile.Error](err); ok {
		// The runtime has encoded the config anew, so line and column mean nothing.
		return nil, cnierr.Config("%s", placed.Problem)
	}
	return f.Peers, err
}
