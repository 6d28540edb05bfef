package install

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/conflist"
)

// chainBehind returns a node that chains behind a primary with one more key.
func chainBehind(t *testing.T, value string) *node {
	n := newNode(t, 1, files{"10-flannel.conflist": `{"name": "cbr0", "cniVersion": "1.0.0", "plugins": [{"type": "flannel", "x": ` + value + `}]}`})
	n.plugin("bin/flannel", chainVersions...)
	n.Subnets, n.Chain, n.LocalCIDRs = nil, true, []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}
	return n
}

func TestInstallWritesNoConflistThatCannotBeRead(t *testing.T) {
	nested := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	_ = chainBehind(t, nested(70, "1")).refuses("nested more than 64 levels")
	// Indentation makes each of these numbers more than 100 bytes long.
	_ = chainBehind(t, nested(50, strings.Repeat("1,", maxConflistSize/100)+"1")).refuses("more than the limit")

	n := chainBehind(t, "\"caf\xe9\"")
	if _, err := conflist.Load(n.install().File); err != nil {
		t.Errorf("the copy of a Latin-1 file: %v", err)
	}
	n.PeersFile = "/etc/caf\xe9.json"
	_ = n.refuses("--peers-file", "UTF-8")
}
