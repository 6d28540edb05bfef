package lease

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/fnv"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// maxFormer bounds the earlier namespaces that a record remembers.
const maxFormer = 8

// record is the index's entry for one owner.
type record struct {
	Owner
	Pod string `json:"pod,omitempty"`
	// Boot is the boot in which the leases were granted or, if Foreign, first seen.
	Boot string `json:"boot"`
	// Foreign is set if nothing is known but what the lease files say.
	Foreign bool      `json:"foreign,omitempty"`
	Netns   namespace `json:"netns,omitzero"`
	Former  []string  `json:"former,omitempty"` // paths of the owner's earlier namespaces
	Adder   process   `json:"adder,omitzero"`
	Grants  []grant   `json:"leases"`
}

// grant ties a record to one lease file. A file with the same name and content
// but another time was written anew, perhaps for another namespace.
type grant struct {
	Addr    netip.Addr `json:"address"`
	Written int64      `json:"written"` // Unix nanoseconds
}

func (g grant) time() time.Time { return time.Unix(0, g.Written) }

// wrote allows for file systems that keep whole seconds.
func (g grant) wrote(f leaseFile) bool {
	return f.written.Equal(g.time()) || f.written.Equal(g.time().Truncate(time.Second))
}

func (r *record) addrs() []netip.Addr {
	var addrs []netip.Addr
	for _, g := range r.Grants {
		addrs = append(addrs, g.Addr)
	}
	return addrs
}

// recordName is a hash, since IDs can be longer than a file name, or differ
// only in case.
func recordName(owner Owner) string {
	h := fnv.New128a()
	h.Write([]byte(owner.content()))
	return hex.EncodeToString(h.Sum(nil))
}

func readRecord(path string) (*record, error) {
	data, err := regularfile.Read(path)
	if err != nil {
		return nil, err
	}
	rec := new(record)
	if err := json.Unmarshal(data, rec); err != nil {
		return nil, err
	}
	if recordName(rec.Owner) != filepath.Base(path) {
		return nil, errors.New("the record is another owner's")
	}
	return rec, nil
}

// find is lookup, falling back as host-local does on leases that name only the
// container.
func (s *Store) find(owner Owner) (*record, error) {
	rec, err := s.lookup(owner)
	if err != nil || len(rec.Grants) > 0 {
		return rec, err
	}
	return s.lookup(Owner{ContainerID: owner.ContainerID})
}

// lookup returns the owner's record, which agrees with the lease files. It is
// never nil, and has no grants if the owner has no lease.
func (s *Store) lookup(owner Owner) (*record, error) {
	none := &record{Owner: owner}
	if s.records == nil {
		rec, err := readRecord(filepath.Join(s.loc.indexDir(), recordName(owner)))
		if errors.Is(err, fs.ErrNotExist) {
			return none, nil
		}
		if err == nil && s.agrees(rec) {
			return rec, nil
		}
		if err := s.rebuild(); err != nil {
			return none, err
		}
	}
	if rec := s.records[owner]; rec != nil {
		return rec, nil
	}
	return none, nil
}

func (s *Store) agrees(rec *record) bool {
	for _, g := range rec.Grants {
		f, err := readLease(s.loc.leasePath(g.Addr))
		if err != nil || f.content != rec.content() || !g.wrote(f) {
			return false
		}
	}
	return true
}

// save writes rec, or removes it if it has no grants.
func (s *Store) save(rec *record) (err error) {
	s.changed = true
	defer func() { s.unsound = s.unsound || err != nil }()
	path := filepath.Join(s.loc.indexDir(), recordName(rec.Owner))
	if len(rec.Grants) == 0 {
		delete(s.records, rec.Owner)
		return removeFile(path)
	}
	if s.records != nil {
		s.records[rec.Owner] = rec
	}
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	return overwriteFile(path, data)
}

// seal notes that the index matches the lease files, by giving both directories
// one modification time that lies in the past and whose fraction of a second
// depends on the boot. Whoever then adds or removes a file breaks the seal,
// however soon: host-local, an operator, or one of us that is killed halfway.
// So does a reboot, after which unsynced files deserve no trust.
func seal(loc Location, boot string) {
	mark := time.Unix(time.Now().Unix()-2, bootFraction(boot))
	// A failure leaves the seal broken, which is only slower.
	_ = os.Chtimes(loc.indexDir(), time.Time{}, mark)
	_ = os.Chtimes(loc.Dir(), time.Time{}, mark)
}

func sealed(loc Location, boot string) bool {
	leases, err1 := os.Stat(loc.Dir())
	index, err2 := os.Stat(loc.indexDir())
	return directoryTimesAreExact && err1 == nil && err2 == nil &&
		leases.ModTime().Equal(index.ModTime()) &&
		int64(leases.ModTime().Nanosecond()) == bootFraction(boot)
}

// bootFraction is never zero, as it always is where times are whole seconds.
func bootFraction(boot string) int64 {
	h := fnv.New32a()
	h.Write([]byte(boot))
	return int64(1 + h.Sum32()%(1e9-1))
}

// addrOf returns the address that a lease file's name stands for.
func addrOf(loc Location, name string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(strings.ReplaceAll(name, "_", ":"))
	return addr, err == nil && filepath.Base(loc.leasePath(addr)) == name
}
