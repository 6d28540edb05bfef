package remap_test

import (
	"errors"
	"syscall"
	"testing"
)

// A firewall's reset is the one reply that passes the NAT chains, as its connection has never been confirmed.
func TestAFirewallsResetReachesThePeersPod(t *testing.T) {
	p := newPair(t).start()
	p.b.Sh(`nft add table inet host; nft add chain inet host pass '{ type filter hook forward priority 0; }'
		nft add rule inet host pass tcp dport 80 reject with tcp reset`)
	for _, server := range []string{serverMapped, serverMapped6} {
		if _, err := p.client.Conn("tcp", web(server)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s: got %v, want a refusal", server, err)
		}
	}
}
