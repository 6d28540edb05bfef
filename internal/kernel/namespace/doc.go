// Package namespace finds the paths of network namespaces, and opens them.
package namespace
