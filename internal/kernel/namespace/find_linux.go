package namespace

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// Mount is a bind mount of a network namespace.
type Mount struct {
	Inode uint64 // of the namespace
	Path  string // relative to the root of the process that has the mount
}

// unescape undoes the escapes of a path in mountinfo.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Mounts returns the network namespaces that are mounted for a process or thread,
// which is given by its directory in /proc.
func Mounts(procDir string) ([]Mount, error) {
	table, err := os.ReadFile(procDir + "/mountinfo")
	var mounts []Mount
	for line := range strings.Lines(string(table)) {
		// The fourth field is "net:[inode]", and the fifth is the mount point.
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 || !strings.HasPrefix(fields[3], "net:[") {
			continue
		}
		if inode, err := strconv.ParseUint(strings.Trim(fields[3], "net:[]"), 10, 64); err == nil {
			mounts = append(mounts, Mount{inode, unescape.Replace(fields[4])})
		}
	}
	return mounts, err
}

// Processes returns the directory in /proc of each process that the caller can see,
// the lowest ID first.
func Processes() ([]string, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	dirs := make([]string, len(pids))
	for i, pid := range pids {
		dirs[i] = "/proc/" + strconv.Itoa(pid)
	}
	return dirs, err
}
