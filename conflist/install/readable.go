package install

import (
	"encoding/json"
	"fmt"

	"github.com/causeway-cni/causeway/internal/file/jsonfile"
)

// maxConflistSize is the most that conflist.Load reads.
const maxConflistSize = 16 << 20

// checkReadable refuses a conflist that Causeway's own commands could not read
// back. A copy of another plugin's file can exceed their limits.
func checkReadable(name string, data []byte) error {
	const fix = "shorten the config of the plugins that it copies"
	if len(data) > maxConflistSize {
		return fmt.Errorf("%s would have %d bytes, more than the limit of %d: %s", name, len(data), maxConflistSize, fix)
	}
	if err := jsonfile.Decode(data, new(json.RawMessage)); err != nil {
		return fmt.Errorf("%s would be unreadable at %w: %s", name, err, fix)
	}
	return nil
}
