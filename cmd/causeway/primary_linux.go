package main

import (
	"fmt"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
	"github.com/causeway-cni/causeway/internal/primary/calicoipam"
	engine "github.com/causeway-cni/causeway/internal/remap"
)

// keepReservation has Calico set an address aside for a node that has none among its pods.
func keepReservation(network *conflist.Network, where runtimeFlags) (changed bool, err error) {
	config, err := remapOf(network)
	if err != nil || config == nil || network.Plugins[0].IPAM() != calicoipam.PluginType {
		return false, err
	}
	rt, err := where.discover()
	if err != nil {
		return false, err
	}
	return calicoipam.Keep(network.Plugins[0].Config, rt.BinDirs, config.LocalCIDRs)
}

// meetPrimary follows install, and returns what the user has yet to do about the primary.
func meetPrimary(file string, chained bool, where runtimeFlags) (warnings []string) {
	network, err := conflist.Load(file)
	if err != nil { // Cilium renames it at once
		return nil
	}
	if network.Plugins[0].IPAM() != calicoipam.PluginType { // its successor may give the address to a pod
		if err := calicoipam.Release(); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if !chained {
		return warnings
	}
	changed, err := keepReservation(network, where)
	if changed && err == nil {
		config, _ := remapOf(network)
		_, err = (*engine.Config)(config).Converge(engine.Options{})
	}
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("%v; then run causeway apply", err))
	}
	for _, f := range doctor.CiliumFindings(network, true) {
		warnings = append(warnings, f.Message+": "+f.Fix)
	}
	return warnings
}
