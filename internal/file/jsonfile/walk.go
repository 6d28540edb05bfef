package jsonfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// walker visits the keys of JSON that is known to be well-formed. encoding/json
// can refuse an unknown key, but cannot say where it is, nor notice a repeat.
type walker struct {
	data   []byte
	at     int
	path   []step
	fields map[reflect.Type]fields
}

type step struct {
	key   string
	index int // the position in a list, used if key is empty
}

type fields struct {
	names []string
	types []reflect.Type
}

// value advances past one JSON value. It checks the keys against t unless t is nil.
func (w *walker) value(t reflect.Type) error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	c := w.next()
	if (c == '{' || c == '[') && len(w.path) >= MaxDepth {
		return errorAt(w.data, w.at, "nested more than %d levels deep", MaxDepth)
	}
	switch c {
	case '{':
		return w.object(t)
	case '[':
		return w.array(t)
	case '"':
		w.text()
	default:
		for w.at < len(w.data) && !strings.ContainsRune(",]} \t\r\n", rune(w.data[w.at])) {
			w.at++
		}
	}
	return nil
}

func (w *walker) array(t reflect.Type) error {
	var elem reflect.Type
	if t != nil && t.Kind() == reflect.Slice {
		elem = t.Elem()
	}
	w.at++
	for i := 0; w.next() != ']'; i++ {
		if err := w.child(step{index: i}, elem); err != nil {
			return err
		}
	}
	w.at++
	return nil
}

func (w *walker) object(t reflect.Type) error {
	known := w.fieldsOf(t)
	seen := make([]bool, len(known.names))
	w.at++
	for w.next() != '}' {
		start := w.at
		key := w.key()
		var field reflect.Type
		if known.names != nil {
			i := slices.IndexFunc(known.names, func(name string) bool { return strings.EqualFold(name, key) })
			if i < 0 {
				nearest, _ := Nearest(key, known.names)
				return errorAt(w.data, start, "unknown key %.64q%s: did you mean %q?", key, w.place(), nearest)
			}
			if seen[i] {
				return errorAt(w.data, start, "key %q is given twice%s: keep one", key, w.place())
			}
			seen[i], field = true, known.types[i]
		}
		if err := w.child(step{key: key}, field); err != nil {
			return err
		}
	}
	w.at++
	return nil
}

func (w *walker) child(s step, t reflect.Type) error {
	w.path = append(w.path, s)
	err := w.value(t)
	w.path = w.path[:len(w.path)-1]
	return err
}

// next skips spaces and separators and returns the byte that follows them.
func (w *walker) next() byte {
	for ; ; w.at++ {
		switch c := w.data[w.at]; c {
		case ' ', '\t', '\r', '\n', ',', ':':
		default:
			return c
		}
	}
}

// text advances past a string and returns it with its quotes.
func (w *walker) text() []byte {
	start := w.at
	for w.at++; w.data[w.at] != '"'; w.at++ {
		if w.data[w.at] == '\\' {
			w.at++
		}
	}
	w.at++
	return w.data[start:w.at]
}

func (w *walker) key() string {
	quoted := w.text()
	key := string(quoted[1 : len(quoted)-1])
	if strings.Contains(key, `\`) {
		_ = json.Unmarshal(quoted, &key) // the input is known to be well-formed
	}
	return key
}

func (w *walker) place() string {
	var b strings.Builder
	for _, s := range w.path {
		if s.key == "" {
			fmt.Fprintf(&b, "[%d]", s.index)
		} else {
			b.WriteString("." + s.key)
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return " in " + strings.TrimPrefix(b.String(), ".")
}

func (w *walker) fieldsOf(t reflect.Type) fields {
	if t == nil || t.Kind() != reflect.Struct {
		return fields{}
	}
	known, ok := w.fields[t]
	if ok {
		return known
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "-" && f.IsExported() && (name != "" || !f.Anonymous) {
			known.names, known.types = append(known.names, cmp.Or(name, f.Name)), append(known.types, f.Type)
		}
	}
	if w.fields == nil {
		w.fields = map[reflect.Type]fields{}
	}
	w.fields[t] = known
	return known
}
