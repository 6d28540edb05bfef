package rundir

import (
	"cmp"
	"os"
	"path/filepath"
)

// Root returns the directory of Causeway's runtime files.
func Root() string {
	return filepath.Join(cmp.Or(os.Getenv("SystemDrive"), "C:")+`\`, "run", "causeway")
}
