package trace

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/cni/cnicache"
	"github.com/causeway-cni/causeway/internal/kernel/namespace"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// sender is a network namespace from which probes are sent.
type sender struct {
	name    string
	remark  string // why it was chosen
	netNS   string // empty for the node
	addr    netip.Addr
	mtu     int          // of the pod's interface; 0 for the node
	hostEnd netlink.Link // nil for the node, and for a pod that has no device on it
	// workload says that it is a real pod, to which a network policy may apply.
	workload bool
}

var node = sender{name: "this node"}

func (s sender) String() string {
	if s.addr.IsValid() {
		return fmt.Sprintf("%s (%s)", s.name, s.addr)
	}
	return s.name
}

func (s sender) introduction() string {
	if s.remark == "" {
		return s.String()
	}
	return s.String() + ", " + s.remark
}

func (s sender) flowTo(to netip.Addr) rtnl.Flow {
	return rtnl.Flow{From: s.addr, To: to, In: s.hostEnd, Protocol: unix.IPPROTO_TCP}
}

// chooseSenders prefers the pod that was asked for, then the agent's probe pod, then any
// pod of the network, and then the node.
func (t *tracer) chooseSenders() error {
	pods, err := primary.Pods(t.conn)
	if err != nil {
		return err
	}
	cached := cnicache.Running(cnicache.Dir)
	t.neutral = node
	var all []sender
	if t.record != nil && t.record.ProbeNamespace != "" {
		if s, err := t.senderIn("the agent's probe pod", t.record.ProbeNamespace); err == nil {
			t.neutral, all = s, append(all, s)
		}
	}
	const enough = 5 // to find a pod that no policy confines
	for _, p := range pods {
		if len(all) == enough {
			break
		}
		s, err := t.senderIn(podName(cached, p), p.NetNS)
		if err == nil && prefix.AnyContains(t.config.LocalCIDRs, s.addr) && !slices.ContainsFunc(all, s.same) {
			s.workload, s.remark = true, "one of this node's; --from names another"
			all = append(all, s)
		}
	}
	switch {
	case t.Pod != "":
		t.from, err = t.askedPod(pods, cached)
	case len(all) > 0:
		t.from = all[0]
	default:
		t.from, t.from.remark = node, "which has no pod to send from, so no forwarded packet is tested"
	}
	t.others = slices.DeleteFunc(all, t.from.same)
	return err
}

func (s sender) same(other sender) bool { return s.addr == other.addr }

func hasAddress(p primary.Pod, addr netip.Addr) bool {
	return slices.ContainsFunc(p.Addrs, func(own netip.Prefix) bool { return own.Addr() == addr })
}

// kubernetesName returns NAMESPACE/NAME, or "" if the runtime gave none.
func kubernetesName(a cnicache.Attachment) string {
	if name := a.Arg("K8S_POD_NAME"); name != "" {
		return a.Arg("K8S_POD_NAMESPACE") + "/" + name
	}
	return ""
}

func isAttachmentOf(a cnicache.Attachment, p primary.Pod) bool {
	for _, ip := range a.Result.IPs {
		if hasAddress(p, ip.Address.Addr()) {
			return true
		}
	}
	return false
}

func podName(cached []cnicache.Attachment, p primary.Pod) string {
	for _, a := range cached {
		if name := kubernetesName(a); name != "" && isAttachmentOf(a, p) {
			return "the pod " + name
		}
	}
	return "a pod"
}

// askedPod finds the request's pod, with no API server.
func (t *tracer) askedPod(pods []primary.Pod, cached []cnicache.Attachment) (sender, error) {
	own, err := t.conn.Addrs()
	if err != nil {
		return sender{}, err
	}
	if slices.ContainsFunc(own, func(a rtnl.Addr) bool { return a.Addr() == t.PodAddress }) {
		return sender{name: node.name, remark: "since the pod " + t.Pod + " is in the host network"}, nil
	}
	path := t.podNamespace(pods, cached)
	switch {
	case path == "" && t.PodAddress.IsValid():
		return sender{}, fmt.Errorf("no pod on this node has the address %s, or the name %s: trace on the pod's own node, which --context finds", t.PodAddress, t.Pod)
	case path == "":
		return sender{}, fmt.Errorf("no pod %s has a network namespace on this node: it runs on another node, has ended, or is in the host network. "+
			"Trace with --context, which finds it, or give its address in --from-address", t.Pod)
	}
	s, err := t.senderIn("the pod "+t.Pod, path)
	if err != nil {
		return sender{}, fmt.Errorf("the pod %s: %w", t.Pod, err)
	}
	s.workload = true
	return s, nil
}

// podNamespace returns the path of the request's pod's network namespace, or "".
func (t *tracer) podNamespace(pods []primary.Pod, cached []cnicache.Attachment) string {
	if i := slices.IndexFunc(pods, func(p primary.Pod) bool { return hasAddress(p, t.PodAddress) }); i >= 0 {
		return pods[i].NetNS
	}
	for _, a := range cached {
		if kubernetesName(a) != t.Pod {
			continue
		}
		if a.Netns != "" {
			return a.Netns
		}
		if i := slices.IndexFunc(pods, func(p primary.Pod) bool { return isAttachmentOf(a, p) }); i >= 0 {
			return pods[i].NetNS
		}
	}
	return ""
}

// senderIn describes a namespace by the interface that it uses for the traced address.
func (t *tracer) senderIn(name, path string) (sender, error) {
	ns, err := namespace.Open(path)
	if err != nil {
		return sender{}, fmt.Errorf("open its network namespace %s: %w", path, err)
	}
	defer ns.Close()
	inside, err := rtnl.OpenAt(ns)
	if err != nil {
		return sender{}, err
	}
	defer inside.Close()
	route, routed, routeErr := inside.Lookup(t.To)
	addrs, err := inside.Addrs()
	if err = errors.Join(routeErr, err); err != nil {
		return sender{}, err
	}
	// Without a route any interface will do, and the probes then show that they cannot be sent.
	i := slices.IndexFunc(addrs, func(a rtnl.Addr) bool {
		return a.Global && a.Addr().Is6() == t.To.Is6() && (!routed || a.Index == route.Index)
	})
	if i < 0 {
		return sender{}, fmt.Errorf("it has no address of the family of %s: trace an address of the other family", t.To)
	}
	link, err := inside.LinkAt(addrs[i].Index)
	if link == nil {
		return sender{}, errors.Join(err, errors.New("its interface has gone"))
	}
	s := sender{name: name, netNS: path, addr: addrs[i].Addr(), mtu: link.Attrs().MTU}
	if parent := link.Attrs().ParentIndex; parent != 0 {
		if hostEnd, _ := t.conn.LinkAt(parent); hostEnd != nil && hostEnd.Attrs().ParentIndex == link.Attrs().Index {
			s.hostEnd = hostEnd
		}
	}
	return s, nil
}
