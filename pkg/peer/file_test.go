package peer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWriteFileWritesOnlyWhatReadFileAccepts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "peers.json")
	// Each entry takes 13 bytes, or 22 with indentation.
	withGateways := func(n int) []Spec { return []Spec{{Name: "b", Gateways: slices.Repeat([]string{"192.0.2.10"}, n)}} }
	const fitsCompact = maxFileSize / 20
	if err := WriteFile(path, withGateways(fitsCompact)); err != nil {
		t.Fatal(err)
	}
	err := WriteFile(path, withGateways(maxFileSize/12))
	if err == nil || !strings.Contains(err.Error(), "more than the limit") {
		t.Errorf("a file above the limit gave %v", err)
	}
	specs, err := ReadFile(path)
	if err != nil || len(specs[0].Gateways) != fitsCompact {
		t.Errorf("the first content was not read back: %v", err)
	}
}
