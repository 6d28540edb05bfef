// Package compat keeps, in testdata, files as users and earlier versions wrote
// them. Every later version must open them whole: add fixtures, and never edit
// one. Formats that are private to a package are tested there, in compat_test.go
// or compat_linux_test.go.
package compat
