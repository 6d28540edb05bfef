package rtnl

import (
	"bytes"
	"errors"
	"syscall"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// socket makes requests with one buffer, where the library allocates 64 kB for
// each answer. It never waits: the kernel answers inside the call that asks.
type socket struct {
	*nl.NetlinkSocket
	buffer []byte
}

// query sends one request, again if the list changed while it was being read.
func (s *socket) query(kind, flags int, parts ...nl.NetlinkRequestData) (replies [][]byte, err error) {
	for attempt := range 100 {
		time.Sleep(time.Duration(attempt/10) * time.Millisecond)
		req := nl.NewNetlinkRequest(kind, flags)
		req.Data = parts
		if _, err = unix.Write(s.GetFd(), req.Serialize()); err != nil {
			break
		}
		if replies, err = s.receive(req.Seq); !errors.Is(err, nl.ErrDumpInterrupted) {
			break
		}
	}
	return replies, err
}

func (s *socket) receive(seq uint32) (replies [][]byte, interrupted error) {
	for {
		n, _, err := unix.Recvfrom(s.GetFd(), s.buffer, unix.MSG_TRUNC)
		if err != nil {
			return nil, err
		}
		if n > len(s.buffer) {
			return nil, unix.EMSGSIZE
		}
		messages, err := syscall.ParseNetlinkMessage(bytes.Clone(s.buffer[:n]))
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			if m.Header.Seq != seq {
				continue
			}
			if m.Header.Flags&unix.NLM_F_DUMP_INTR != 0 {
				interrupted = nl.ErrDumpInterrupted
			}
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				if len(m.Data) >= 4 && nl.NativeEndian().Uint32(m.Data) != 0 {
					return nil, unix.Errno(-int32(nl.NativeEndian().Uint32(m.Data)))
				}
				return replies, interrupted
			}
			if replies = append(replies, m.Data); m.Header.Flags&unix.NLM_F_MULTI == 0 {
				return replies, nil
			}
		}
	}
}
