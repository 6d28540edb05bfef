package doctor

import (
	"time"

	"golang.org/x/sys/unix"
)

func uptime() time.Duration {
	var since unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &since) // every kernel that Go runs on has this clock
	return time.Duration(since.Nano())
}
