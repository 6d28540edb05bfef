// Command node is causeway-hns as another module would build it.
package main

import (
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/causeway-cni/causeway/windows/hns"
)

func main() {
	var service hns.Service = hns.LocalService()
	skel.PluginMainFuncs(hns.NewNode(service).Verbs(), version.All, "")
}
