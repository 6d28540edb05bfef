package tc

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Program is another owner's code that meets a device's packets before our filters do. If it
// passes its verdict on a packet, they never see that.
type Program struct {
	Name string // of which the kernel may keep only 15 characters
	Hook string // how it is attached
}

func (p Program) String() string { return p.Name + " (" + p.Hook + ")" }

// Ahead returns the programs that run before a device's filters of the given priority.
func Ahead(c *rtnl.Conn, link netlink.Link, priority uint16) ([]Program, error) {
	programs, err := attachedByTCX(link.Attrs().Index)
	if err != nil {
		return nil, err
	}
	if xdp := link.Attrs().Xdp; xdp != nil && xdp.Attached {
		programs = append(programs, Program{cmp.Or(programName(xdp.ProgId), "a program"), "XDP"})
	}
	for _, parent := range []uint32{netlink.HANDLE_MIN_INGRESS, netlink.HANDLE_MIN_EGRESS} {
		filters, err := c.Filters(link.Attrs().Index, parent)
		if err != nil {
			return nil, err
		}
		// Within one priority the newest filter runs first, so a filter of ours that is yet to come will.
		ours := slices.IndexFunc(filters, func(f rtnl.Filter) bool { return strings.HasPrefix(f.Name, namePrefix) })
		for i, f := range filters {
			if i < ours || f.Priority < priority {
				programs = append(programs, Program{cmp.Or(f.Name, "a "+f.Kind+" filter"), fmt.Sprint("tc, priority ", f.Priority)})
			}
		}
	}
	return programs, nil
}

// attachedByTCX lists ingress first. Kernels before 6.6 have no such hook.
func attachedByTCX(index int) (programs []Program, err error) {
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
			programs = append(programs, Program{cmp.Or(programName(id), fmt.Sprint("number ", id)), "tcx"})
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
