package egress

import (
	"bytes"
	"encoding/json"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

// plainFile lists the namespaces that have not opted in, one on each line. It
// outlives a reboot, so that their pods do not wait for the agent.
const plainFile = "/var/lib/causeway/egress/plain"

// routingDir holds a Routing for each namespace. The released plugin reads it by this
// name.
const routingDir = "ways"

// files is the directory through which the agent and the plugin share state:
//
//	node          a nodeRecord
//	ways/NAME     a Routing, for each namespace that has opted in
//	pods/ADDRESS  a podRecord
type files string

func openFiles() (files, error) {
	dir, err := rundir.Path("egress")
	return files(dir), err
}

func (f files) path(elem ...string) string {
	return filepath.Join(append([]string{string(f)}, elem...)...)
}

func (f files) lock() (io.Closer, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, cnierr.IO("%w", err)
	}
	return filelock.Exclusive(string(f)+".lock", 30*time.Second)
}

type nodeRecord struct {
	Exempt []netip.Prefix   `json:"exempt"`
	Marks  map[string]uint8 `json:"marks"` // the holders' numbers
	Layout markLayout       `json:"layout"`
}

// Routing is a namespace's Claim, with the egress routes that this node has chosen for
// it.
type Routing struct {
	Claim
	Routes  []Route `json:"exits"`             // at most one for each family
	Refusal string  `json:"refusal,omitempty"` // why a family that has addresses has no route
}

// Route is a namespace's egress route for one IP family.
type Route struct {
	Address
	Source netip.Addr `json:"source"`           // this node's SNAT address: the egress address, or a transit address
	Mark   uint8      `json:"mark"`             // the holder's number, which selects the route to it
	Device string     `json:"device,omitempty"` // of that route; empty if this node is the holder
}

func (r Routing) route(v6 bool) (Route, bool) {
	for _, route := range r.Routes {
		if route.Addr.Is6() == v6 {
			return route, true
		}
	}
	return Route{}, false
}

type podRecord struct {
	Namespace   string `json:"namespace"`
	ContainerID string `json:"containerID"`
	IfName      string `json:"ifName"`
}

// load decodes a JSON file into v. It returns false if the file is absent or damaged.
func load(path string, v any) bool {
	data, err := regularfile.Read(path)
	return err == nil && json.Unmarshal(data, v) == nil
}

func store(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return write(path, data)
}

// write replaces a file, unless it already has this content.
func write(path string, data []byte) error {
	if old, err := regularfile.Read(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return rundir.Write(path, data)
}

// names lists a directory, without the temporary files of writes in progress.
func (f files) names(dir string) (names []string) {
	entries, _ := os.ReadDir(f.path(dir))
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names
}

func (f files) pods() map[netip.Addr]podRecord {
	pods := map[netip.Addr]podRecord{}
	for _, name := range f.names("pods") {
		var r podRecord
		if addr, err := netip.ParseAddr(name); err == nil && load(f.path("pods", name), &r) {
			pods[addr] = r
		}
	}
	return pods
}

// plainSet is the content of plainFile.
type plainSet []byte

func readPlain() plainSet {
	data, _ := regularfile.Read(plainFile)
	return append([]byte("\n"), data...)
}

// has reports whether a namespace has not opted in. That includes the empty name, which
// a pod outside Kubernetes has.
func (s plainSet) has(namespace string) bool {
	return namespace == "" || bytes.Contains(s, []byte("\n"+namespace+"\n"))
}
