// Package jsonfile decodes JSON that people write, with errors that say where
// the mistake is and what was probably meant.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// MaxDepth is the deepest nesting of objects and arrays that is accepted.
const MaxDepth = 64

// Error is a mistake at a known place.
type Error struct {
	Line, Column int    // from 1
	Problem      string // names the key where there is one
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Problem) }

func errorAt(data []byte, offset int, format string, args ...any) *Error {
	line, column := textfile.Position(data, offset)
	return &Error{line, column, fmt.Sprintf(format, args...)}
}

// Decode is json.Unmarshal with errors of type *Error and a limit on nesting.
// Unknown keys are ignored.
func Decode(data []byte, v any) error { return decode(data, v, nil) }

// DecodeStrict is Decode, but also refuses a key that v has no field for, and a
// key that is given twice.
func DecodeStrict(data []byte, v any) error { return decode(data, v, reflect.TypeOf(v)) }

func decode(data []byte, v any, strict reflect.Type) error {
	err := json.Unmarshal(data, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errorAt(data, int(syntax.Offset)-1, "not valid JSON: %s%s", syntax, hint(data, int(syntax.Offset)-1))
	}
	w := walker{data: data}
	if err := w.value(strict); err != nil {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errorAt(data, int(wrong.Offset)-1, "%s", explainMismatch(reflect.TypeOf(v), wrong))
	}
	return err
}

// hint explains a syntax error that other formats would allow, such as a comment.
func hint(data []byte, at int) string {
	if at < 0 || at >= len(data) {
		return ""
	}
	switch c := data[at]; {
	case (c == ']' || c == '}') && bytes.HasSuffix(bytes.TrimSpace(data[:at]), []byte(",")):
		return " (remove the comma before it)"
	case c == '/' || c == '#':
		return " (JSON has no comments)"
	case c == '\'' || c >= utf8.RuneSelf:
		return " (use plain double quotes and plain spaces)"
	}
	return ""
}
