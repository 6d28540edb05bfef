package veth

import (
	"fmt"
	"testing"

	"github.com/causeway-cni/causeway/internal/cni/cnitest"
)

func TestV1ConfigOpensWhole(t *testing.T) {
	c, err := parseConfig(cnitest.FirstPlugin(t, "../../e2e/compat/testdata/v1/linux.conflist"))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(c.IPAM.Type, c.mtu, c.masquerade, c.exempt, c.dns.Nameservers)
	const want = `causeway-ipam 1400 iptables [10.127.64.0/18] [10.96.0.10]`
	if got != want+"\n" {
		t.Errorf("got %swant %s", got, want)
	}
}
