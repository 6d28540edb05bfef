package veth

import (
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
)

// runningPod is a host end of the network, and what is known of the pod behind it.
type runningPod struct {
	attachment // its host end's name and its addresses
	link       netlink.Link
	routes     []rtnl.Route // the node's routes to it

	// recorded says that the addresses and mtu come from the alias. Without one, as
	// after an ADD by an earlier version, some addresses may be unknown.
	recorded bool
	mtu      int
}

func (n *node) hostEnds() ([]netlink.Link, error) {
	links, err := n.LinksOfKind("veth")
	return slices.DeleteFunc(links, func(link netlink.Link) bool { return !n.owns(link) }), err
}

// runningPods returns the network's pods. state is the best that is known of the
// network's segments.
func (n *node) runningPods(state nodeState) ([]*runningPod, error) {
	links, err := n.hostEnds()
	if err != nil || len(links) == 0 {
		return nil, err
	}
	routes, err := n.Routes(unix.RTPROT_BOOT)
	if err != nil {
		return nil, err
	}
	routesTo := map[int][]rtnl.Route{}
	for _, r := range routes {
		if r.Table == 0 && !r.Via.IsValid() && r.Dst.IsSingleIP() {
			routesTo[r.Index] = append(routesTo[r.Index], r)
		}
	}

	var pods []*runningPod
	incomplete := map[int]*runningPod{}
	for _, link := range links {
		attrs := link.Attrs()
		pod := &runningPod{attachment: attachment{hostEnd: attrs.Name}, link: link, routes: routesTo[attrs.Index]}
		pods = append(pods, pod)
		pod.mtu, pod.addresses = parseAlias(attrs.Alias)
		pod.recorded = len(pod.addresses) > 0
		if pod.recorded {
			continue
		}
		for _, r := range pod.routes { // a route does not give the subnet, so each address is its own segment
			pod.addresses = append(pod.addresses, address{r.Dst.Addr(), newSegment(r.Dst, r.Src)})
		}
		if len(pod.addresses) < max(1, len(state.Current)) {
			incomplete[attrs.Index] = pod
		}
	}
	if len(incomplete) > 0 {
		err = n.readAddressesInside(incomplete, addressesOf(pods), state.segments())
	}
	return pods, err
}

// readAddressesInside completes pods, which are keyed by their host end's index,
// with the addresses that they have in their own namespaces. A pod may give itself
// any address, so one counts only if it is the pod's only one in a segment of the
// network, and no other pod has or claims it.
func (n *node) readAddressesInside(pods map[int]*runningPod, known []address, segments []segment) error {
	found, err := primary.Pods(n.Conn)
	if err != nil {
		return err
	}
	claims := map[netip.Addr]int{}
	for _, own := range known {
		claims[own.Addr]++
	}
	for _, s := range segments {
		claims[s.Gateway]++
	}
	claimed := map[*runningPod][]address{}
	for _, inside := range found {
		pod := pods[inside.HostEnd.Attrs().Index]
		if pod == nil {
			continue
		}
		for _, s := range segments {
			addrs := slices.DeleteFunc(slices.Clone(inside.Addrs), func(p netip.Prefix) bool { return p.Masked() != s.Subnet })
			if len(addrs) == 1 && !slices.ContainsFunc(pod.addrs(), s.Subnet.Contains) {
				claimed[pod] = append(claimed[pod], address{addrs[0].Addr(), s})
				claims[addrs[0].Addr()]++
			}
		}
	}
	for pod, addresses := range claimed {
		pod.addresses = append(pod.addresses, slices.DeleteFunc(addresses, func(own address) bool { return claims[own.Addr] > 1 })...)
	}
	return nil
}

func addressesOf(pods []*runningPod) []address {
	var addresses []address
	for _, pod := range pods {
		addresses = append(addresses, pod.addresses...)
	}
	return addresses
}

// next returns the state that results from applying want to old, and the running pods.
// The state keeps those of old's segments that still have pods.
func (n *node) next(old, want nodeState) (nodeState, []*runningPod, error) {
	pods, err := n.runningPods(want.assuming(old))
	return want.succeeding(old, addressesOf(pods)), pods, err
}
