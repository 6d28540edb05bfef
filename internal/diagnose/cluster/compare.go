package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// A comparison is what the two sides of a link show together. On the wire, a
// side that does not know its peer cannot be told from a blocked port.
type comparison struct {
	findings []Finding
	sides    map[string]agreement // by peer
}

// agreement says whether the two sides of a link fit each other.
type agreement int

const (
	unproven agreement = iota
	agreeing
	differing
)

func compare(c, far *Cluster) comparison {
	result := comparison{sides: map[string]agreement{}}
	if far == nil {
		return result
	}
	result.findings = far.unread()
	ours, theirs := c.peersFor(far), far.peersFor(c)
	if len(ours) == 0 {
		result.findings = append(result.findings, about("link-mismatch", Error, nil, "no Peer of %s has the address or the key of a node of %s", c.Name, far.Name).
			fix("apply the output of causeway peer export from %s here", far.Name))
	}
	for _, p := range ours {
		var found []Finding
		if q, ok := counterpart(p, theirs); ok {
			found = slices.Concat(sameLink(c, p, far, q), describes(c, p, far, q), describes(far, q, c, p))
			if inForce(p).WireGuard == nil || c.Keys != nil && far.Keys != nil {
				result.sides[p.Name] = agreeing
			}
		} else {
			found = append(found, about("link-mismatch", Error, nil, "no Peer of %s has the address or the key of a node of %s", far.Name, c.Name).
				fix("apply the output of causeway peer export from %s there; opening a port will not fix this", c.Name))
		}
		for _, f := range found {
			result.sides[p.Name] = differing
			result.findings = append(result.findings, f.of(p.Name))
		}
	}
	return result
}

// peersFor returns c's peers that lead to far. Their names say nothing, as each side chooses its own.
func (c *Cluster) peersFor(far *Cluster) []api.Peer {
	known := map[string]bool{}
	for _, n := range far.Nodes {
		for _, addr := range slices.Concat(n.InternalIPs, n.ExternalIPs) {
			known[addr.String()] = true
		}
	}
	for _, entries := range far.Keys {
		for _, key := range entries {
			known[key] = key != ""
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Peers), func(p api.Peer) bool {
		return !slices.ContainsFunc(endpointsOf(inForce(p)), func(e api.WireGuardEndpoint) bool {
			addr, _ := netip.ParseAddr(string(e.Address))
			return known[addr.String()] || known[e.PublicKey]
		})
	})
}

// counterpart chooses among the far side's peers, of which there is seldom more than one.
func counterpart(p api.Peer, theirs []api.Peer) (api.Peer, bool) {
	if len(theirs) == 0 {
		return api.Peer{}, false
	}
	return theirs[max(0, slices.IndexFunc(theirs, func(q api.Peer) bool { return linkOf(inForce(q)) == linkOf(inForce(p)) }))], true
}

// linkOf names what must be the same on both sides.
func linkOf(spec api.PeerSpec) string {
	if v := spec.VXLAN; v != nil {
		return fmt.Sprintf("VXLAN with VNI %d on port %d", v.VNI, cmp.Or(v.Port, peer.DefaultVXLANPort))
	}
	return "WireGuard"
}

// endpointsOf gives the endpoints of either tunnel one form, with their ports filled in.
func endpointsOf(spec api.PeerSpec) (endpoints []api.WireGuardEndpoint) {
	if v := spec.VXLAN; v != nil {
		for _, e := range v.Endpoints {
			endpoints = append(endpoints, api.WireGuardEndpoint{Endpoint: e, Port: cmp.Or(v.Port, peer.DefaultVXLANPort)})
		}
	}
	if w := spec.WireGuard; w != nil {
		for _, e := range w.Endpoints {
			e.Port = cmp.Or(e.Port, peer.DefaultWireGuardPort)
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

func sameLink(c *Cluster, p api.Peer, far *Cluster, q api.Peer) []Finding {
	ours, theirs := linkOf(inForce(p)), linkOf(inForce(q))
	if ours == theirs {
		return nil
	}
	return []Finding{about("link-mismatch", Error, nil, "in cluster %s, Peer %s uses %s, but in cluster %s, Peer %s uses %s", c.Name, p.Name, ours, far.Name, q.Name, theirs).
		fix("run causeway peer export with the same flags on both sides; opening a port will not fix this")}
}

// describes checks that p, a Peer in c, describes the cluster far correctly. q is far's Peer for c.
func describes(c *Cluster, p api.Peer, far *Cluster, q api.Peer) (findings []Finding) {
	ours, theirs := inForce(p), inForce(q)
	wrong := func(id, format string, args ...any) {
		findings = append(findings, about(id, Error, nil, "in cluster %s, Peer %s %s", c.Name, p.Name, fmt.Sprintf(format, args...)).
			fix("apply a new causeway peer export from %s in %s; opening a port will not fix this", far.Name, c.Name))
	}
	keyed := ours.WireGuard != nil && theirs.WireGuard != nil
	endpoints, holders := endpointsOf(ours), far.holders(theirs.GatewaySelector)
	var unlisted []string
	for _, n := range holders {
		var key string
		if keyed {
			key = far.publicKey(theirs.WireGuard.PrivateKeySecret, n)
		}
		e, listed := endpointFor(endpoints, n, key)
		switch {
		case !listed:
			unlisted = append(unlisted, n.Name)
		case key != "" && e.PublicKey != key:
			wrong("key-mismatch", "expects the key %s of %s, which has %s", e.PublicKey, n.Name, key)
		case keyed && e.Address != "" && e.Port != theirs.WireGuard.ListenPort:
			wrong("link-mismatch", "dials port %d of %s, whose listenPort is %d", e.Port, n.Name, theirs.WireGuard.ListenPort)
		case e.Probe != "" && n.Report != nil && !n.answersAt(e.Probe):
			wrong("link-mismatch", "probes %s at %s, but it has %s", n.Name, e.Probe, list(n.Report.SourceAddresses))
		}
	}
	if len(unlisted) > 0 {
		wrong("link-mismatch", "has no endpoint for %s, where %s holds the link", list(unlisted), far.Name)
	}
	if local, err := far.localCIDRs(); err == nil {
		for _, n := range ours.Networks {
			remote, _ := netip.ParsePrefix(string(n.Remote))
			if !prefix.AnyCovers(local, remote) {
				wrong("link-mismatch", "has the remote CIDR %s, but %s uses %s", n.Remote, far.Name, local)
			}
		}
	}
	return findings
}

// endpointFor finds a node's endpoint by address; behind NAT, by key or probe address.
func endpointFor(endpoints []api.WireGuardEndpoint, n *Node, key string) (api.WireGuardEndpoint, bool) {
	i := slices.IndexFunc(endpoints, func(e api.WireGuardEndpoint) bool { return n.has(string(e.Address)) })
	if i < 0 {
		i = slices.IndexFunc(endpoints, func(e api.WireGuardEndpoint) bool { return key != "" && e.PublicKey == key || n.answersAt(e.Probe) })
	}
	if i < 0 {
		return api.WireGuardEndpoint{}, false
	}
	return endpoints[i], true
}

func (n *Node) answersAt(probe api.Address) bool {
	addr, err := netip.ParseAddr(string(probe))
	return err == nil && n.Report != nil && slices.Contains(n.Report.SourceAddresses, addr.String())
}
