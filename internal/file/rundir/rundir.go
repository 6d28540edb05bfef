// Package rundir locates the runtime files: locks, records of what was applied,
// and the log. On Linux a reboot clears them, as it does the kernel state.
package rundir
