package ipam_test

import (
	"fmt"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func (s *scenario) under(plugin, ipamType string) *lab.Network {
	return s.Network(fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "net", "plugins": [{%s,
		"ipam": {"type": %q, %s, "routes": [{"dst": "0.0.0.0/0"}]}}]}`, plugin, ipamType, s.ipam))
}

func TestReferencePluginsChangeIPAMAndBackWithPodsRunning(t *testing.T) {
	for name, plugin := range map[string]string{
		"bridge":  `"type": "bridge", "isGateway": true`,
		"ptp":     `"type": "ptp"`,
		"macvlan": `"type": "macvlan", "master": "eth0"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, `"subnet": "10.36.0.0/29"`)
			s.lab.Link(s.Port("eth0"), s.lab.Node("lan").Port("eth0"))
			theirs, our := s.under(plugin, hostLocal), s.under(plugin, ours)
			pods := []*lab.Pod{theirs.Pod("a"), our.Pod("b"), theirs.Pod("c"), our.Pod("d")}
			pods[0].Serve(80)
			for i, p := range pods {
				p.Expect("tcp", "10.36.0.2:80", "a", fmt.Sprint("10.36.0.", i+2))
				if err := our.Check(p); err != nil {
					t.Errorf("CHECK %s: %v", p.Name, err)
				}
			}
			for i, p := range pods {
				[]*lab.Network{our, theirs}[i%2].MustDel(p)
			}
			s.leased()
		})
	}
}

func TestLostStoreRepeatsNoAddressUnderPTP(t *testing.T) {
	s := newScenario(t, roomy)
	network := s.under(`"type": "ptp"`, ours)
	network.Pod("a").Serve(80)
	s.Run("rm", "-r", "/var/lib/cni")
	network.Pod("b").Expect("tcp", "10.36.0.2:80", "a", "10.36.0.3")
}

func TestVanishedPodsAddressWorksForTheNextUnderPTP(t *testing.T) {
	s := newScenario(t, onlyOne)
	network := s.under(`"type": "ptp"`, ours)
	s.Serve(80)
	network.Pod("a").Delete()
	pod := s.soonGets(s.Pod("b"))
	network.MustAdd(pod)
	pod.Expect("tcp", "10.36.0.1:80", "node", "10.36.0.2")
}
