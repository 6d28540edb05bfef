package disk

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/cni/cnicache"
	"github.com/causeway-cni/causeway/internal/file/rundir"
	"github.com/causeway-cni/causeway/internal/shellword"
	"github.com/causeway-cni/causeway/pkg/lease"
)

// A Condition is what is wrong with a file system. It is empty if nothing is.
type Condition string

// The conditions.
const (
	ReadOnly   Condition = "is read-only"
	NoBlocks   Condition = "is full"
	NoInodes   Condition = "has no free inodes"
	Failing    Condition = "fails with I/O errors"
	NearlyFull Condition = "is nearly full" // root may still be able to write
)

// A Fault is a file system's condition, and the directories on it that an ADD writes to.
type Fault struct {
	Mount     string
	Dirs      []string
	Condition Condition
}

// Message has no figures, so that it stays the same while the fault does.
func (f Fault) Message() string {
	outcome := "so no new pod can start"
	if f.Condition == NearlyFull {
		outcome = "so new pods may fail to start"
	}
	return fmt.Sprintf("every ADD writes to %s, and the file system at %s %s, %s", strings.Join(f.Dirs, " and "), f.Mount, f.Condition, outcome)
}

// Fix ends with a command to run on the node.
func (f Fault) Fix() string {
	mount := shellword.Quote(f.Mount)
	switch f.Condition {
	case ReadOnly:
		return "unless dmesg shows that the disk has failed, run: mount -o remount,rw " + mount
	case Failing:
		return "repair or replace the disk; for the errors, run: dmesg --level=err"
	case NoInodes:
		return fmt.Sprintf("delete files there; to find them, run: du -x --inodes -d 2 %s | sort -n | tail", mount)
	}
	return fmt.Sprintf("free space there; to find what takes it, run: du -xah -d 2 %s | sort -h | tail", mount)
}

// Dirs returns the directories that an ADD on the network writes to.
func Dirs(network *conflist.Network) []string {
	var dirs []string
	for _, p := range network.Plugins {
		var config struct {
			DataDir string
			IPAM    struct{ DataDir string }
		}
		_ = json.Unmarshal(p.Config, &config) // a key of the wrong type stays empty
		ipam := p.IPAM()
		if p.Type == "flannel" {
			dirs, ipam = append(dirs, cmp.Or(config.DataDir, "/var/lib/cni/flannel")), cmp.Or(ipam, "host-local")
		}
		if ipam == "host-local" || ipam == "causeway-ipam" {
			dirs = append(dirs, lease.Location{DataDir: config.IPAM.DataDir, Network: network.Name}.Dir())
		}
	}
	dirs = append(dirs, filepath.Join(cnicache.Dir, "results"))
	if network.UsesCauseway() {
		dirs = append(dirs, rundir.Root())
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Find judges each directory, or the ancestor in which it would be made, by Read or Try.
func Find(dirs []string, judge func(dir string) Condition) (faults []Fault) {
	for _, dir := range dirs {
		existing := existingAncestor(dir)
		condition := judge(existing)
		if condition == "" {
			continue
		}
		mount := mountOf(existing)
		if i := slices.IndexFunc(faults, func(f Fault) bool { return f.Mount == mount }); i >= 0 {
			faults[i].Dirs = append(faults[i].Dirs, dir)
		} else {
			faults = append(faults, Fault{mount, []string{dir}, condition})
		}
	}
	return faults
}

const (
	filesOfADD = 3 // a lease, its index and the cached result, of a block each
	// ext4 counts as free up to this many blocks that not even root may take.
	ext4Withheld = 4096
	// XFS and btrfs refuse to write while they still count some space as free.
	tightBytes = 256 << 10
)

// Read judges by statfs, and writes nothing.
func Read(dir string) Condition {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return conditionOf(err)
	}
	switch {
	case fs.Flags&unix.ST_RDONLY != 0:
		return ReadOnly
	case fs.Blocks == 0: // it has no limit
	case fs.Bfree < filesOfADD, fs.Type == unix.EXT4_SUPER_MAGIC && fs.Bavail == 0 && fs.Bfree <= min(fs.Blocks/40, ext4Withheld)+filesOfADD:
		return NoBlocks
	}
	switch {
	case fs.Files != 0 && fs.Ffree < filesOfADD:
		return NoInodes
	case fs.Blocks != 0 && fs.Bavail*uint64(fs.Bsize) < tightBytes:
		return NearlyFull
	}
	return ""
}

// Try writes as much as an ADD does, and so also finds a quota, and an ext4 that has stopped
// after an error. Its files have no names, and their data never reach the disk.
func Try(dir string) Condition {
	counted := Read(dir)
	for range filesOfADD {
		f, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
		if err == nil {
			defer f.Close()
			_, err = f.Write(make([]byte, 4096))
		}
		switch condition := conditionOf(err); {
		case err == nil:
		case condition == "", condition == NoBlocks && counted == NoInodes: // some file systems have no O_TMPFILE
			return counted
		default:
			return condition
		}
	}
	return ""
}

func conditionOf(err error) Condition {
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.EROFS:
		return ReadOnly
	case unix.ENOSPC, unix.EDQUOT:
		return NoBlocks
	case unix.EIO, unix.EUCLEAN:
		return Failing
	}
	return ""
}

func existingAncestor(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return resolved
		}
	}
	return dir
}

// mountOf returns the mount point of a directory. Before Linux 5.8 it misses a bind mount.
func mountOf(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		var own, parent unix.Statx_t
		err := errors.Join(unix.Statx(unix.AT_FDCWD, dir, 0, 0, &own), unix.Statx(unix.AT_FDCWD, filepath.Dir(dir), 0, 0, &parent))
		if err != nil || own.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 || own.Dev_major != parent.Dev_major || own.Dev_minor != parent.Dev_minor {
			break
		}
	}
	return dir
}
