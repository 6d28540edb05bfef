// Package textfile reads files that people write, as UTF-8 with Unix line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// ErrNotText is in the error for content that has a NUL or is not valid UTF-8.
var ErrNotText = errors.New("not UTF-8 text, or UTF-16 with a byte-order mark: save the file as UTF-8")

// Read returns the decoded content of a regular file of at most limit bytes,
// and refuses invalid UTF-8. Errors name the file, and the one for a missing
// file is fs.ErrNotExist.
func Read(path string, limit int64) ([]byte, error) {
	data, err := ReadRaw(path, limit)
	if err != nil {
		return nil, err
	}
	return validText(path, data)
}

// ReadRaw is Read without the decoding.
func ReadRaw(path string, limit int64) ([]byte, error) {
	f, err := regularfile.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAtMost(f, limit)
}

func readAtMost(f *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes: check that it is the right file", f.Name(), limit)
	}
	return data, nil
}

func validText(path string, data []byte) ([]byte, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	_, valid, err := transform.Bytes(encoding.UTF8Validator, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, notText(text, valid))
	}
	return text, nil
}

// Decode removes a byte-order mark, converts from UTF-16 if the mark says so,
// and makes every line end "\n". It refuses a NUL. Other bytes pass unchanged,
// so a format may allow comments in any encoding.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, notText(text, i)
	}
	return text, nil
}

func notText(text []byte, offset int) error {
	line, column := Position(text, offset)
	return fmt.Errorf("line %d, column %d: %w", line, column, ErrNotText)
}

// Position returns the line and column, both from 1, of a byte offset in
// decoded text.
func Position(text []byte, offset int) (line, column int) {
	before := text[:max(0, min(offset, len(text)))]
	start := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[start:]) + 1
}

// ByteOrderMark names the encoding that data's byte-order mark declares, and is
// empty if there is no mark. It is for warnings about programs that accept none.
func ByteOrderMark(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return "UTF-16"
	case bytes.HasPrefix(data, []byte("\ufeff")):
		return "UTF-8 with a byte-order mark"
	}
	return ""
}
