package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/egress"
)

func init() { statusSections = append(statusSections, egressSection) }

func egressSection(network *conflist.Network) (*section, error) {
	if _, ok := network.Plugin(egress.PluginType); !ok {
		return nil, nil
	}
	namespaces, err := egress.Status()
	if err != nil {
		return nil, err
	}
	ailing := slices.ContainsFunc(namespaces, func(n egress.Namespace) bool {
		return n.Problem != "" || n.Refusal != "" || slices.ContainsFunc(n.Addresses, func(a egress.Address) bool { return a.Holder == "" })
	})
	return &section{key: "egress", value: namespaces, well: !ailing, text: func(w io.Writer) { printEgress(w, namespaces) }}, nil
}

func printEgress(w io.Writer, namespaces []egress.Namespace) {
	fmt.Fprintln(w, "NAMESPACE\tSITE\tALLOCATED\tHOSTED BY\tUSED HERE\tREFUSED")
	for _, n := range namespaces {
		if len(n.Addresses) == 0 {
			fmt.Fprintf(w, "%s\t\tnone\t\t\t%d\n", n.Name, n.Refused)
		}
		for _, a := range n.Addresses {
			holder, used := cmp.Or(a.Holder, "nobody"), "no"
			if slices.Contains(n.HeldHere, a.Addr) {
				holder = "this node"
			}
			if slices.ContainsFunc(n.Routes, func(r egress.Route) bool { return r.Addr == a.Addr }) {
				used = "yes"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%d\n", n.Name, a.Site, a.Addr, holder, used, n.Refused)
		}
	}
	for _, n := range namespaces {
		if why := cmp.Or(n.Problem, n.Refusal); why != "" {
			fmt.Fprintf(w, "Namespace %s: %s\n", n.Name, why)
		}
	}
}
