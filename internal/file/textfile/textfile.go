// Package textfile turns files that people write, with any editor or shell,
// into UTF-8 with Unix line ends.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

// Read returns the decoded content of path, which may hold at most limit
// bytes. Errors name the file, and one for a missing file is fs.ErrNotExist.
func Read(path string, limit int64) ([]byte, error) {
	data, err := ReadRaw(path, limit)
	if err != nil {
		return nil, err
	}
	if data, err = Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// ReadRaw is Read without the decoding.
func ReadRaw(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes: check that it is the right file", path, limit)
	}
	return data, nil
}

// Encoding names an encoding that Decode accepts and most programs do not. It
// is empty for plain UTF-8.
func Encoding(data []byte) string {
	switch {
	case utf16Order(data) != nil:
		return "UTF-16"
	case bytes.HasPrefix(data, []byte("\ufeff")):
		return "UTF-8 with a byte-order mark"
	}
	return ""
}

// Decode accepts UTF-8 and UTF-16 of either byte order, with or without a
// byte-order mark. The result has no mark, and every line end is "\n". An error
// gives the line and column of the first character that is not text.
func Decode(data []byte) ([]byte, error) {
	var whole bool
	if order := utf16Order(data); order == nil {
		data, whole = validPrefix(data)
	} else {
		data, whole = fromUTF16(data, order)
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if i := bytes.IndexByte(data, 0); i >= 0 {
		data, whole = data[:i], false
	}
	if !whole {
		line, column := Position(data, len(data))
		return nil, fmt.Errorf("line %d, column %d: not UTF-8 or UTF-16 text: save the file as UTF-8", line, column)
	}
	return data, nil
}

// Position returns the line and column, both from 1, of a byte offset in
// decoded text.
func Position(text []byte, offset int) (line, column int) {
	before := text[:max(0, min(offset, len(text)))]
	start := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[start:]) + 1
}

// utf16Order recognises UTF-16 by its mark, or by the zero byte of a first
// character that is ASCII. It returns nil for anything else.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 converts data up to its first fault, and reports whether that was
// all of it.
func fromUTF16(data []byte, order binary.ByteOrder) (text []byte, whole bool) {
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				return text, false
			}
			data = data[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return text, false
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, len(data) == 0
}

// validPrefix is like fromUTF16 for UTF-8.
func validPrefix(data []byte) (text []byte, whole bool) {
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size == 1 {
			return data[:i], false
		}
		i += size
	}
	return data, true
}
