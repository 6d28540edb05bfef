package hns

import (
	"fmt"
	"testing"

	"github.com/causeway-cni/causeway/internal/cni/cnitest"
)

func TestV1ConfigOpensWhole(t *testing.T) {
	c, err := parseConfig(cnitest.FirstPlugin(t, "../../e2e/compat/testdata/v1/windows.conflist"))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(c.IPAM.Type, c.networkName, c.services, c.unmasked, c.loopbackDSR, c.PeersFile, c.subnetFile)
	const want = `causeway-ipam flannel.4096 [10.96.0.0/12] [192.0.2.0/24] true /etc/causeway/peers.json D:\flannel\subnet.env`
	if got != want+"\n" {
		t.Errorf("got %swant %s", got, want)
	}
}
