package hns

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/hnsapi"
)

func TestTheNetworkIsChosenByItsSubnet(t *testing.T) {
	for name, kind := range map[string]string{"flannel.4096": hnsapi.Overlay, "vxlan0": hnsapi.Overlay, "cbr0": hnsapi.L2Bridge, "any name": hnsapi.L2Bridge} {
		m := newMachine(t, kind)
		m.flannel().Name = name
		m.networks = append(m.networks, network("stale", "pods", kind, "10.244.9.0/24"), network("twin", "nat2", "NAT", "10.244.1.0/24"))
		equal(t, name, m.pod("a").Network, "flannel")
	}
}

func TestANamedNetworkOverridesTheLease(t *testing.T) {
	m := newMachine(t, hnsapi.Overlay)
	m.networks = append(m.networks, network("mine", "Mine", hnsapi.L2Bridge, "10.50.0.0/24"))
	m.set(`{"network": "mine"}`)
	equal(t, "address", m.pod("a").Addr, "10.50.0.3")

	m.must(os.Remove(filepath.Join(m.dir, "subnet.env")))
	fails(t, m.tryAdd("b"), 11, "subnet.env")
	m.set(`{"nonMasqueradeCIDRs": ["10.50.0.0/16"]}`)
	equal(t, "network", m.pod("b").Network, "mine")

	m.set(`{"network": "nat"}`)
	fails(t, m.tryAdd("c"), 7, `network: "nat"`)
}

func TestADDAndSTATUSSayWhatIsNotThereYet(t *testing.T) {
	for want, spoil := range map[string]func(*machine){
		"no Overlay or L2Bridge network has flannel's subnet 10.244.1.0/24": func(m *machine) { m.networks = m.networks[:2] },
		"vxlan0 (Overlay, 10.244.7.0/24)":                                   func(m *machine) { *m.flannel() = network("old", "vxlan0", hnsapi.Overlay, "10.244.7.0/24") },
		"no provider address":                                               func(m *machine) { m.flannel().Provider = hnsapi.Network{}.Provider },
		"gateway 192.0.2.10 of network":                                     func(m *machine) { m.flannel().Subnets[0].Gateway = ip("192.0.2.10") },
		"2 networks fit": func(m *machine) {
			m.networks = append(m.networks, network("twin", "cbr0", hnsapi.L2Bridge, "10.244.1.0/24"))
		},
		`no network is named "cbr0"`: func(m *machine) { m.set(`{"network": "cbr0"}`) },
		"absent.env":                 func(m *machine) { m.keys["subnetFile"] = filepath.Join(m.dir, "absent.env") },
		"it has no FLANNEL_SUBNET":   func(m *machine) { m.write("subnet.env", "") },
		"lacks FLANNEL_NETWORK or FLANNEL": func(m *machine) {
			m.write("subnet.env", "FLANNEL_NETWORK=10.244.0.0/16\nFLANNEL_SUBNET=10.244.1.1/24\n")
		},
	} {
		m := newMachine(t, hnsapi.Overlay)
		m.must(m.status(m.args("")))
		spoil(m)
		err := m.tryAdd("a")
		fails(t, err, 11, want, "External (Overlay, 192.168.255.0/30)", "nat (NAT, 172.20.0.0/20)")
		fails(t, m.status(m.args("")), 50, err.Error())
		m.expect("", "")
	}
}

func TestADDWaitsForFlanneld(t *testing.T) {
	m := newMachine(t, hnsapi.Overlay)
	m.flanneldWait = 2 * time.Second
	whole := m.networks
	m.networks = whole[:2]
	m.before = func(string) error {
		if len(m.calls) == 2 {
			m.networks = whole
		}
		return nil
	}
	equal(t, "network", m.pod("a").Network, "flannel")
}
