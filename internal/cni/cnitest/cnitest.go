// Package cnitest helps the plugins' unit tests.
package cnitest

import (
	"encoding/json"
	"os"
	"testing"
)

// FirstPlugin returns the config that a runtime gives the first plugin of a conflist.
func FirstPlugin(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var list struct{ Plugins []json.RawMessage }
	if err := json.Unmarshal(data, &list); err != nil {
		t.Fatal(err)
	}
	return append([]byte(`{"cniVersion": "1.0.0", "name": "causeway",`), list.Plugins[0][1:]...)
}
