//go:build !linux

package main

import "net/netip"

// routedPrefixes returns none: only a Linux node holds a link, so the routes of another machine
// say little about what is free on the gateways.
func routedPrefixes(string) ([]netip.Prefix, error) { return nil, nil }
