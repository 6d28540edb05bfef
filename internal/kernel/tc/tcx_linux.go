package tc

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program is a BPF program that somebody has attached to a device by tcx. Such programs run
// before all tc filters, and one that passes its verdict on a packet hides it from them.
type Program struct {
	ID   uint32
	Name string // the kernel keeps 15 characters of it
}

func (p Program) String() string {
	if p.Name == "" {
		return fmt.Sprint("number ", p.ID)
	}
	return fmt.Sprintf("%s (number %d)", p.Name, p.ID)
}

// Attached returns the tcx programs of a device, ingress first. Kernels before 6.6 have none.
func Attached(index int) (programs []Program, err error) {
	var ids [64]uint32 // the most that a hook can have
	var pinned runtime.Pinner
	defer pinned.Unpin()
	for _, hook := range []uint32{unix.BPF_TCX_INGRESS, unix.BPF_TCX_EGRESS} {
		query := struct {
			index, hook, _, _ uint32
			ids               uint64
			count, _          uint32
			_                 [4]uint64 // the kernel writes the last, a revision
		}{index: uint32(index), hook: hook, ids: uint64(pin(&pinned, &ids)), count: uint32(len(ids))}
		_, err := bpf(unix.BPF_PROG_QUERY, &query)
		errno, _ := errors.AsType[unix.Errno](err)
		if noHook := []unix.Errno{unix.EINVAL, unix.ENOSYS, unix.ENOENT, unix.ENODEV}; slices.Contains(noHook, errno) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("list the tcx programs of device %d: %w", index, err)
		}
		for _, id := range ids[:query.count] {
			programs = append(programs, Program{id, programName(id)})
		}
	}
	return programs, nil
}

// programName is empty for a program that has gone meanwhile.
func programName(id uint32) string {
	fd, err := bpf(unix.BPF_PROG_GET_FD_BY_ID, &struct{ id, _, _ uint32 }{id: id})
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var info struct { // the start of bpf_prog_info
		_    [8]uint64
		name [unix.BPF_OBJ_NAME_LEN]byte
	}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	_, _ = bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
		fd, size uint32
		info     uint64
	}{uint32(fd), uint32(unsafe.Sizeof(info)), uint64(pin(&pinned, &info))})
	return unix.ByteSliceToString(info.name[:])
}
