package ipam_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestPoolsAreGivenOutWholeAndInOrder(t *testing.T) {
	for name, c := range map[string]struct{ ipam, want string }{
		"two CIDRs in a set": {
			`"ranges": [[{"subnet": "10.36.80.240/29"}, {"subnet": "10.36.80.248/29"}]]`,
			"10.36.80.242 10.36.80.243 10.36.80.244 10.36.80.245 10.36.80.246 10.36.80.250 10.36.80.251 10.36.80.252 10.36.80.253 10.36.80.254",
		},
		"exclude":          {`"subnet": "10.36.0.0/28", "exclude": ["10.36.0.3", "10.36.0.4/30", "10.36.0.8/30", "fd00::/8"]`, "10.36.0.2 10.36.0.12 10.36.0.13 10.36.0.14"},
		"/31":              {`"subnet": "10.36.0.0/31"`, "10.36.0.0 10.36.0.1"},
		"/31 with gateway": {`"subnet": "10.36.0.0/31", "gateway": "10.36.0.0"`, "10.36.0.1"},
		"/32":              {`"subnet": "10.36.0.7/32", "gateway": "10.36.0.1"`, "10.36.0.7"},
		"/127":             {`"subnet": "fd00::/127"`, "fd00:: fd00::1"},
		"vast exclusion":   {`"subnet": "fd00::/16", "exclude": ["fd00::/17"], "rangeEnd": "fd00:8000::1"`, "fd00:8000:: fd00:8000::1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, c.ipam)
			addrs := strings.Fields(c.want)
			for i, addr := range addrs {
				s.gets(ours, s.Pod(fmt.Sprint("pod", i)), addr)
			}
			s.refuses(s.Pod("extra"), 11, "no IP addresses available", addrs[len(addrs)-1], fmt.Sprintf("%d usable, %[1]d leased (%[1]d alive", len(addrs)))
			s.must(ours, "STATUS", nil)
		})
	}
}

func TestAddTakesFromEverySetOrNone(t *testing.T) {
	s := newScenario(t, `"ranges": [[{"subnet": "fd00::/64"}], [{"subnet": "10.36.0.0/30"}]]`)
	s.gets(ours, s.Pod("a"), "fd00::2 10.36.0.2")
	s.refuses(s.Pod("b"), 11, "10.36.0.0/30")
	s.leased("fd00::2", "10.36.0.2")
}

func TestNodesOwnAddressesAreNeverGivenOut(t *testing.T) {
	s := newScenario(t, `"ranges": [[{"subnet": "10.36.0.0/24"}], [{"subnet": "fd00::/64"}]]`)
	s.Sh(`ip link add up0 up type veth peer name down0
		ip addr add 10.36.0.2/24 dev up0; ip addr add 10.36.0.3/32 dev down0
		ip addr add fd00::2/64 dev up0; ip addr add fd00::3/64 dev down0`)
	s.gets(ours, s.Pod("a"), "10.36.0.4 fd00::4")
	if got, err := s.try(ours, s.Pod("b"), lab.Args("IP=10.36.0.2")); lab.Code(err) != 11 {
		t.Errorf("asking for the node's address gave %q, %v", got, err)
	}
}

func TestNodesOwnNamespaceIsRefusedBeforeLeasing(t *testing.T) {
	s := newScenario(t, roomy)
	if _, err := s.try(ours, s.Pod("a"), lab.Netns("/proc/self/ns/net")); lab.Code(err) != 8 {
		t.Errorf("got %v, want code 8", err)
	}
	s.leased()
}

func TestConcurrentAddsOfBothPluginsShareNoAddress(t *testing.T) {
	s := newScenario(t, roomy)
	pod, got := s.Pod("pod"), make([]string, 60)
	each := func(f func(i int, id lab.Option) error) {
		var wg sync.WaitGroup
		for i := range got {
			wg.Go(func() {
				if err := f(i, lab.ContainerID(fmt.Sprint("c", i))); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	plugins := []string{ours, hostLocal}
	each(func(i int, id lab.Option) (err error) {
		got[i], err = s.try(plugins[i%2], pod, id)
		return err
	})
	files := s.files()
	for i, addr := range got {
		if files[addr] != fmt.Sprintf("c%d\r\neth0", i) {
			t.Errorf("c%d got %s, which is leased to %q", i, addr, files[addr])
		}
	}
	each(func(i int, id lab.Option) error {
		_, err := s.Call(plugins[i/2%2], "DEL", s.config(), pod, id)
		return err
	})
	s.leased()
}

func TestSteadyCallsReadNoOtherLease(t *testing.T) {
	lab.Need(t, "strace")
	s := newScenario(t, roomy)
	s.gets(hostLocal, s.Pod("a"), "10.36.0.2")
	s.gets(ours, s.Pod("b"), "10.36.0.3")
	pod := s.Pod("c")
	for _, verb := range []string{"ADD", "CHECK", "DEL"} {
		call := s.Plugin(ours, verb, s.config(), pod)
		cmd := s.Command("strace", "-f", "-e", "trace=%file,getdents64,fsync,fdatasync", ours)
		cmd.Env, cmd.Stdin = call.Env, call.Stdin
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", verb, err, out)
		}
		mentions(t, string(out), leaseDir+"10.36.0.4")
		for _, slow := range []string{"net/10.36.0.2", "net/10.36.0.3", "getdents", "sync("} {
			if strings.Contains(string(out), slow) {
				t.Errorf("%s has %s in:\n%s", verb, slow, out)
			}
		}
	}
}

func TestSubnetFileIsAwaitedAndFollowed(t *testing.T) {
	const file = "/run/flannel/subnet.env"
	s := newScenario(t, `"subnetFile": "`+file+`"`)
	a := s.Pod("a")
	for range 2 {
		s.refuses(a, 11, file, "flanneld")
		if _, err := s.Call(ours, "STATUS", s.config(), nil); lab.Code(err) != 50 {
			t.Errorf("STATUS said %v, want code 50", err)
		}
		s.WriteFile(file, "FLANNEL_NETWORK=10.244.0.0/16\nFLANNEL_SUBNET=10.24")
	}
	s.WriteFile(file, "FLANNEL_SUBNET=10.244.1.1/24\nFLANNEL_IPV6_SUBNET=fd00:1::1/64\n")
	s.must(ours, "STATUS", nil)
	s.gets(ours, a, "10.244.1.2 fd00:1::2")
	s.WriteFile(file, "FLANNEL_SUBNET=10.244.7.1/24\n")
	s.gets(ours, s.Pod("b"), "10.244.7.2")
	s.must(ours, "CHECK", a)
	s.Run("rm", file)
	s.must(ours, "DEL", a)
	s.leased("10.244.7.2")
}

func TestCheckComparesLeasesWithThePreviousResult(t *testing.T) {
	s := newScenario(t, roomy)
	a, b := s.gets(ours, s.Pod("a"), "10.36.0.2"), s.Pod("b")
	for _, c := range []struct {
		pod  *lab.Pod
		addr string
		ok   bool
	}{{a, "10.36.0.2", true}, {a, "10.36.0.9", false}, {b, "192.0.2.1", false}} {
		_, err := s.Call(ours, "CHECK", s.config(`"prevResult": {"ips": [{"address": "`+c.addr+`/24"}]}`), c.pod)
		if (err == nil) != c.ok {
			t.Errorf("CHECK of %s with %s: %v", c.pod.Name, c.addr, err)
		}
	}
}
