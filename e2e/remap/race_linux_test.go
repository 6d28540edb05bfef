package remap_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

// holdRemapLocks takes every lock of remap on the node as a reader, which keeps
// writers waiting until release is called.
func (n *node) holdRemapLocks() (files []os.FileInfo, release func()) {
	n.t.Helper()
	var held []*os.File
	for path := range strings.FieldsSeq(n.Sh(`find /run/causeway -type f -path '*remap*' -name '*lock'`)) {
		n.Must(func() error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			info, err := file.Stat()
			held, files = append(held, file), append(files, info)
			return errors.Join(err, unix.Flock(int(file.Fd()), unix.LOCK_SH))
		})
	}
	return files, func() {
		for _, file := range held {
			_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // a child that is being started may share the file
			file.Close()
		}
	}
}

// openedByAChild returns an error unless a program of ours has one of the files open.
func (n *node) openedByAChild(files []os.FileInfo) error {
	for _, comm := range n.Glob("/proc/[0-9]*/comm") {
		name, _ := os.ReadFile(comm) // the process may have ended
		if !strings.HasPrefix(string(name), "causeway") {
			continue
		}
		for _, descriptor := range n.Glob(strings.TrimSuffix(comm, "comm") + "fd/*") {
			info, err := os.Stat(descriptor)
			if err == nil && slices.ContainsFunc(files, func(f os.FileInfo) bool { return os.SameFile(f, info) }) {
				return nil
			}
		}
	}
	return fmt.Errorf("no program waits for one of the %d locks", len(files))
}

func TestACallThatWaitsForTheLockAppliesThePeersThatItFindsAfterwards(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(n *node, pod *lab.Pod) error{
		"ADD": func(n *node, pod *lab.Pod) error {
			_, err := n.network.Add(pod)
			return err
		},
		"apply": func(n *node, _ *lab.Pod) error {
			return n.Command("causeway", "apply", "--config", n.network.File).Run()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).start()
			p.toB.Networks[0].Mapped = "10.73.0.0/18"
			p.a.write(p.toB)
			locks, release := p.a.holdRemapLocks()
			pod, done := p.a.Pod("waiting"), make(chan error, 1)
			go func() { done <- call(p.a, pod) }()
			p.Eventually(20*time.Second, func() error { return p.a.openedByAChild(locks) })
			time.Sleep(200 * time.Millisecond) // for it to get past any shared lock

			p.toB.Networks[0].Mapped = "10.74.0.0/18"
			p.a.write(p.toB)
			release()
			if err := <-done; err != nil {
				t.Fatal(err)
			}
			p.client.Expect("tcp", "10.74.8.225:80", "server", clientMapped)
		})
	}
}

func TestOfTwoNetworksAppliedAtOnceOnlyOneTakesAMappedCIDR(t *testing.T) {
	p := newPair(t).start()
	configs, sources := []string{"/etc/one.json", "/etc/two.json"}, []string{"10.81.2.35", "10.82.2.35"}
	for i, file := range configs {
		p.a.WriteFile(file, fmt.Sprintf(`{"name": "rival%d", "localCIDRs": [%q], "peers": %s}`,
			i, podCIDR, encode([]peer.Spec{vxlanPeer("b", 7002+i, networks(podCIDR, "10.73.0.0/18"), "192.0.2.2")})))
	}
	p.b.apply(p.toA, vxlanPeer("one", 7002, networks(podCIDR, "10.81.0.0/18"), "192.0.2.1"), vxlanPeer("two", 7003, networks(podCIDR, "10.82.0.0/18"), "192.0.2.1"))
	for round := range 15 {
		runs := []*lab.Process{p.a.Start("causeway", "apply", "--config", configs[0]), p.a.Start("causeway", "apply", "--config", configs[1])}
		codes := []int{runs[0].Wait(), runs[1].Wait()}
		winner := slices.Index(codes, 0)
		if winner < 0 || codes[1-winner] != 1 {
			t.Fatalf("round %d: the two exited %v, want one success and one refusal:\n%s%s", round, codes, runs[0].Output(), runs[1].Output())
		}
		mustContain(t, "the refusal", runs[1-winner].Output(), "10.73.0.0/18")
		p.client.Expect("tcp", "10.73.8.225:80", "server", sources[winner])
		p.a.Run("causeway", "apply", "--remove", "--config", configs[winner])
	}
}

// reroute moves the node's traffic as the agent does before it writes the peers file.
func (n *node) reroute(spec peer.Spec) {
	n.t.Helper()
	config, err := remap.ParseConfig(fmt.Appendf(nil, `{"name": "causeway", "localCIDRs": %s, "peers": [%s]}`, encode(n.local), encode(spec)))
	if err != nil {
		n.t.Fatal(err)
	}
	n.Must(config.Reroute)
}

func TestAnAddBetweenAFailoverAndTheNewPeersFileKeepsTheLiveGateway(t *testing.T) {
	g := newGateways(t, false)
	moveTraffic := func() {
		g.toFar.Gateways = slices.Concat(g.toFar.Gateways[2:], g.toFar.Gateways[:2])
		slices.Reverse(g.toUs.VXLAN.Endpoints)
	}
	expectTraffic := func() {
		t.Helper()
		g.client.Expect("tcp", web(serverMapped), "server", clientMapped)
		g.server.Expect("tcp", web(clientMapped6), "client", serverMapped6)
	}
	g.g1.Run("ip", "link", "set", "eth1", "down")
	moveTraffic()
	g.worker.reroute(g.toFar)
	g.g2.reroute(g.toFar)
	g.far.reroute(g.toUs)
	expectTraffic()
	for _, n := range []*node{g.worker, g.g2, g.far} {
		if err := n.network.Check(n.pod("meanwhile")); err != nil {
			t.Errorf("CHECK on %s: %v", n.Name, err)
		}
		expectTraffic()
	}

	// Once the file has caught up, it decides again.
	g.g1.Run("ip", "link", "set", "eth1", "up")
	g.apply()
	g.g2.Run("ip", "link", "set", "eth1", "down")
	moveTraffic()
	g.apply()
	expectTraffic()
}

// If the peers went one at a time, the ADD would give up waiting for the lock.
func TestAnAddSucceedsWhileTwoThousandPeersAreRemoved(t *testing.T) {
	p := newPair(t).start()
	before := p.a.State()
	peers := []peer.Spec{p.toB}
	for i := range 2000 {
		mapping := networks("10.127.64.0/24", fmt.Sprintf("100.%d.%d.0/24", 64+i/250, i%250))
		peers = append(peers, vxlanPeer(fmt.Sprint("p", i), 1+i, mapping, fmt.Sprintf("198.18.%d.%d", i/250, 1+i%250)))
	}
	p.a.apply(peers...)

	p.a.write(p.toB)
	locks, release := p.a.holdRemapLocks()
	removal := p.a.Start("causeway", "apply", "--config", p.a.network.File)
	p.Eventually(20*time.Second, func() error { return p.a.openedByAChild(locks) })
	release()
	pod := p.a.pod("meanwhile", "10.127.66.50")
	if code := removal.Wait(); code != 0 {
		t.Fatalf("apply exited %d: %.1000s", code, removal.Output())
	}
	pod.Expect("tcp", web(serverMapped), "server", "10.71.2.50")
	p.a.network.MustDel(pod)
	if diff := p.a.State().Diff(before); diff != "" {
		t.Errorf("the peers left something behind:\n%.3000s", diff)
	}
}
