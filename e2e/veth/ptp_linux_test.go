package veth_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// hostLocal returns a network of ptp or causeway-veth, whose pods get 10.1.0.2 and up.
func hostLocal(plugin, keys string) string {
	return fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": %q, %s "ipam": {"type": "host-local",
		"subnet": "10.1.0.0/24", "resolvConf": "/run/resolv.conf", "routes": [{"dst": "0.0.0.0/0"}]}}]}`, plugin, keys)
}

const resolvConf = "nameserver 192.0.2.53\nsearch lab.test\n"

func TestDNSIsReportedAsByPTP(t *testing.T) {
	for _, dns := range []string{`{}`, `{"nameservers": []}`, `{"search": []}`, `{"options": []}`, `{"domain": ""}`, `{"domain": "a.test"}`, `{"nameservers": null}`} {
		t.Run(dns, func(t *testing.T) {
			t.Parallel()
			reported := func(plugin string) types.DNS {
				node := lab.New(t).Node("node")
				node.WriteFile("/run/resolv.conf", resolvConf)
				return node.Network(hostLocal(plugin, `"dns": `+dns+",")).MustAdd(node.Pod("pod")).DNS
			}
			if got, want := reported("causeway-veth"), reported("ptp"); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, and ptp gives %+v", got, want)
			}
		})
	}
}

func TestAMasqueradedClientComesFromTheGateway(t *testing.T) {
	for _, plugin := range []string{"ptp", "causeway-veth"} {
		t.Run(plugin, func(t *testing.T) {
			s := newTestbed(t)
			s.node.WriteFile("/run/resolv.conf", resolvConf)
			n := s.node.Network(hostLocal(plugin, ""))
			pod, hostEnd := s.add(n, "pod")
			pod.Serve(80)
			s.node.Sh(`ip address add 198.51.100.9/32 dev lo
				iptables -t nat -A PREROUTING -p tcp --dport 30080 -j DNAT --to 10.1.0.2:80
				iptables -t nat -A POSTROUTING -m conntrack --ctstate DNAT -j MASQUERADE`)
			s.server.Expect("tcp", at(ipv4.node, 30080), "pod", ipv4.gateway)
			if plugin == "ptp" {
				return
			}

			// An earlier version's host end has no IPv4 address.
			s.node.Sh(`ip address del 10.1.0.1/32 dev $1; ip route replace 10.1.0.2 dev $1 src 10.1.0.1`, hostEnd)
			must(t, n.Check(pod))
			s.node.Run("causeway", "apply", "--config", n.File)
			s.server.Expect("tcp", at(ipv4.node, 30080), "pod", ipv4.gateway)
		})
	}
}
