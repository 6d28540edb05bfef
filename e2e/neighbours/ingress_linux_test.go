//go:build neighbours

package neighbours_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// Both clusters have 10.127.64.0/18, under Cilium with native routing and no kube-proxy. Cilium
// finds its devices by itself and balances sockets, and has only the one setting that chaining needs.
//
//	client -- NodePort -- proxy -- Service ==== VXLAN ==== 10.127.72.225, dialled as 10.71.8.225
func TestAnIngressReachesAPodOfAnOverlappingClusterThroughAService(t *testing.T) {
	fabric := cluster.NewFabric(lab.New(t))
	// The router takes the other address of the backend's subnet, so the pod's is known.
	near := newIngressSite(t, fabric, "near", "192.0.2", "10.127.66.0/24", "10.127.66.1")
	far := newIngressSite(t, fabric, "far", "203.0.113", "10.127.72.224/30", "10.127.72.226")
	for s, other := range map[*site]*site{near: far, far: near} {
		s.install()
		s.applyOnSite(linkTo(other, "10.71.0.0/18"))
	}
	node := near.Nodes[0]
	backend, proxy := far.runPod(far.Nodes[0], "default", "backend"), near.runPod(node, "default", "proxy")
	near.createService("backend", remoteService[0], remotePort, netip.MustParseAddr("10.71.8.225"))

	// In the node's cgroup the proxy's connect call is balanced, as it would be in a container.
	socat := proxy.Start("sh", "-ec", `echo $$ >$1/cgroup.procs; exec socat TCP-LISTEN:8080,fork TCP:$2`, "sh", ciliumCgroup, at(remoteService[0], 80))
	defer socat.Close()
	near.must(near.Request(http.MethodPost, "/api/v1/namespaces/default/services",
		"{apiVersion: v1, kind: Service, metadata: {name: ingress}, spec: {type: NodePort, selector: {app: proxy}, ports: [{port: 8080, nodePort: 30443}]}}", nil))
	client, leaving := fabric.Machine("client", "198.51.100.9/24"), proxy.Capture("eth0")
	near.check("through the ingress", func() error {
		return reaches(client.Host, "tcp", at(node.IPs[0], 30443), backend.Name, as(proxy.IPs[0], []string{"10.71.0.0/18"}), lab.Size(1<<20))
	})
	if !slices.ContainsFunc(leaving.Packets(), func(p lab.Packet) bool { return p.Dst.String() == "10.71.8.225" }) {
		t.Error("the proxy's own socket was not balanced")
	}

	// The peer's way to our Services needs more.
	near.createService("proxy", ownService[0], remotePort+1, proxy.IPs[0])
	toService := at(as(ownService[0], siteServices), 80)
	_ = backend.ExpectNoAnswer("tcp", toService)
	near.followDoctor([]string{"bpf.lbExternalClusterIP=true", "devices={cnicw-i+}", "forceDeviceDetection=true",
		"ipMasqAgent.enabled=true", "ipMasqAgent.config.nonMasqueradeCIDRs={10.71.0.0/18,10.82.0.0/16}"})
	near.check("to our ClusterIP", func() error {
		return errors.Join(
			reaches(backend.Host, "tcp", toService, proxy.Name, netip.MustParseAddr("10.71.8.225")),
			reaches(proxy.Host, "tcp", "10.71.8.225:80", backend.Name, as(proxy.IPs[0], []string{"10.71.0.0/18"})))
	})

	// Cilium masquerades to a mapped CIDR that its list lacks. That must cost only the pod's address.
	near.applyOnSite(linkTo(far, "10.75.0.0/18"))
	near.check("masqueraded", func() error {
		return reaches(proxy.Host, "tcp", "10.75.8.225:80", backend.Name, netip.MustParseAddr("10.71.2.1"), lab.Size(1<<20))
	})
	if out, _ := node.Try("causeway", "doctor"); !strings.Contains(out, "10.75.0.0/18}") {
		t.Errorf("doctor does not ask for the exemption:\n%s", out)
	}
}

// linkTo returns the peer by which a site reaches the other, whose pods it dials as mapped.
func linkTo(other *site, mapped string) peer.Spec {
	return peer.Spec{
		Name: "other", Networks: networks(other.localCIDRs(), []string{mapped, siteServices[0]}),
		VXLAN: &peer.VXLANSpec{VNI: 7001, Endpoints: []peer.EndpointSpec{{Address: other.Nodes[0].IPs[0].String()}}},
	}
}

// newIngressSite makes a cluster of one node, to which the test hands its pods' subnet as
// Cilium's operator would.
func newIngressSite(t *testing.T, fabric *cluster.Fabric, name, underlay, subnet, router string) *site {
	n := cilium(false, slices.Concat(nativeRouting, bpfDatapath, forChaining, []string{"ipam.mode=cluster-pool"}), func(s *site) {
		s.Apply(fmt.Sprintf(`{apiVersion: cilium.io/v2, kind: CiliumNode, metadata: {name: %s}, spec: {ipam: {podCIDRs: [%s]}, addresses: [{type: CiliumInternalIP, ip: %s}]}}`, name, subnet, router))
	})
	n.families = 1
	return newSite(t, fabric.Machine(name+"-control", underlay+".10/24"), name+".test", n, fabric.Machine(name, underlay+".11/24"))
}
