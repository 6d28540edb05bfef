package nft

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Unsupported reports whether the error of a read says that the kernel has no
// nftables, or no netfilter netlink at all.
func Unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPROTONOSUPPORT)
}
