package remap_test

import (
	"testing"

	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestApplyWithABrokenFileRepairsTheLastGoodPeersAndTheMasquerade(t *testing.T) {
	t.Parallel()
	for name, breakFile := range map[string]string{
		"not JSON":            `echo , >> $1`,
		"missing":             `rm $1`,
		"invalid":             `sed -i s,10.71.0.0/18,10.71.0.0/16, $1`,
		"refused by the node": `sed -i 's,"10.127.64.0/18"\,"mapped":"10.71.0.0/18","10.127.72.128/25"\,"mapped":"192.0.2.128/25",' $1`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			p.outside.Serve(80)
			p.a.Sh(breakFile+`; nft flush ruleset; ip link delete $2`, peersFile, p.a.peer("b").Device)
			out, code := p.a.tryApply()
			if code != 1 {
				t.Errorf("apply exited %d: %s", code, out)
			}
			p.talks()
			p.client.Expect("tcp", "198.51.100.9:80", "outside", "192.0.2.1")
			status, _ := p.a.status()
			if status.Refused == "" || len(status.Drift) > 0 {
				t.Errorf("status has the refusal %q and the drift %q, want only a refusal", status.Refused, status.Drift)
			}
			mustContain(t, "apply's output", out, status.Refused)
		})
	}
}

func TestAGatewayWithNoPodServesItsLastGoodPeersAfterAReboot(t *testing.T) {
	g := newGateways(t, false)
	g.g1.WriteFile(peersFile, "{")
	g.g1.loseStateAsInAReboot()
	if out, code := g.g1.tryApply(); code != 1 {
		t.Errorf("apply exited %d: %s", code, out)
	}
	g.client.Expect("tcp", web(serverMapped), "server", clientMapped)
	g.server.Expect("tcp", web(clientMapped6), "client", serverMapped6)
}

func TestPeersThatAdmitPutInForceBecomeTheLastGoodOnceTheFileHasThem(t *testing.T) {
	p := newPair(t).start()
	p.toB.Networks[0].Mapped = "10.73.0.0/18"
	config := p.a.config()
	p.a.Must(func() error {
		_, err := config.Admit([]peer.Spec{p.toB})
		return err
	})
	p.a.write(p.toB)
	p.a.ensure()

	p.a.WriteFile(peersFile, "{")
	p.a.loseStateAsInAReboot()
	p.a.tryApply()
	p.client.Expect("tcp", "10.73.8.225:80", "server", clientMapped)
}
