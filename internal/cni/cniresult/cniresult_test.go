package cniresult

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
)

func printed(t *testing.T, write func() error) (value any) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stdout := os.Stdout
	os.Stdout = file
	err, os.Stdout = write(), stdout
	data, _ := os.ReadFile(file.Name())
	if err != nil || json.Unmarshal(data, &value) != nil {
		t.Fatalf("printed %q: %v", data, err)
	}
	return value
}

func TestAResultIsPrintedAsTheLibraryPrintsIt(t *testing.T) {
	const addresses = `"interfaces": [{"name": "eth0", "mtu": 1450, "sandbox": "/run/netns/a"}],
		"ips": [{"address": "10.0.0.2/24", "gateway": "10.0.0.1", "interface": 0}], "routes": [{"dst": "10.71.0.0/18", "gw": "10.0.0.1"}]`
	for _, version := range []string{"0.3.1", "0.4.0", "1.0.0", "1.1.0"} {
		for _, text := range []string{`{` + addresses + `}`, `{"cniVersion": "0.4.0", ` + addresses + `, "dns": {"nameservers": ["10.0.0.10"]}}`} {
			result, err := Parse(version, []byte(text))
			if err != nil || len(result.IPs) != 1 || result.IPs[0].Address.String() != "10.0.0.2/24" {
				t.Fatalf("%s as %s: got %v, %v", text, version, result, err)
			}
			got := printed(t, func() error { return Print(result, version) })
			if want := printed(t, func() error { return types.PrintResult(result, version) }); !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %s:\ngot  %v\nwant %v", text, version, got, want)
			}
		}
	}
}

func TestParseTakesTheOldestFormAndRefusesAnUnknownOne(t *testing.T) {
	if result, err := Parse("0.2.0", []byte(`{"ip4": {"ip": "10.0.0.2/24"}}`)); err != nil || len(result.IPs) != 1 {
		t.Errorf("got %v, %v", result, err)
	}
	for _, text := range []string{`{"cniVersion": "9.0.0"}`, `[]`, `null`, `{"cniVersion": "0.2.0", "ip4": {"ip": "10.0.0.2/24", "routes": [null]}}`, `{"ips": [{"address": "x"}]}`} {
		if _, err := Parse("1.0.0", []byte(text)); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}
