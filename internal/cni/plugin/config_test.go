package plugin

import (
	"testing"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

func TestAConfigErrorNamesTheKeyAsItIsWritten(t *testing.T) {
	type addressRange struct {
		Subnet string `json:"subnet"`
	}
	var config struct {
		IPAM *struct {
			addressRange
			Ranges [][]struct{ addressRange } `json:"ranges"`
		} `json:"ipam"`
	}
	for text, want := range map[string]string{
		`{"ipam": {"subnet": 5}}`:                 "ipam.subnet has a JSON number: write a string in double quotes",
		`{"ipam": {"ranges": [[{"subnet": 5}]]}}`: "ipam.ranges.subnet has a JSON number: write a string in double quotes",
		`{"ipam": {"ranges": [{}]}}`:              "ipam.ranges has a JSON object: write a list of lists, such as [[{...}]]",
		`{"ipam": {"ranges": 5}}`:                 "ipam.ranges has a JSON number: write a list of lists, such as [[{...}]]",
	} {
		if err := DecodeConfig([]byte(text), &config); !cnierr.IsConfig(err) || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if err := DecodeConfig([]byte(`{"unknown": 1}`), &config); err != nil {
		t.Errorf("an unknown key gave %v", err)
	}
}
