package podprobe

import (
	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// table returns the NAT by which the probe pod answers at the node's address, and sends from
// that if its own is not routable. Its chains see only a connection's first packet.
func (plan Plan) table() nft.Table {
	t := nft.Table{Family: nft.Inet, Name: "causeway-probe"}
	if len(plan.Addresses) == 0 {
		return t
	}
	var arrive, stopped, source, leave []nft.Rule
	for _, n := range plan.Networks {
		if n.RemapSetsSource {
			leave = append(leave, nft.Rule{nft.Daddr.In(n.Mapped), nft.Return()})
		}
	}
	for _, pod := range plan.Addresses {
		own, only := prefix.OfFamily(plan.Sources, pod.Is6()), prefix.Single(pod.Addr)
		arrive = append(arrive, nft.Rule{nft.Daddr.In(prefix.Single(own)), nft.TCPPort(kernel.ProbePort), nft.DNAT(pod.Addr)})
		// While the agent is stopped, the fallback route brings probes to the node. Its TCP cannot
		// reset them, since it sends only from addresses in the routing table "local".
		stopped = append(stopped, nft.Rule{nft.Daddr.In(only), nft.TCPPort(kernel.ProbePort), nft.Reset()})
		// The responder knows the peer by its mapped address, which another program may masquerade.
		source = append(source, nft.Rule{nft.Daddr.In(only), nft.KeepSource(pod.Is6())})
		if !pod.Routable {
			source, leave = append(source, nft.Rule{nft.Saddr.In(only), nft.Jump("leave")}), append(leave, nft.Rule{nft.SNAT(own)})
		}
	}
	t.Chains = []nft.Chain{
		{Name: "leave", Rules: leave},
		{Name: "source", Base: nft.Base{Type: nft.NAT, Hook: nft.Postrouting, Priority: kernel.HookProbeSource}, Rules: source},
	}
	if plan.Responds {
		t.Chains = append(t.Chains,
			nft.Chain{Name: "arrive", Base: nft.Base{Type: nft.NAT, Hook: nft.Prerouting, Priority: kernel.HookProbeDNAT}, Rules: arrive},
			nft.Chain{Name: "stopped", Base: nft.Base{Type: nft.NAT, Hook: nft.Input, Priority: kernel.HookAfterDNAT}, Rules: stopped})
	}
	return t
}
