package veth

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/conntrack"
)

// quarantine is how long after a pod's DEL other programs' rules, such as a Service's,
// may still send new flows to its address.
const quarantine = time.Minute

// history is a directory that records which addresses may still have UDP conntrack
// entries of an earlier pod. Deleting those makes the kernel walk its whole table, which
// takes longer than the rest of an ADD. So DEL does it, while it waits for the link's
// deletion, and ADD only if no DEL is known to have left the address clean. An address
// has a file in "held" from ADD to DEL, and then in "freed".
type history string

func (h history) path(state string, addr netip.Addr) string {
	return filepath.Join(string(h), state, addr.String())
}

// mark fails if the address is in that state already.
func (h history) mark(state string, addr netip.Addr) error {
	path := h.path(state, addr)
	err := unix.Mknod(path, unix.S_IFREG|0o600, 0)
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		err = unix.Mknod(path, unix.S_IFREG|0o600, 0)
	}
	return err
}

func isRecent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) < quarantine
}

// take marks addresses as held, and deletes the UDP conntrack entries of any that may
// have some.
func (h history) take(addrs []netip.Addr) error {
	var suspect []netip.Addr
	for _, addr := range addrs {
		if h.mark("held", addr) != nil || isRecent(h.path("freed", addr)) {
			suspect = append(suspect, addr)
		}
	}
	return conntrack.DeleteUDP(suspect)
}

// free deletes the UDP conntrack entries of a detached pod's addresses. If that fails,
// the address stays in "held", and its next ADD deletes them.
func (h history) free(addrs []netip.Addr) {
	if len(addrs) == 0 {
		return
	}
	freed := filepath.Join(string(h), "freed")
	entries, _ := os.ReadDir(freed)
	for _, e := range entries {
		if path := filepath.Join(freed, e.Name()); !isRecent(path) {
			os.Remove(path)
		}
	}
	if conntrack.DeleteUDP(addrs) != nil {
		return
	}
	for _, addr := range addrs {
		os.Remove(h.path("freed", addr))
		if h.mark("freed", addr) == nil {
			os.Remove(h.path("held", addr))
		}
	}
}

// adopt marks as held the addresses of new segments that already have conntrack entries.
func (h history) adopt(segments []segment) error {
	if len(segments) == 0 {
		return nil
	}
	seen := map[netip.Addr]bool{}
	note := func(addr netip.Addr) bool {
		if !seen[addr] && slices.ContainsFunc(segments, func(s segment) bool { return s.Subnet.Contains(addr) }) {
			seen[addr] = true
			_ = h.mark("held", addr) // take treats an address that it cannot mark as suspect
		}
		return false
	}
	_, err := conntrack.List(func(e conntrack.Entry) bool { return e.Protocol == unix.IPPROTO_UDP && e.Involves(note) })
	return err
}
