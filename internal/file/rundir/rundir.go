// Package rundir locates the files that last no longer than the kernel state
// that they describe: locks, records of what was applied, and the log.
package rundir
