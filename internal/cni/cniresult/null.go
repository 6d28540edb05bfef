package cniresult

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

// CheckPrevious refuses a plugin's config whose prevResult has a null in a list.
// A config with no prevResult passes.
func CheckPrevious(config []byte) error {
	if !mentionsNull(config) {
		return nil
	}
	var keys struct {
		PrevResult json.RawMessage `json:"prevResult"`
	}
	_ = json.Unmarshal(config, &keys) // the plugin reports a malformed config
	if err := checkLists(keys.PrevResult); err != nil {
		return cnierr.Config("prevResult: %w", err)
	}
	return nil
}

// mentionsNull spares almost every call a second decoding.
func mentionsNull(data []byte) bool { return bytes.Contains(data, []byte("null")) }

// checkLists refuses a null in any list of a result, which the CNI library would
// decode as a nil pointer. A key whose value is null counts as absent.
func checkLists(result []byte) error {
	var value any
	if !mentionsNull(result) || json.Unmarshal(result, &value) != nil {
		return nil
	}
	if path, found := findNull(value); found {
		return fmt.Errorf("%s is null: correct the plugin that returned this result", strings.TrimPrefix(path, "."))
	}
	return nil
}

// findNull returns the path of the first null that is an element of a list.
func findNull(value any) (path string, found bool) {
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			path, found := findNull(element)
			if found || element == nil {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if path, found := findNull(value[key]); found {
				return "." + key + path, true
			}
		}
	}
	return "", false
}
