package tc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// VerifierError is the kernel's refusal of a program.
type VerifierError struct {
	Cause error
	Log   []string // the verifier's lines; the reason is in the last ones
}

func (e *VerifierError) Error() string {
	const shown = 6
	return fmt.Sprintf("%v: the verifier says: %s", e.Cause, strings.Join(e.Log[max(0, len(e.Log)-shown):], "; "))
}

func (e *VerifierError) Unwrap() error { return e.Cause }

// liftMemlockLimit is for kernels before 5.11, which count the maps and programs of all root's
// processes against the caller's RLIMIT_MEMLOCK. If it fails, a load may still succeed.
var liftMemlockLimit = sync.OnceFunc(func() {
	_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
})

// load gives the filter to the kernel, and returns its file descriptor.
func (f Filter) load() (int, error) {
	liftMemlockLimit()
	code := f.code
	if len(f.table) > 0 {
		table, err := createMap(f.table)
		if err != nil {
			return 0, fmt.Errorf("create its map: %w", err)
		}
		defer unix.Close(table) // the program keeps it alive
		code = slices.Clone(code)
		for _, at := range f.tableUses {
			binary.NativeEndian.PutUint32(code[at*instructionSize+4:], uint32(table))
		}
	}
	fd, err := loadProgram(code, nil)
	if err == nil {
		return fd, nil
	}
	// Logging slows the verifier down, so it is asked for only after a failure.
	log := make([]byte, 4<<20)
	if fd, again := loadProgram(code, log); again == nil {
		return fd, nil
	}
	if text := strings.TrimSpace(unix.ByteSliceToString(log)); text != "" {
		return 0, &VerifierError{err, strings.Split(text, "\n")}
	}
	return 0, err
}

func loadProgram(code, log []byte) (int, error) {
	var license byte // an empty string: none of the helpers in use is GPL-only
	var pinned runtime.Pinner
	defer pinned.Unpin()
	attr := netlink.BPFAttr{
		ProgType: unix.BPF_PROG_TYPE_SCHED_CLS, InsnCnt: uint32(len(code) / instructionSize),
		Insns: pin(&pinned, &code[0]), License: pin(&pinned, &license),
	}
	if log != nil {
		attr.LogLevel, attr.LogSize, attr.LogBuf = 1, uint32(len(log)), pin(&pinned, &log[0])
	}
	for {
		fd, err := bpf(unix.BPF_PROG_LOAD, &attr)
		if !errors.Is(err, unix.EAGAIN) { // a signal interrupted the verifier
			return fd, err
		}
	}
}

func createMap(entries []tableEntry) (int, error) {
	var entry tableEntry
	fd, err := bpf(unix.BPF_MAP_CREATE, &struct{ kind, keySize, valueSize, maxEntries uint32 }{
		unix.BPF_MAP_TYPE_HASH, uint32(unsafe.Sizeof(entry.key)), uint32(unsafe.Sizeof(entry.value)), uint32(len(entries)),
	})
	if err != nil {
		return 0, err
	}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	update := struct {
		fd, _             uint32
		key, value, flags uint64
	}{fd: uint32(fd), key: uint64(pin(&pinned, &entry.key)), value: uint64(pin(&pinned, &entry.value))}
	for _, entry = range entries {
		if _, err := bpf(unix.BPF_MAP_UPDATE_ELEM, &update); err != nil {
			unix.Close(fd)
			return 0, err
		}
	}
	return fd, nil
}

// pin returns an address that stays valid while the kernel uses it.
func pin[T any](pinned *runtime.Pinner, pointer *T) uintptr {
	pinned.Pin(pointer)
	return uintptr(unsafe.Pointer(pointer))
}

func bpf[T any](command uintptr, attr *T) (int, error) {
	fd, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
