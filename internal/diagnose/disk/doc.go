// Package disk finds the full and read-only file systems that make every ADD fail.
package disk
