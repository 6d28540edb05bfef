//go:build linux || windows

package main

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/pkg/prefix"
)

// cidrList is a flag that may be repeated, or hold a list with commas.
type cidrList struct{ cidrs *[]netip.Prefix }

func (cidrList) Type() string { return "CIDR" }

func (cidrList) String() string { return "" }

func (l cidrList) Set(value string) error {
	for text := range strings.SplitSeq(value, ",") {
		p, err := prefix.Parse(text)
		if err != nil {
			return err
		}
		if !slices.Contains(*l.cidrs, p) {
			*l.cidrs = append(*l.cidrs, p)
		}
	}
	return nil
}
