// Package namespace opens network namespaces by path.
package namespace
