//go:build neighbours

package neighbours_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// A world is a site and its three peers, all with the same CIDRs. The far nodes have Causeway
// as their only CNI.
//
//	partner ── gw-1   192.0.2.11 ─┬────────┬─ vxlan     203.0.113.11
//	           gw-2   192.0.2.12 ─┤ router ├─ wireguard 203.0.113.12
//	           worker 192.0.2.13 ─┴────────┴─ client    203.0.113.13
type world struct {
	*site
	lab              *lab.Lab
	fabric           *cluster.Fabric
	gw1, gw2, worker *cluster.Node
	pods             map[*cluster.Node]*cluster.Pod // gw-2 has none
	vxlan, wireGuard *farNode
	connected        *farNode // has an agent; nil until withPeerConnect
	machine          func(name, subnet string, host int) *lab.Node
	partner, client  *lab.Node
	ownKey, farKey   string // public
}

// A farNode is a cluster of one node and one pod.
type farNode struct {
	*lab.Node
	network *lab.Network
	pod     *lab.Pod
	mapped  []string // its pod CIDRs as the site dials them
}

// How the far nodes dial the site's CIDRs, and the site the partner's.
var (
	sitePods     = []string{"10.81.0.0/18", "fd00:81::/56"}
	siteServices = []string{"10.82.0.0/16", "fd00:82::/112"}
)

// farSubnets are those of each far node's pods.
var farSubnets = []string{"10.127.72.0/24", "fd00:244:0:8::/64"}

const (
	partnerMapped = "10.73.0.0/18"
	keyFile       = "/etc/causeway/key"
)

func newWorld(t *testing.T, n neighbour) *world {
	w := &world{lab: lab.New(t), pods: map[*cluster.Node]*cluster.Pod{}}
	w.fabric = cluster.NewFabric(w.lab)
	machine := func(name, subnet string, host int) *lab.Node {
		segment := map[string]int{"192.0.2": 1, "203.0.113": 2}[subnet]
		addresses := []string{fmt.Sprintf("%s.%d/24", subnet, host), fmt.Sprintf("2001:db8:%d::%d/64", segment, host)}
		return w.fabric.Machine(name, addresses[:n.families]...)
	}
	w.machine = machine
	w.site = newSite(t, machine("control", "192.0.2", 10), "site.test", n, machine("gw-1", "192.0.2", 11), machine("gw-2", "192.0.2", 12), machine("worker", "192.0.2", 13))
	w.gw1, w.gw2, w.worker = w.Nodes[0], w.Nodes[1], w.Nodes[2]
	w.vxlan = w.newFarNode(machine("vxlan", "203.0.113", 11), "10.71.0.0/18", "fd00:71::/56")
	w.wireGuard = w.newFarNode(machine("wireguard", "203.0.113", 12), "10.72.0.0/18", "fd00:72::/56")
	w.client = machine("client", "203.0.113", 13)
	w.client.Serve(80)

	var ownPrivate, farPrivate string
	ownPrivate, w.ownKey = w.lab.WireGuardKey()
	farPrivate, w.farKey = w.lab.WireGuardKey()
	w.gw1.WriteFile(keyFile, ownPrivate)
	w.wireGuard.WriteFile(keyFile, farPrivate)

	w.install()
	for _, node := range []*cluster.Node{w.gw1, w.worker} {
		w.pods[node] = w.runPod(node, "default", "on-"+node.Name)
	}
	// The partner has the address of the worker's pod.
	w.partner = w.lab.Node("partner")
	w.lab.Link(w.gw1.Port("vpn0", "172.30.0.1/24"), w.partner.Port("eth0", "172.30.0.2/24", prefix.Single(w.pods[w.worker].Addr()).String()))
	w.partner.Serve(80)
	return w
}

func (w *world) newFarNode(machine *lab.Node, mapped ...string) *farNode {
	var ranges []string
	for _, subnet := range farSubnets[:w.families] {
		ranges = append(ranges, fmt.Sprintf(`[{"subnet": %q}]`, subnet))
	}
	machine.Sysctl("net.ipv4.conf.all.rp_filter", "1")
	machine.WriteFile(peersFile, `{"version": 1, "peers": []}`)
	f := &farNode{Node: machine, mapped: mapped[:w.families]}
	f.network = machine.Network(fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "far", "plugins": [
		{"type": "causeway-veth", "ipam": {"type": "causeway-ipam", "ranges": [%s]}},
		{"type": "causeway-remap", "localCIDRs": ["%s"], "peersFile": %q}]}`, strings.Join(ranges, ","), strings.Join(w.PodCIDRs, `","`), peersFile))
	f.pod = f.network.Pod("on-" + machine.Name)
	f.pod.Serve(80)
	return f
}

func networks(remote, mapped []string) (specs []peer.NetworkSpec) {
	for i := range remote {
		specs = append(specs, peer.NetworkSpec{Remote: remote[i], Mapped: mapped[i]})
	}
	return specs
}

// siteNetworks are the site's CIDRs in a far node's peer.
func (w *world) siteNetworks() []peer.NetworkSpec {
	return append(networks(w.PodCIDRs, sitePods), networks(w.ServiceCIDRs, siteServices)...)
}

func (s *site) writePeers(n *lab.Node, peers ...peer.Spec) {
	data, err := json.Marshal(append([]peer.Spec{}, peers...))
	s.must(err)
	n.WriteFile(peersFile, fmt.Sprintf(`{"version": 1, "peers": %s}`, data))
}

// applyOnSite gives every node the same peers.
func (s *site) applyOnSite(peers ...peer.Spec) {
	for _, n := range s.Nodes {
		s.writePeers(n.Node, peers...)
		s.check("apply on "+n.Name, func() error {
			if out, status := n.Try("causeway", "apply"); status != 0 {
				return errors.New(out)
			}
			return nil
		})
	}
}

func (w *world) applyOn(f *farNode, site peer.Spec) {
	site.Name, site.Networks = "site", w.siteNetworks()
	w.writePeers(f.Node, site)
	f.Run("causeway", "apply", "--config", f.network.File)
}

// as returns addr as it is dialled, where its family is mapped to one of cidrs.
func as(addr netip.Addr, cidrs []string) netip.Addr {
	cidr := cidrs[0]
	if addr.Is6() {
		cidr = cidrs[1]
	}
	return prefix.Translate(addr, netip.MustParsePrefix(cidr))
}
