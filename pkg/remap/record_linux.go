package remap

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/causeway-cni/causeway/internal/buildinfo"
	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

const (
	// lastGoodDir outlives a reboot, which the peers file may spend broken.
	lastGoodDir = "/var/lib/causeway/remap"
	lockWait    = 60 * time.Second
)

// records is the directory of one network's runtime files:
//
//	applied.json  the settings that the kernel was last made to match
//	stamp         their plan's digest, and the nftables generation at which the ruleset matched it
//	pods/         one file for each attachment
//
// Its lock is the file beside it, which stays when the directory is removed.
type records string

func recordsOf(network string) (records, error) {
	dir, err := rundir.Path("remap", network+".d")
	return records(dir), err
}

func (r records) path(elem ...string) string {
	return filepath.Join(append([]string{string(r)}, elem...)...)
}

// lock is held shared to compare the kernel with a plan, and exclusively to change it.
func (r records) lock(exclusive bool) (io.Closer, error) {
	if exclusive {
		return filelock.Exclusive(string(r)+".lock", lockWait)
	}
	return filelock.Shared(string(r)+".lock", lockWait)
}

func (s settings) encode() []byte {
	data, _ := json.Marshal(s) // plain data
	return data
}

// readSettings returns false for a record that is absent or damaged.
func readSettings(path, network string) (settings, bool) {
	s := settings{network: network}
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &s) != nil || s.Version != recordVersion || s.parse() != nil {
		return settings{network: network}, false
	}
	return s, true
}

func (r records) applied(network string) (settings, bool) {
	return readSettings(r.path("applied.json"), network)
}

func (c *Config) lastGoodPath() string {
	return filepath.Join(lastGoodDir, c.Network+".d", fmt.Sprintf("%016x.json", hash(c.PeersFile)))
}

// lastGood returns the settings to keep while the peers file is broken.
func (c *Config) lastGood(r records) (settings, bool) {
	if c.PeersFile == "" {
		return settings{}, false
	}
	if s, ok := r.applied(c.Network); ok {
		return s, true
	}
	return readSettings(c.lastGoodPath(), c.Network)
}

// stamp lets an ADD skip what cannot have changed. It is absent while a change
// is under way, so one that was cut short is taken up again.
type stamp struct {
	plan       uint64
	generation uint32 // 0 if the ruleset is yet to be compared
}

func (r records) stamp() (s stamp) {
	data, _ := os.ReadFile(r.path("stamp"))
	if _, err := fmt.Sscan(string(data), &s.plan, &s.generation); err != nil {
		return stamp{}
	}
	return s
}

func (r records) setStamp(s stamp) error {
	return rundir.Write(r.path("stamp"), fmt.Appendln(nil, s.plan, s.generation))
}

// digest covers all that the desired state is a function of.
func (p *plan) digest() uint64 {
	h := fnv.New64a()
	h.Write(p.encode())
	// Printed inside a struct, a netip value would show a pointer, so each is named.
	fmt.Fprintln(h, buildinfo.Version, p.source.v4, p.source.v6)
	for _, st := range p.sites {
		fmt.Fprintln(h, st.id, st.dev, st.mtu)
		if len(st.Gateways) > 0 {
			fmt.Fprintln(h, st.through.v4, st.through.v6, st.relays.v4, st.relays.v6)
		}
		if st.index != 0 {
			fmt.Fprintln(h, st.index, st.snat.v4, st.snat.v6, st.onLink, st.cluster, st.shared, st.loose)
		}
	}
	return h.Sum64()
}
