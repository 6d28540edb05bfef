package veth

import (
	"fmt"
	"slices"
	"testing"
)

func TestAliasKeepsItsFormat(t *testing.T) {
	const alias = "causeway-veth mtu 1450, 10.1.0.2/24 via 10.1.0.1, fd00:1::2/127 via fe80::1"
	mtu, addresses := parseAlias(alias)
	if got, want := fmt.Sprint(mtu, (&attachment{addresses: addresses}).segments()), "1450 [{10.1.0.0/24 10.1.0.1} {fd00:1::2/127 fe80::1}]"; got != want {
		t.Errorf("the alias holds %s, want %s", got, want)
	}
	if got := formatAlias(mtu, addresses); got != alias {
		t.Errorf("the alias is written as %q, want %q", got, alias)
	}
	if got := formatAlias(mtu, slices.Repeat(addresses, 5)); got != "" {
		t.Errorf("ten addresses give the alias %q, which the kernel would refuse", got)
	}
}

func TestForeignAliasHoldsNoAddresses(t *testing.T) {
	for _, alias := range []string{
		"", "web", "causeway-veth mtu 1500", "causeway-veth mtu x, 10.1.0.2/24 via 10.1.0.1",
		"causeway-veth mtu 1500, 10.1.0.2 via 10.1.0.1", "causeway-veth mtu 1500, 10.1.0.2/24 via fe80::1",
		"causeway-veth mtu 1500, 10.1.0.2/24 via 10.1.0.1, fd00:1::2/64",
	} {
		if _, addresses := parseAlias(alias); addresses != nil {
			t.Errorf("%q holds %v", alias, addresses)
		}
	}
}
