package ipam_test

import (
	"net/netip"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/ipam"
)

func (s *scenario) args(p *lab.Pod) *skel.CmdArgs {
	return &skel.CmdArgs{ContainerID: p.ID, IfName: "eth0", Netns: p.Netns, StdinData: []byte(s.config())}
}

// addHere calls Add in the test's process, as an interface plugin does.
func (s *scenario) addHere(p *lab.Pod, opts ipam.Options) (addr string, err error) {
	err = s.Do(func() error {
		result, err := ipam.Add(s.args(p), opts)
		if err == nil {
			addr = result.IPs[0].Address.IP.String()
		}
		return err
	})
	return addr, err
}

func TestLeaseIsKeptWhileItsAddIsUnderWay(t *testing.T) {
	s := newScenario(t, onlyOne)
	pod := s.Pod("slow")
	if _, err := s.addHere(pod, ipam.Options{}); err != nil {
		t.Fatal(err)
	}
	pod.Delete()
	s.gc("null")
	s.refuses(s.Pod("other"), 11, "1 alive")
}

func TestCallerVetoesAddresses(t *testing.T) {
	s := newScenario(t, roomy)
	opts := ipam.Options{InUse: func(a netip.Addr) bool { return a.As4()[3] < 5 }}
	if got, err := s.addHere(s.Pod("a"), opts); got != "10.36.0.5" {
		t.Errorf("got %s, %v; want 10.36.0.5", got, err)
	}
}

func TestDeadLeaseIsKeptWhileItsAddressIsInUse(t *testing.T) {
	s := newScenario(t, onlyOne)
	s.WriteFile(leaseDir+"10.36.0.2", "")
	if got, err := s.addHere(s.Pod("a"), ipam.Options{InUse: func(netip.Addr) bool { return true }}); err == nil {
		t.Errorf("got %s", got)
	}
	s.leased("10.36.0.2")
}
