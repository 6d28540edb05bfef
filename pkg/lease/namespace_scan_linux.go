package lease

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// namespaceScanLimit bounds the search, during which the store is locked.
const namespaceScanLimit = 10 * time.Second

// namespaceScan finds the namespaces that a thread, an open file or a mount keeps
// alive. It searches /proc once, and only when a namespace has lost its name.
type namespaceScan struct {
	holders  map[uint64][]string // by inode, paths that may lead to a namespace
	complete bool
	nsfs     uint64 // the device of all namespace files
}

func (s *namespaceScan) state(n namespace) (State, string) {
	if n.atPath() {
		return Alive, ""
	}
	if !n.leftPath() {
		return Unknown, "its namespace cannot be seen from this mount or PID namespace"
	}
	if s.holders == nil {
		s.scanProc()
	}
	unreachable := false
	for _, path := range s.holders[n.Inode] {
		inode, cookie, _ := inspect(path)
		if n.is(inode, cookie) {
			return Alive, "its namespace lives on at " + path
		}
		if inode == n.Inode {
			unreachable = false // the number has passed to a newer namespace
			break
		}
		unreachable = true
	}
	if unreachable || !s.complete {
		return Unknown, "its namespace has lost its name, but may still be in use"
	}
	return Dead, "its namespace is gone"
}

func (s *namespaceScan) scanProc() {
	s.holders = map[uint64][]string{}
	s.nsfs = idOf("/proc/thread-self/ns/net").Dev
	deadline := time.Now().Add(namespaceScanLimit)
	mountsSeen := map[fileID]bool{}
	pids := names("/proc")
	for _, pid := range pids {
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		if time.Now().After(deadline) {
			return
		}
		dir := "/proc/" + pid
		for _, tid := range names(dir + "/task") {
			s.noteFile(dir + "/task/" + tid + "/ns/net")
		}
		for _, fd := range names(dir + "/fd") {
			s.noteFile(dir + "/fd/" + fd)
		}
		if mounts := idOf(dir + "/ns/mnt"); !mountsSeen[mounts] {
			mountsSeen[mounts] = s.noteMounts(dir)
		}
	}
	// Only root sees the processes of other users.
	s.complete = len(pids) > 0 && os.Geteuid() == 0
}

func (s *namespaceScan) noteFile(path string) {
	var st unix.Statx_t
	// DONT_SYNC keeps a file on a dead server from stalling the search.
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &st)
	id := fileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}
	if errors.Is(err, unix.ENOSYS) {
		id = idOf(path)
	}
	if id.Dev == s.nsfs {
		s.holders[id.Inode] = append(s.holders[id.Inode], path)
	}
}

// noteMounts reports whether the process lived to show its mounts.
func (s *namespaceScan) noteMounts(procDir string) bool {
	table, err := os.ReadFile(procDir + "/mountinfo")
	for line := range strings.Lines(string(table)) {
		// The fourth field is "net:[inode]", and the fifth the mount point.
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 || !strings.HasPrefix(fields[3], "net:[") {
			continue
		}
		if inode, err := strconv.ParseUint(strings.Trim(fields[3], "net:[]"), 10, 64); err == nil {
			s.holders[inode] = append(s.holders[inode], procDir+"/root"+fields[4])
		}
	}
	return err == nil
}

// names lists a directory, which may vanish meanwhile.
func names(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	list, _ := f.Readdirnames(0)
	return list
}
