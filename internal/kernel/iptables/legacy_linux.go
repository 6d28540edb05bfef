package iptables

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

// From the kernel's ip_tables.h, ip6_tables.h and x_tables.h.
const (
	getInfo       = 64
	getEntries    = 65
	entriesHeader = 40 // struct ipt_get_entries
	targetName    = 2  // offsets in struct xt_entry_target
	targetData    = 32
	verdictDrop   = -1
)

// tableInfo is struct ipt_getinfo.
type tableInfo struct {
	Name          [32]byte
	ValidHooks    uint32
	First, Policy [unix.NF_INET_NUMHOOKS]uint32 // offsets of entries
	Entries, Size uint32
}

// legacyTable reads a table through a socket.
type legacyTable struct {
	fd, level int
	offsets   int // where an entry has the offsets of its target and its successor
	info      tableInfo
}

// openLegacy returns nil if the table does not exist. Asking the socket would
// create it, and with it work for every packet.
func (b Backend) openLegacy(name string) (*legacyTable, error) {
	t, domain, list := &legacyTable{level: unix.SOL_IP, offsets: 88}, unix.AF_INET, "ip_tables_names"
	if b.IPv6 {
		t, domain, list = &legacyTable{level: unix.SOL_IPV6, offsets: 140}, unix.AF_INET6, "ip6_tables_names"
	}
	names, err := os.ReadFile("/proc/thread-self/net/" + list)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !slices.Contains(strings.Fields(string(names)), name) {
		return nil, nil
	}
	if t.fd, err = unix.Socket(domain, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return nil, err
	}
	copy(t.info.Name[:], name)
	if err := t.readInfo(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *legacyTable) close() { unix.Close(t.fd) }

func (t *legacyTable) get(option int, buf unsafe.Pointer, size uint32) error {
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(t.fd), uintptr(t.level), uintptr(option),
		uintptr(buf), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return os.NewSyscallError("getsockopt", errno)
	}
	return nil
}

func (t *legacyTable) readInfo() error {
	return t.get(getInfo, unsafe.Pointer(&t.info), uint32(unsafe.Sizeof(t.info)))
}

// legacyChain is a user-defined chain.
type legacyChain struct {
	entries int  // its rules and its closing RETURN
	jumped  bool // to from the hook
}

// chains reads the whole table, and returns its user-defined chains and whether
// the hook's policy is DROP.
func (t *legacyTable) chains(hook Hook) (map[string]*legacyChain, bool, error) {
	for attempt := 0; ; attempt++ {
		buf := make([]byte, entriesHeader+t.info.Size)
		binary.NativeEndian.PutUint32(buf[copy(buf, t.info.Name[:]):], t.info.Size)
		err := t.get(getEntries, unsafe.Pointer(&buf[0]), uint32(len(buf)))
		if err == nil {
			chains, drops := t.parse(buf[entriesHeader:], hook)
			return chains, drops, nil
		}
		// EAGAIN says that the table has changed its size.
		if !errors.Is(err, unix.EAGAIN) || attempt == 20 {
			return nil, false, err
		}
		if err := t.readInfo(); err != nil {
			return nil, false, err
		}
	}
}

func (t *legacyTable) parse(blob []byte, hook Hook) (chains map[string]*legacyChain, drops bool) {
	first, policy := int(t.info.First[hook.number]), int(t.info.Policy[hook.number])
	chains, jumps, current := map[string]*legacyChain{}, map[int]bool{}, &legacyChain{}
	for at, next := 0, 0; at < len(blob); at = next {
		target := blob[at+int(binary.NativeEndian.Uint16(blob[at+t.offsets:])):]
		next = at + int(binary.NativeEndian.Uint16(blob[at+t.offsets+2:]))
		kind := unix.ByteSliceToString(target[targetName:targetData])
		if kind == "ERROR" { // heads each user-defined chain, all of which follow the built-in ones
			current = &legacyChain{jumped: jumps[next]}
			chains[unix.ByteSliceToString(target[targetData:])] = current
			continue
		}
		current.entries++
		if kind == "" && first <= at && at <= policy {
			verdict := int(int32(binary.NativeEndian.Uint32(target[targetData:])))
			jumps[verdict] = true
			drops = at == policy && verdict == verdictDrop
		}
	}
	return chains, drops
}

// probeLegacy reads the table, which the kernel only hands over whole, if its
// layout has changed since c was last seen in it.
func (b Backend) probeLegacy(c Chain) (State, error) {
	t, err := b.openLegacy(c.Hook.table)
	if t == nil {
		return State{}, err
	}
	defer t.close()
	memo, err := rundir.Path("iptables", fmt.Sprintf("%s%s-%s", c.stem(), b, c.Hook.table))
	if err != nil {
		return State{}, err
	}
	layout := func() []byte {
		encoded, _ := binary.Append([]byte(c.name()), binary.NativeEndian, &t.info)
		return encoded
	}
	if seen, _ := regularfile.Read(memo); bytes.Equal(seen, layout()) {
		return State{Hooked: true, Current: true}, nil
	}
	chains, drops, err := t.chains(c.Hook)
	ours := chains[c.name()]
	current := ours != nil && ours.jumped && ours.entries == len(c.Rules)+1
	if current && os.MkdirAll(filepath.Dir(memo), 0o700) == nil {
		_ = regularfile.Write(memo, layout(), 0o600) // without it the next call is slower, no more
	}
	return State{Hooked: true, drops: drops, Current: current}, err
}

func (b Backend) chainsLegacy(hook Hook) ([]string, error) {
	t, err := b.openLegacy(hook.table)
	if t == nil {
		return nil, err
	}
	defer t.close()
	chains, _, err := t.chains(hook)
	return slices.Collect(maps.Keys(chains)), err
}
