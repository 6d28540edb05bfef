package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// The fixture lists the store's files, since git would keep neither their times
// nor, on Windows, their names.
func TestV1StoreOpensWhole(t *testing.T) {
	var files []struct {
		Path, Content string
		Written       int64
	}
	data, err := os.ReadFile("../../e2e/compat/testdata/v1/leases.json")
	if err := errors.Join(err, json.Unmarshal(data, &files)); err != nil {
		t.Fatal(err)
	}
	loc := Location{t.TempDir(), "causeway"}
	for _, f := range files {
		path := filepath.Join(loc.DataDir, f.Path)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(f.Content), 0o600), os.Chtimes(path, time.Time{}, time.Unix(0, f.Written)))
		if err != nil {
			t.Fatal(err)
		}
		if rec, err := readRecord(path); err == nil {
			if again, _ := json.Marshal(rec); string(again) != f.Content {
				t.Errorf("the record %s reads as %s", f.Content, again)
			}
		}
	}
	s, leases, err := OpenAll(loc)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	got := fmt.Sprintln(s.Cursor(0), s.Cursor(1))
	for _, l := range leases {
		got += fmt.Sprintf("%s %s %q %q %s\n", l.Addr, l.Owner, l.Pod, l.Netns, l.Reason)
	}
	const want = `10.127.66.2 fd00:127:0:42::2
10.127.66.2 {c0ffee eth0} "shop/web" "/run/netns/web" given out in an earlier boot
10.127.66.53 {causeway-reserved reserved} "" "" reserved by hand
fd00:127:0:42::2 {c0ffee eth0} "shop/web" "/run/netns/web" given out in an earlier boot
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
