package install

import (
	"bytes"
	"os"
	"testing"
)

func TestV1RecordOpensWhole(t *testing.T) {
	const path = "../../e2e/compat/testdata/v1/install.record"
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := readRecord(path)
	if err != nil || !bytes.Equal(r.encode(), want) {
		t.Errorf("got %s, %v; want %s", r.encode(), err, want)
	}
	if confRecord != ".causeway-conf.record" || binRecord != ".causeway-bin.record" {
		t.Error("the records of earlier versions would not be found")
	}
}
