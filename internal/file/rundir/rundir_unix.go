//go:build unix

package rundir

// Root returns the directory of Causeway's runtime files.
func Root() string { return "/run/causeway" }
