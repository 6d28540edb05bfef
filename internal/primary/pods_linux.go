package primary

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/kernel/namespace"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
)

// Pod is one interface of a running pod.
type Pod struct {
	NetNS, IfName string         // the path of the pod's namespace, and the interface in it
	HostEnd       netlink.Link   // the node's end of the veth pair
	Addrs         []netip.Prefix // the interface's global addresses, IPv4 first
}

// Pods returns a Pod for each veth of the node whose other end is in a network
// namespace that can be opened by a path, in the order of the host ends' indexes.
// A bind mount such as /run/netns/NAME is preferred to /proc/PID/ns/net.
//
// Any container on a veth looks like a pod, so callers go on to check the addresses
// or the host end. A pod that goes away during the search is left out.
func Pods(conn *rtnl.Conn) ([]Pod, error) {
	veths, err := conn.LinksOfKind("veth")
	if err != nil {
		return nil, err
	}
	search := podSearch{conn: conn, hostEnds: map[int][]netlink.Link{}}
	for _, link := range veths {
		if id := rtnl.PeerNamespace(link); id >= 0 {
			search.hostEnds[id] = append(search.hostEnds[id], link)
		}
	}
	for _, list := range []func() ([]string, error){mountedNamespaces, processNamespaces} {
		if err := search.visitAll(list); err != nil {
			return nil, fmt.Errorf("find the running pods: %w", err)
		}
	}
	slices.SortFunc(search.found, func(a, b Pod) int { return cmp.Compare(a.HostEnd.Attrs().Index, b.HostEnd.Attrs().Index) })
	return search.found, nil
}

func mountedNamespaces() ([]string, error) {
	mounts, err := namespace.Mounts("/proc/thread-self")
	paths := make([]string, len(mounts))
	for i, mount := range mounts {
		paths[i] = mount.Path
	}
	return paths, err
}

func processNamespaces() ([]string, error) {
	paths, err := namespace.Processes()
	for i := range paths {
		paths[i] += "/ns/net"
	}
	return paths, err
}

// podSearch matches namespaces to veths by the ID that the node has for each
// namespace. Names and addresses would not do, since other nodes on the same
// machine may use the same ones.
type podSearch struct {
	conn     *rtnl.Conn
	hostEnds map[int][]netlink.Link // those not yet matched, by the ID of their peer's namespace
	found    []Pod
}

// visitAll visits the paths that list returns, until every veth is matched.
func (s *podSearch) visitAll(list func() ([]string, error)) error {
	if len(s.hostEnds) == 0 {
		return nil
	}
	paths, err := list()
	for i := 0; i < len(paths) && len(s.hostEnds) > 0 && err == nil; i++ {
		err = s.visit(paths[i])
	}
	return err
}

func (s *podSearch) visit(path string) error {
	ns, err := namespace.Open(path)
	if err != nil {
		return nil //nolint:nilerr // the path has gone, or is hidden from us; another may lead to the namespace
	}
	defer ns.Close()
	id, err := s.conn.NamespaceID(ns)
	hostEnds := s.hostEnds[id]
	if err != nil || len(hostEnds) == 0 {
		return err
	}
	delete(s.hostEnds, id)

	inPod, err := rtnl.OpenAt(ns)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer inPod.Close()
	addrs, err := inPod.Addrs()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, hostEnd := range hostEnds {
		podEnd, err := inPod.LinkAt(hostEnd.Attrs().ParentIndex)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if podEnd == nil || podEnd.Attrs().ParentIndex != hostEnd.Attrs().Index {
			continue
		}
		pod := Pod{NetNS: path, IfName: podEnd.Attrs().Name, HostEnd: hostEnd}
		for _, a := range addrs {
			if a.Global && a.Index == podEnd.Attrs().Index {
				pod.Addrs = append(pod.Addrs, a.Prefix)
			}
		}
		s.found = append(s.found, pod)
	}
	return nil
}
