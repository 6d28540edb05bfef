package ipam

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
	got := fmt.Sprintln(c.location.Dir(), c.sets[0][0].Subnet, c.sets[0][0].span, c.sets[1][0].Subnet, c.exclude.Prefixes(), c.routes[0].Dst.String(), c.resolvConf)
	const want = `/srv/leases/causeway {10.127.66.0/24 10.127.66.254 false} 10.127.66.10-10.127.66.99 {fd00:127:0:42::/64 fd00:127:0:42::1 true} [10.127.66.16/28] 0.0.0.0/0 /etc/resolv.conf`
	if got != want+"\n" {
		t.Errorf("got %swant %s", got, want)
	}
}
