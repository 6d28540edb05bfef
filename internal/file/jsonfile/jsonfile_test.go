package jsonfile

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

type sample struct {
	Name  string   `json:"name"`
	Count int      `json:"count"`
	Items []sample `json:"items"`
	Flags int      `json:",omitempty"`
}

func TestAMistakeIsNamedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "1:1: not valid JSON",
		"{\n  \"name\": \"é\",\n}":            "3:1: not valid JSON: invalid character '}' looking for beginning of object key string (remove the comma before it)",
		"{\"name\": \"é\" // x\n}":            "1:14: not valid JSON",
		"{'name': 1}":                         "use plain double quotes",
		"{\n\"count\": \"1\"}":                "2:12: count has a JSON string: write a whole number",
		"{\"items\": [{}, {\n \"nume\": 1}]}": `2:2: unknown key "nume" in items[1]: did you mean "name"?`,
		`{"Flag": 1}`:                         `did you mean "Flags"?`,
		`{"name": "a", "N\u0061me": "b"}`:     `1:15: key "Name" is given twice`,
		strings.Repeat(`{"items":[`, 40) + strings.Repeat(`]}`, 40): "nested more than 64",
	} {
		if err := DecodeStrict([]byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: error %v, want %q", text, err, want)
		}
	}
}

func FuzzDecodeAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(`{"name": "a\"\\", "count": -1e0, "items": [{"x": [true, null, {}]}]}`))
	f.Add([]byte(`{"": {"": []}} `))
	f.Fuzz(func(t *testing.T, data []byte) {
		var want sample
		wantErr := json.Unmarshal(data, &want)
		for _, strict := range []bool{false, true} {
			var got sample
			err := map[bool]func([]byte, any) error{false: Decode, true: DecodeStrict}[strict](data, &got)
			at, placed := errors.AsType[*Error](err)
			switch {
			case err == nil && (wantErr != nil || !reflect.DeepEqual(got, want)):
				t.Errorf("got %+v; want %+v, %v", got, want, wantErr)
			case err != nil && (!placed || at.Line < 1 || at.Column < 1):
				t.Errorf("an error with no place: %v", err)
			case err != nil && wantErr == nil && !strict && !strings.Contains(at.Problem, "nested"):
				t.Errorf("refused good JSON: %v", err)
			}
		}
	})
}
