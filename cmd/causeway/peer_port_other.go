//go:build !linux

package main

import "net/netip"

// chooseVXLANPort keeps the default: only a Linux node holds a link.
func chooseVXLANPort(uint16, []netip.Addr) (port uint16, why string) { return 0, "" }
