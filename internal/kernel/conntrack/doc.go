// Package conntrack reads and deletes the kernel's connection tracking entries.
// Entries are streamed, so memory does not grow with the table.
package conntrack
