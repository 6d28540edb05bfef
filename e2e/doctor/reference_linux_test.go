package doctor

import (
	"strings"
	"testing"
)

// The real plugin judges each config.
func TestDoctorFindsAFaultExactlyIfNoPodStarts(t *testing.T) {
	const ipam = `"ipam": {"type": "host-local", "subnet": "10.50.1.0/24"}`
	const ptp = `{"type": "ptp", ` + ipam + `}, `
	for _, c := range []struct{ plugins, want string }{
		{`{"type": "loopback"}, {"type": "bridge", "hairpinMode": true, ` + ipam + `}`, ""},
		{`{"type": "bridge"}`, ""},
		{ptp + `{"type": "portmap", "markMasqBit": 3}, {"type": "bandwidth"}`, ""},
		{`{"type": "macvlan", "master": "eth0", "mode": "vepa", ` + ipam + `}`, ""},
		{`{"type": "bridge", "ipam": {"type": "host-local"}}`, "no IP ranges"},
		{`{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.50.1.5/24"}}`, "host bits"},
		{`{"type": "ptp", "ipam": {"type": "host-local", "subnet": "usePodCidr"}}`, "usePodCidr"},
		{`{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.50.1.0/32"}}`, "too small"},
		{`{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.50.1.0/24", "rangeStart": "10.9.0.1"}}`, "10.9.0.1"},
		{`{"type": "ptp"}`, "ipam.type"},
		{`{"type": "ptp", "mtu": "1400", ` + ipam + `}`, "mtu is a JSON string"},
		{`{"type": "ptp", "mtu": 20, ` + ipam + `}`, "mtu is 20"},
		{`{"type": "ptp", "ipMasq": true, "ipMasqBackend": "nft", ` + ipam + `}`, "ipMasqBackend"},
		{`{"type": "bridge", "hairpinMode": true, "promiscMode": true}`, "promiscMode"},
		{`{"type": "bridge", "vlan": 5000}`, "vlan is 5000"},
		{`{"type": "bridge", "bridge": "a-name-that-is-too-long"}`, "15 characters"},
		{`{"type": "bridge", "bridge": "eth0"}`, "type veth"},
		{`{"type": "macvlan", "master": "eth7"}`, "eth7"},
		{`{"type": "macvlan", "master": "eth0", "mode": "l2"}`, "vepa"},
		{`{"type": "macvlan", "master": "eth0", "mtu": 9000}`, "at most 1500"},
		{`{"type": "portmap"}, {"type": "bridge"}`, "comes first"},
		{ptp + `{"type": "bridge"}`, "already made"},
		{ptp + `{"type": "portmap", "markMasqBit": 32}`, "0 to 31"},
		{ptp + `{"type": "bandwidth", "ingressRate": 1000}`, "ingressBurst"},
		{ptp + `{"type": "tuning", "sysctl": {"net.core.somaxconn": "500"}, "mac": "02:00:00:00:00:07"}`, ""},
		{ptp + `{"type": "tuning", "sysctl": {"net.core.somaxconn": 500}}`, "is a JSON number"},
		{ptp + `{"type": "tuning", "sysctl": {"somaxconn": "500"}}`, "somaxconn"},
		{ptp + `{"type": "tuning", "mac": "02:00"}`, "mac is"},
		{`{"type": "bridge", "ipam": {"type": "static", "addresses": [{"address": "10.50.1.2/24"}]}}`, ""},
		{`{"type": "bridge", "ipam": {"type": "static", "addresses": [{"address": "10.50.1.2"}]}}`, "prefix length"},
		{`{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.50.1.0/24", "resolvConf": "/run/none"}}`, "/run/none"},
		{`{"type": "bridge", "bridge": "old", "isGateway": true, ` + ipam + `}`, "old has 10.50.9.1"},
		{`{"type": "bridge", "bridge": "old", "isGateway": true, "forceAddress": true, ` + ipam + `}`, ""},
		{`{"type": "bridge", "bridge": "old", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.50.9.0/24"}}`, ""},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			config := `{"cniVersion": "1.0.0", "name": "pods", "plugins": [` + c.plugins + `]}`
			node := newNode(t, config)
			node.Sh("ip link add old up type bridge; ip address add 10.50.9.1/24 dev old")
			found := faults(t, node)
			if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.Contains(found[0].Message, c.want)) {
				t.Errorf("%s: want %q: %v", c.plugins, c.want, found)
			}
			if _, err := node.Network(config).Add(node.Pod("pod")); (err == nil) != (c.want == "") {
				t.Errorf("%s: ADD returns %v", c.plugins, err)
			}
		})
	}
}

func TestABridgeWhoseIPAMHasNoTypeIsFound(t *testing.T) {
	t.Parallel()
	const config = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"subnet": "10.50.1.0/24"}}]}`
	node := newNode(t, config)
	if result, err := node.Network(config).Add(node.Pod("pod")); err == nil && len(result.IPs) > 0 {
		t.Errorf("the pod gets %v after all", result.IPs)
	}
	if found := faults(t, node); len(found) != 1 || !strings.Contains(found[0].Message, "ipam.type") {
		t.Error(found)
	}
}
