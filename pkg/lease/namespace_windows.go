package lease

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// namespace is an HNS namespace, named by its GUID. Only HNS knows whether it
// exists, so within a boot its leases are kept until DEL or GC.
type namespace struct {
	Path string `json:"path"`
}

func identify(path string) namespace { return namespace{path} }

// isReal also accepts the GUID at the end of a path, as cnitool passes it.
func (n namespace) isReal() bool {
	_, err := windows.GUIDFromString("{" + strings.Trim(filepath.Base(n.Path), "{}") + "}")
	return err == nil
}

// atPath reports whether the namespace is known to exist.
func (namespace) atPath() bool { return false }

type namespaceScan struct{}

func (*namespaceScan) state(namespace) (State, string) {
	return Unknown, "only HNS knows whether its namespace exists"
}
