package podprobe

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
	"github.com/causeway-cni/causeway/internal/kernel/drift"
	"github.com/causeway-cni/causeway/internal/kernel/namespace"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// Device is the node's end of the probe pod's veth. It is named as causeway-veth names a
// pod's, so that the same firewall rules match it.
const Device = "cwvprobe"

const (
	podDevice = "cwvprobe-pod" // no node has one of that name, so none can be taken for it
	vethMTU   = 65000          // the routes set the limits, as in a pod
)

// The two ends have permanent neighbour entries for each other, so the node's needs no address.
var (
	nodeMAC, podMAC = [6]byte{0x02, 0xca, 0x05, 0xe0, 0, 1}, [6]byte{0x02, 0xca, 0x05, 0xe0, 0, 2}
	nextHops        = []netip.Addr{netip.MustParseAddr("169.254.1.1"), netip.MustParseAddr("fe80::1")}
)

// Plan is what the probe pod should be.
type Plan struct {
	Addresses []Address    // the pod's, one for each family of Sources
	Sources   []netip.Addr // the node's own among its pods
	Networks  []Network
	Responds  bool // this node holds a tunnel, so peers probe it
}

// Address is one of the probe pod's.
type Address struct {
	netip.Addr
	// Routable says that the cluster routes it to this node. Otherwise the pod's packets leave
	// with the node's own address.
	Routable bool
}

// AddressFor returns the pod's address in the family of another, or the zero Address.
func (plan Plan) AddressFor(to netip.Addr) Address {
	for _, a := range plan.Addresses {
		if a.Is6() == to.Is6() {
			return a
		}
	}
	return Address{}
}

func (plan Plan) addrs() (addrs []netip.Addr) {
	for _, a := range plan.Addresses {
		addrs = append(addrs, a.Addr)
	}
	return addrs
}

// Network is a mapped CIDR.
type Network struct {
	Mapped netip.Prefix
	MTU    int // 0 if it is unknown
	// RemapSetsSource says that this node gives the packets a route peer's snat address.
	RemapSetsSource bool
}

// Pod is the probe pod. The kernel removes it, and its veth, when the agent ends.
type Pod struct{ ns netns.NsHandle }

// NewPod makes an empty network namespace. Sync connects it.
func NewPod() (*Pod, error) {
	p := &Pod{}
	err := namespace.OnOwnThread(func() (err error) {
		p.ns, err = netns.New()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make a network namespace for the probes, which needs a privileged container: %w", err)
	}
	return p, nil
}

// Close gives up the namespace. No other call may be under way.
func (p *Pod) Close() error { return p.ns.Close() }

// Path returns a name by which any process of root's can open the pod's namespace.
func (p *Pod) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), int(p.ns)) }

// Sync makes the pod and the node match a plan, and repairs them.
func (p *Pod) Sync(plan Plan) error {
	node, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer node.Close()
	pod, err := rtnl.OpenAt(p.ns)
	if err != nil {
		return err
	}
	defer pod.Close()
	nodeEnd, podEnd, err := p.connect(node, pod)
	if err != nil {
		return fmt.Errorf("make the veth %s: %w", Device, err)
	}
	rec := &drift.Reconciler{}
	return errors.Join(plan.syncPod(rec, pod, podEnd), plan.syncNode(rec, node, nodeEnd), nft.Apply(plan.table()))
}

// connect returns the two ends of the veth, which it makes anew if the pod lacks its end.
func (p *Pod) connect(node, pod *rtnl.Conn) (nodeEnd, podEnd netlink.Link, err error) {
	if nodeEnd, err = node.Link(Device); err != nil {
		return nil, nil, err
	}
	if podEnd, err = pod.Link(podDevice); err != nil || nodeEnd != nil && podEnd != nil {
		return nodeEnd, podEnd, err
	}
	// The kernel may not yet have removed that of the agent's last run.
	if err := errors.Join(node.DeleteLink(nodeEnd), pod.DeleteLink(podEnd)); err != nil {
		return nil, nil, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.HardwareAddr = Device, vethMTU, nodeMAC[:]
	pair := netlink.NewVeth(attrs)
	pair.PeerName, pair.PeerHardwareAddr, pair.PeerNamespace = podDevice, podMAC[:], netlink.NsFd(p.ns)
	if err := node.LinkAdd(pair); err != nil {
		return nil, nil, err
	}
	nodeEnd, nodeErr := node.LinkNow(Device)
	podEnd, podErr := pod.LinkNow(podDevice)
	if err = errors.Join(nodeErr, podErr); err == nil && (nodeEnd == nil || podEnd == nil) {
		err = errors.New("another program has deleted it")
	}
	return nodeEnd, podEnd, err
}

func bringUp(conn *rtnl.Conn, link netlink.Link) error {
	if link.Attrs().Flags&net.FlagUp != 0 {
		return nil
	}
	return conn.LinkSetUp(link)
}

func (plan Plan) syncPod(rec *drift.Reconciler, pod *rtnl.Conn, link netlink.Link) error {
	var addrs []netip.Prefix
	var neighbours []rtnl.Neighbour
	var routes []rtnl.Route
	for _, addr := range plan.addrs() {
		hop := prefix.OfFamily(nextHops, addr.Is6())
		addrs, neighbours = append(addrs, prefix.Single(addr)), append(neighbours, rtnl.Neighbour{Addr: hop, MAC: nodeMAC})
		routes = append(routes, rtnl.Route{Dst: netip.PrefixFrom(addr, 0).Masked(), Metric: kernel.ProbeMetric, Dev: podDevice, Via: hop})
		for _, n := range plan.Networks {
			if n.Mapped.Addr().Is6() == addr.Is6() {
				routes = append(routes, rtnl.Route{Dst: n.Mapped, Metric: kernel.ProbeMetric, Dev: podDevice, Via: hop, MTU: n.MTU})
			}
		}
	}
	if err := bringUp(pod, link); err != nil {
		return err
	}
	if err := pod.SyncAddrs(rec, link, rtnl.Wanted(addrs...), func(a rtnl.Addr) bool { return a.Global }); err != nil {
		return err
	}
	return errors.Join(pod.SyncNeighbours(rec, link, neighbours), syncRoutes(rec, pod, routes))
}

func (plan Plan) syncNode(rec *drift.Reconciler, node *rtnl.Conn, link netlink.Link) error {
	var neighbours []rtnl.Neighbour
	var routes []rtnl.Route
	for _, addr := range plan.addrs() {
		neighbours = append(neighbours, rtnl.Neighbour{Addr: addr, MAC: podMAC})
		routes = append(routes, rtnl.Route{Dst: prefix.Single(addr), Metric: kernel.ProbeMetric, Dev: Device})
	}
	// Cilium takes over a device that has an address, even a link-local one. Its programs
	// would then forward the probes past our NAT.
	const noLinkLocal = 1
	if err := errors.Join(node.SyncSettings(rec, link, rtnl.AddrGenMode.To(noLinkLocal)), bringUp(node, link)); err != nil {
		return err
	}
	return errors.Join(node.SyncNeighbours(rec, link, neighbours), syncRoutes(rec, node, routes), syncFallbacks(node, plan.addrs()))
}

func syncRoutes(rec *drift.Reconciler, conn *rtnl.Conn, want []rtnl.Route) error {
	all, err := conn.Routes(rtnl.Protocol)
	if err != nil {
		return err
	}
	var have []rtnl.Route
	for _, r := range all {
		if r.Metric == kernel.ProbeMetric {
			have = append(have, r)
		}
	}
	return errors.Join(conn.EnsureRoutes(rec, want, have), conn.PruneRoutes(rec, want, have))
}

// syncFallbacks keeps a local route behind the one to each of the pod's addresses. While
// the agent is stopped, the node itself then resets a peer's probe. Without the route the
// probe would be lost, as it is when forwarding is broken, or would follow the default route.
func syncFallbacks(node *rtnl.Conn, addrs []netip.Addr) error {
	const loopbackIndex = 1
	fallback := netlink.Route{Table: unix.RT_TABLE_MAIN, Type: unix.RTN_LOCAL, Protocol: rtnl.Protocol, Priority: kernel.ProbeMetric + 1, LinkIndex: loopbackIndex, Scope: unix.RT_SCOPE_HOST}
	have, err := node.RouteListFiltered(netlink.FAMILY_ALL, &fallback, netlink.RT_FILTER_TYPE|netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return err
	}
	missing := map[netip.Addr]bool{}
	for _, addr := range addrs {
		missing[addr] = true
	}
	for _, r := range have {
		if addr, _ := netip.AddrFromSlice(r.Dst.IP); missing[addr.Unmap()] {
			delete(missing, addr.Unmap())
		} else {
			err = errors.Join(err, node.RouteDel(&r))
		}
	}
	for addr := range missing {
		fallback.Dst = netlink.NewIPNet(addr.AsSlice())
		err = errors.Join(err, node.RouteReplace(&fallback))
	}
	return err
}

// Remove takes all that belongs to the probe pod off the node.
func Remove() error {
	node, err := rtnl.Open()
	if err != nil {
		return err
	}
	defer node.Close()
	link, err := node.Link(Device)
	return errors.Join(err, nft.Apply(Plan{}.table()), node.DeleteLink(link), syncFallbacks(node, nil))
}
