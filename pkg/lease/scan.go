package lease

import (
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
)

// snapshot is the whole store as it should be, with what it takes to make the
// disk agree.
type snapshot struct {
	records map[Owner]*record
	empty   map[netip.Addr]time.Time // lease files that name nobody

	rewrite map[netip.Addr]*record // lease files that are damaged or lost
	resave  map[Owner]bool         // records that differ from their files
	litter  []string               // files in the index that are no records
}

// scan reads every lease and record, and changes nothing.
func scan(loc Location, boot string) (*snapshot, error) {
	files, used, err := readLeases(loc)
	if err != nil {
		return nil, storeError(err)
	}
	snap := &snapshot{
		records: map[Owner]*record{},
		empty:   map[netip.Addr]time.Time{},
		rewrite: map[netip.Addr]*record{},
		resave:  map[Owner]bool{},
	}
	entries, _ := os.ReadDir(loc.indexDir()) // the lease files alone are enough
	for _, entry := range entries {
		path := filepath.Join(loc.indexDir(), entry.Name())
		if rec, err := readRecord(path); err == nil {
			snap.records[rec.Owner] = rec
		} else {
			snap.litter = append(snap.litter, path)
		}
	}
	if !used {
		snap.restoreRunning(files, boot)
	}
	snap.confirm(files, sealed(loc, boot))
	for _, addr := range slices.SortedFunc(maps.Keys(files), netip.Addr.Compare) {
		snap.addForeign(addr, files[addr], boot)
	}
	return snap, nil
}

// readLeases also reports whether the directory shows any sign of use. Cursors
// outlast all leases, so one that shows none is new or was wiped.
func readLeases(loc Location) (files map[netip.Addr]leaseFile, used bool, err error) {
	entries, err := os.ReadDir(loc.Dir())
	if err != nil {
		return nil, false, err
	}
	files = make(map[netip.Addr]leaseFile, len(entries))
	for _, entry := range entries {
		used = used || strings.HasPrefix(entry.Name(), cursorPrefix)
		addr, ok := addrOf(loc, entry.Name())
		if !ok || !entry.Type().IsRegular() {
			continue
		}
		if f, err := readLease(loc.leasePath(addr)); err == nil {
			files[addr] = f
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		}
	}
	return files, used || len(files) > 0, nil
}

// restoreRunning brings back the leases of running pods into a wiped directory,
// by taking their files for empty ones.
func (s *snapshot) restoreRunning(files map[netip.Addr]leaseFile, boot string) {
	for _, rec := range s.records {
		if rec.Boot == boot && rec.Netns.atPath() {
			for _, g := range rec.Grants {
				files[g.Addr] = leaseFile{}
			}
		}
	}
}

// confirm keeps the grants that a lease file bears out, and takes those out of
// files. undisturbed says that no file has been created behind our back.
func (s *snapshot) confirm(files map[netip.Addr]leaseFile, undisturbed bool) {
	for owner, rec := range s.records {
		rec.Grants = slices.DeleteFunc(rec.Grants, func(g grant) bool {
			f, exists := files[g.Addr]
			intact := f.content == owner.content() && g.wrote(f)
			// A file that is cut within the interface's name could as well be
			// a new lease for another interface.
			cut := f.content != owner.content() && strings.HasPrefix(owner.content(), f.content) &&
				(undisturbed || parseOwner(f.content).IfName == "")
			if !exists || !intact && !cut {
				s.resave[owner] = true
				return true
			}
			if cut {
				s.rewrite[g.Addr] = rec
			}
			delete(files, g.Addr)
			return false
		})
	}
}

// addForeign indexes a lease file that no record accounts for.
func (s *snapshot) addForeign(addr netip.Addr, f leaseFile, boot string) {
	if f.content == "" {
		s.empty[addr] = f.written
		return
	}
	owner := parseOwner(f.content)
	rec := s.records[owner]
	if rec == nil {
		rec = new(record)
		s.records[owner] = rec
	}
	// Another program has served this owner, so its namespace may be another.
	*rec = record{Owner: owner, Boot: boot, Foreign: true, Grants: append(rec.Grants, grant{addr, f.written.UnixNano()})}
	s.resave[owner] = true
}

// rebuild makes the index match the lease files, and frees the leases that we
// gave to pods of an earlier boot.
func (s *Store) rebuild() error {
	snap, err := scan(s.loc, s.boot)
	if err != nil {
		return err
	}
	s.adopt(snap)
	freed := 0
	for _, rec := range s.records {
		if rec.Netns.isReal() && !rec.permanent() && rec.earlierBoot(s.boot) {
			if addrs := rec.addrs(); s.remove(rec, addrs) == nil {
				freed += len(addrs)
			}
		}
	}
	if freed > 0 {
		pluginlog.Printf("network %s: reclaimed %d leases from an earlier boot", s.loc.Network, freed)
	}
	return nil
}

// adopt writes what snap says is amiss. Failures only leave the store unsealed,
// so that addresses can be released on a full disk.
func (s *Store) adopt(snap *snapshot) {
	s.records, s.changed = snap.records, true
	errs := []error{os.MkdirAll(s.loc.indexDir(), 0o700)}
	for _, path := range snap.litter {
		errs = append(errs, os.RemoveAll(path))
	}
	for owner := range snap.resave {
		errs = append(errs, s.save(snap.records[owner]))
	}
	for addr, rec := range snap.rewrite {
		path := s.loc.leasePath(addr)
		g := rec.Grants[slices.Index(rec.addrs(), addr)]
		err := overwriteFile(path, []byte(rec.content()))
		if err == nil {
			pluginlog.Printf("network %s: restored the damaged lease of %s to %s", s.loc.Network, addr, rec.ContainerID)
			err = os.Chtimes(path, time.Time{}, g.time())
		}
		errs = append(errs, err)
	}
	s.unsound = s.unsound || errors.Join(errs...) != nil
}
