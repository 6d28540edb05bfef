package agent

import (
	"maps"
	"os"
	"testing"

	"github.com/go-logr/logr"
)

func TestRestoreKnowsWhichGatewaysAreConfirmed(t *testing.T) {
	const spec = `"networks": [{"remote": "10.1.0.0/16"}], "route": {"dev": "tun0"}`
	const state = `"network": "causeway", "choices": {"reported": {"gateway": "a"}, "silent": {"gateway": "b"}}, "peers": [
		{"spec": {"name": "reported", ` + spec + `}, "gateways": [{"name": "a", "addresses": ["192.0.2.1"], "source": "10.244.1.1"}]},
		{"spec": {"name": "silent", ` + spec + `}, "gateways": [{"name": "b", "addresses": ["192.0.2.2"]}]}]`
	for _, c := range []struct {
		name, confirmed string
		want            map[string]string
	}{
		{"the file lacks the key", "", map[string]string{"reported": "a"}},
		{"none is confirmed", `, "confirmed": {}`, nil},
		{"one is confirmed", `, "confirmed": {"silent": "b"}`, map[string]string{"silent": "b"}},
	} {
		l := &peersLoop{options: Options{StateDir: t.TempDir()}, log: logr.Discard()}
		if err := os.WriteFile(l.options.stateFile(), []byte("{"+state+c.confirmed+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		l.restore()
		if !l.known || !maps.Equal(l.Confirmed, c.want) {
			t.Errorf("%s: restored %t, with %v confirmed, want %v", c.name, l.known, l.Confirmed, c.want)
		}
	}
}
