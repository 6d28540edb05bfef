package jsonfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// explainMismatch says which key of a value of type root has the wrong type, and
// what to write there.
func explainMismatch(root reflect.Type, wrong *json.UnmarshalTypeError) string {
	key, field := findField(root, wrong.Field)
	want := describe(wrong.Type)
	if wrong.Type.Kind() == reflect.Slice && isListOfLists(field) {
		want = "a list of lists, such as [[{...}]]"
	}
	return fmt.Sprintf("%s has a JSON %s: write %s", cmp.Or(key, "the top level"), wrong.Value, want)
}

// findField follows a path that encoding/json reported. It returns the path
// without the names of embedded structs, which are not keys, and the field's type.
func findField(t reflect.Type, path string) (string, reflect.Type) {
	var keys []string
	for name := range strings.SplitSeq(path, ".") {
		field := fieldNamed(t, name)
		if !field.Anonymous || field.Tag.Get("json") != "" {
			keys = append(keys, name)
		}
		t = field.Type
	}
	return strings.Join(keys, "."), t
}

// fieldNamed looks in the struct that t is or holds. It returns the zero value
// if there is no such field.
func fieldNamed(t reflect.Type, name string) reflect.StructField {
	for t != nil && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map) {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return reflect.StructField{}
	}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if cmp.Or(key, field.Name) == name {
			return field
		}
	}
	return reflect.StructField{}
}

func isListOfLists(t reflect.Type) bool {
	return t != nil && t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Slice && t.Elem() != reflect.TypeFor[json.RawMessage]()
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string in double quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list in square brackets"
	case reflect.Struct, reflect.Map:
		return "an object in braces"
	}
	return "a whole number without quotes"
}
