package plugin

import (
	"encoding/json"
	"errors"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/jsonfile"
)

// DecodeConfig decodes a plugin's config and ignores unknown keys. An error has
// CNI code 7 and names the key. It gives no line or column, because the runtime
// has encoded the config again.
func DecodeConfig(data []byte, into any) error {
	if json.Unmarshal(data, into) == nil {
		return nil // only a config with a mistake pays for jsonfile's second pass
	}
	err := jsonfile.Decode(data, into)
	if mistake, ok := errors.AsType[*jsonfile.Error](err); ok {
		return cnierr.Config("%s", mistake.Problem)
	}
	return cnierr.Config("read the config: %w", err)
}
