package remap

import (
	"cmp"
	"net/netip"
	"testing"

	"github.com/causeway-cni/causeway/internal/kernel/conntrack"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// flow is a tracked connection. snat and dnat are empty if NAT has left that address alone.
type flow struct{ from, to, snat, dnat string }

func (f flow) entry() conntrack.Entry {
	at := func(addr string) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr(addr), 5000) }
	return conntrack.Entry{
		Original: conntrack.Tuple{Src: at(f.from), Dst: at(f.to)},
		Reply:    conntrack.Tuple{Src: at(cmp.Or(f.dnat, f.to)), Dst: at(cmp.Or(f.snat, f.from))},
	}
}

func TestOnlyConnectionsWithOutdatedNATAreStale(t *testing.T) {
	const pod, podGateway, farPod, vpnAddr = "10.42.0.9", "10.42.0.1", "10.71.0.9", "192.168.9.2"
	const stale, kept = true, false
	vxlan, vpn := vxlanPeer("192.0.2.2"), vpnPeer()
	docker := []hostChange{gains(docker0, "10.71.5.1/24")}
	for _, c := range []struct {
		name string
		now  peer.Spec // before, the peer had the same mapped CIDRs as vxlan
		host []hostChange
		flow flow
		want bool
	}{
		{"pod to the internet", vxlan, nil, flow{from: pod, to: "203.0.113.9", snat: thisNode}, kept},
		{"pod to a tunnel", vxlan, nil, flow{from: pod, to: farPod}, kept},
		{"pod to a tunnel by IPv6", vxlan, nil, flow{from: "fd00:42::9", to: "fd00:71::9"}, kept},
		{"pod to a tunnel through a Service", vxlan, nil, flow{from: pod, to: "10.96.0.9", dnat: farPod}, kept},
		{"pod to a tunnel, masqueraded", vxlan, nil, flow{from: pod, to: farPod, snat: thisNode}, stale},
		{"pod to a tunnel that was a VPN", vxlan, nil, flow{from: pod, to: farPod, snat: vpnAddr}, stale},
		{"node to a tunnel, from its address among the pods", vxlan, nil, flow{from: thisNode, to: farPod, snat: podGateway}, kept},
		{"node to a tunnel, from its uplink's address", vxlan, nil, flow{from: thisNode, to: farPod}, stale},

		{"pod to a VPN", vpn, nil, flow{from: pod, to: farPod, snat: vpnAddr}, kept},
		{"pod to a VPN that was a tunnel", vpn, nil, flow{from: pod, to: farPod}, stale},
		{"pod to a VPN that has a new address", vpn, []hostChange{loses(vpnAddr), gains(tun0, "192.168.9.3/24")}, flow{from: pod, to: farPod, snat: vpnAddr}, stale},
		{"pod to a VPN that is down for now", vpn, []hostChange{deviceDown(tun0)}, flow{from: pod, to: farPod, snat: vpnAddr}, kept},
		{"pod to a VPN behind a gateway", withGateways(vpn, nodeB), nil, flow{from: pod, to: farPod}, kept},
		{"pod to a VPN that has moved to a gateway", withGateways(vpn, nodeB), nil, flow{from: pod, to: farPod, snat: vpnAddr}, stale},
		{"standby gateway's pod to a VPN", withGateways(vpn, nodeB, thisNode), nil, flow{from: pod, to: farPod}, kept},
		{"another node's pod to a standby gateway's VPN", withGateways(vpn, nodeB, thisNode), nil, flow{from: "10.42.1.9", to: farPod, snat: vpnAddr}, kept},

		{"peer to a pod", vxlan, nil, flow{from: farPod, to: pod}, kept},
		{"peer to a pod, masqueraded", vxlan, nil, flow{from: farPod, to: pod, snat: podGateway}, stale},
		{"peer to a Service that masquerades", vxlan, nil, flow{from: farPod, to: "10.96.0.9", dnat: "10.42.1.9", snat: podGateway}, kept},
		{"peer to an exposed host", vxlan, nil, flow{from: farPod, to: "172.16.0.50", snat: thisNode}, kept},

		{"node to its subnet in a closed network", vxlan, docker, flow{from: "10.71.5.1", to: "10.71.5.9"}, kept},
		{"that subnet to a pod", vxlan, docker, flow{from: "10.71.5.9", to: pod, snat: podGateway}, kept},
		{"that subnet to the internet, after its peer was removed", bystanderPeer(), docker, flow{from: "10.71.5.9", to: "203.0.113.9", snat: thisNode}, kept},
		{"a peer on the node's subnet to the node", routePeer("lab", peer.RouteSpec{Dev: "tun0"}, "192.168.9.0/24"), nil, flow{from: "192.168.9.9", to: vpnAddr}, kept},

		{"pod to a removed peer", bystanderPeer(), nil, flow{from: pod, to: farPod}, stale},
		{"removed peer to a pod", bystanderPeer(), nil, flow{from: farPod, to: pod}, stale},
	} {
		isStale := compileOn(t, c.host, c.now).isStale(settingsOf(t, vxlan))
		if got := isStale(c.flow.entry()); got != c.want {
			t.Errorf("%s: stale is %t, want %t", c.name, got, c.want)
		}
	}
}
