package textfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEveryEncodingReadsTheSame(t *testing.T) {
	const le, be = "a\x00\r\x00\n\x00\xe9\x00\x3d\xd8\x00\xde", "\x00a\x00\n\x00\xe9\xd8\x3d\xde\x00"
	for name, data := range map[string]string{
		"UTF-8": "a\né😀", "mark": "\ufeffa\né😀", "CRLF": "a\r\né😀", "CR": "a\ré😀",
		"UTF-16LE with mark": "\xff\xfe" + le, "UTF-16BE with mark": "\xfe\xff" + be,
	} {
		if got, err := Decode([]byte(data)); err != nil || string(got) != "a\né😀" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatIsNotTextIsLocated(t *testing.T) {
	for data, want := range map[string]string{
		"ab\r\né\xe9":                   "line 2, column 2",
		"ab\xc3":                        "line 1, column 3",
		"abc\x00":                       "line 1, column 4",
		"a\x00b\x00":                    "line 1, column 2", // UTF-16LE without a mark
		"\x00a\x00b":                    "line 1, column 1", // UTF-16BE without a mark
		"\xff\xfe\x00\x00a\x00\x00\x00": "line 1, column 1", // UTF-32
	} {
		got, err := validText("file", []byte(data))
		if !errors.Is(err, ErrNotText) || !strings.HasPrefix(err.Error(), "file: "+want) {
			t.Errorf("%q: got %q, %v; want an error at %s", data, got, err, want)
		}
	}
}

func TestReadKeepsItsLimitAndNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for data, ok := range map[string]bool{"1234": true, "12345": false, "12\xff": false} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path, 4)
		if ok && string(got) != data || !ok && (err == nil || !strings.Contains(err.Error(), path)) {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}

func FuzzDecodeGivesCleanText(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00"))
	f.Add([]byte("\ufeffa\r\nb"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := validText("file", data); err == nil && (!utf8.Valid(got) || bytes.ContainsAny(got, "\r\x00")) {
			t.Errorf("got %q", got)
		}
	})
}
