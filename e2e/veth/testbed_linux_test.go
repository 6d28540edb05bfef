// Package veth_test tests causeway-veth with real packets.
//
//	pods --cwv-- node eth0 192.0.2.1 ------ eth0 192.0.2.2 server
//	10.1.0.0/24            2001:db8::1           2001:db8::2
//	fd00:1::/64
//
// The server routes the pods' subnets to the node, so that it can tell traffic
// that was masqueraded from traffic that was not.
package veth_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	types100 "github.com/containernetworking/cni/pkg/types/100"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	ipv4Only  = `"ipam": {"type": "causeway-ipam", "ranges": [[{"subnet": "10.1.0.0/24"}]]}`
	dualStack = `"ipam": {"type": "causeway-ipam", "ranges": [[{"subnet": "10.1.0.0/24"}], [{"subnet": "fd00:1::/64"}]]}`
	// onePod has room for one pod, so every pod reuses the last one's addresses.
	onePod = `"ipam": {"type": "causeway-ipam", "ranges": [
		[{"subnet": "10.1.0.0/24", "rangeStart": "10.1.0.2", "rangeEnd": "10.1.0.2"}],
		[{"subnet": "fd00:1::/64", "rangeStart": "fd00:1::2", "rangeEnd": "fd00:1::2"}]]}`
	masquerade = `"ipMasq": true, `
	store      = "/var/lib/cni/networks/pods"
)

// family holds the testbed's addresses of one IP version.
type family struct {
	index                 int // in the addresses of a dual-stack pod
	node, server, gateway string
}

var (
	ipv4     = family{0, "192.0.2.1", "192.0.2.2", "10.1.0.1"}
	ipv6     = family{1, "2001:db8::1", "2001:db8::2", "fd00:1::1"}
	families = []family{ipv4, ipv6}
)

func (f family) of(p *lab.Pod) string { return p.Addrs()[f.index].String() }

func at(addr string, port uint16) string {
	return netip.AddrPortFrom(netip.MustParseAddr(addr), port).String()
}

type testbed struct {
	*lab.Lab
	t            *testing.T
	node, server *lab.Node
}

func newTestbed(t *testing.T) *testbed {
	t.Parallel()
	l := lab.New(t)
	s := &testbed{l, t, l.Node("node"), l.Node("server")}
	l.Link(s.node.Port("eth0", "192.0.2.1/24", "2001:db8::1/64"), s.server.Port("eth0", "192.0.2.2/24", "2001:db8::2/64"))
	s.node.Route("0.0.0.0/0", ipv4.server)
	s.node.Route("::/0", ipv6.server)
	s.server.Route("10.0.0.0/8", ipv4.node)
	s.server.Route("fd00::/16", ipv6.node)
	s.server.Serve(80)
	return s
}

func conflist(name, keys string, chained ...string) string {
	plugins := append([]string{`{"type": "causeway-veth", ` + keys + `}`}, chained...)
	return fmt.Sprintf(`{"cniVersion": "1.1.0", "name": %q, "plugins": [%s]}`, name, strings.Join(plugins, ", "))
}

// pluginConf is what a runtime makes of conflist("pods", keys) for causeway-veth.
func pluginConf(keys string) string {
	return `{"cniVersion": "1.1.0", "name": "pods", "type": "causeway-veth", ` + keys + `}`
}

func (s *testbed) network(keys string, chained ...string) *lab.Network {
	return s.node.Network(conflist("pods", keys, chained...))
}

// add returns a new pod on n, and the name of its host end.
func (s *testbed) add(n *lab.Network, name string) (*lab.Pod, string) {
	pod := s.node.Pod(name)
	return pod, n.MustAdd(pod).Interfaces[0].Name
}

func (s *testbed) links(prefix string) []string {
	return slices.DeleteFunc(s.node.Links(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (s *testbed) leases() []string {
	return slices.Concat(s.node.Glob(store+"/10.*"), s.node.Glob(store+"/fd00:*"))
}

func (s *testbed) expectCounts(links, leases int) {
	s.t.Helper()
	if len(s.links("cwv")) != links || len(s.leases()) != leases {
		s.t.Fatalf("the node has the host ends %v and the leases %v, want %d and %d", s.links("cwv"), s.leases(), links, leases)
	}
}

// expectMasqueraded sends one datagram and one stream in each of the pod's families.
func (s *testbed) expectMasqueraded(p *lab.Pod) {
	s.t.Helper()
	for _, f := range families[:len(p.Addrs())] {
		p.Expect("udp", at(f.server, 80), "server", f.node)
		p.Expect("tcp", at(f.server, 80), "server", f.node)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, code uint, words ...string) {
	t.Helper()
	if err == nil || lab.Code(err) != code {
		t.Fatalf("got the error %v with code %d, want code %d", err, lab.Code(err), code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not mention %q", err, word)
		}
	}
}

func destinations(result *types100.Result) (all []string) {
	for _, r := range result.Routes {
		all = append(all, r.Dst.String())
	}
	return all
}
