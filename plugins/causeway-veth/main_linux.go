// Causeway-veth is the CNI plugin that gives a pod a routed veth.
package main

import (
	"github.com/containernetworking/cni/pkg/skel"

	"github.com/causeway-cni/causeway/internal/cni/plugin"
	"github.com/causeway-cni/causeway/pkg/veth"
)

func main() {
	plugin.Main("causeway-veth", skel.CNIFuncs{Add: veth.Add, Del: veth.Del, Check: veth.Check, GC: veth.GC, Status: veth.Status})
}
