package main

import "net/netip"

// chooseVXLANPort keeps the default: a Windows node holds no link.
func chooseVXLANPort(uint16, []netip.Addr) (port uint16, why string) { return 0, "" }
