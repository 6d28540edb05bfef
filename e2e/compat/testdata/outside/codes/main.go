// Command codes prints the CNI codes of three errors from Causeway's packages.
package main

import (
	"errors"
	"fmt"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/pkg/ipam"
	"github.com/causeway-cni/causeway/pkg/peer"
)

func code(err error) uint {
	if reported, ok := errors.AsType[*types.Error](fmt.Errorf("wrapped: %w", err)); ok {
		return reported.Code
	}
	return 0
}

func main() {
	noSubnetYet := []byte(`{"name": "net", "ipam": {"subnetFile": "missing.env"}}`)
	_, invalid := peer.Parse(nil, []peer.Spec{{}})
	_, tryAgain := ipam.Describe(noSubnetYet)
	notAvailable := ipam.Status(&skel.CmdArgs{StdinData: noSubnetYet})
	fmt.Println(code(invalid), code(tryAgain), code(notAvailable))
}
