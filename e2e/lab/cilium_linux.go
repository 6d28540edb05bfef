package lab

// ImitateCilium leaves what Cilium's agent does: its device, and the header with which it
// compiles its datapath, in which the macros are defined.
func (h *Host) ImitateCilium(macros ...string) {
	header := "#define ENABLE_IPV4 1\n"
	for _, macro := range macros {
		header += "#define " + macro + " 1\n"
	}
	h.Sh("ip link show cilium_host || ip link add cilium_host type veth peer name cilium_net")
	h.WriteFile(CiliumHeader, header+"\n// JSON_OUTPUT: e30=\n")
}

// CiliumHeader is the file that ImitateCilium writes.
const CiliumHeader = "/run/cilium/state/globals/node_config.h"
