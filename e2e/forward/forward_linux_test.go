// Package forward_test tests the accepts in a router's iptables FORWARD chain.
//
//	client 10.1.0.2 ---- left [router] right ---- 10.2.0.2 server
//	       fd00:1::2                              fd00:2::2
package forward_test

import (
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kernel/forward"
)

func TestMain(m *testing.M) { lab.Main(m) }

const server4, server6 = "10.2.0.2:80", "[fd00:2::2]:80"

var (
	out  = forward.Rule{In: "left", Out: "ri+"}
	back = forward.Rule{In: "right"}
)

type testbed struct {
	client, router *lab.Node
	mode           string
}

func newTestbed(t *testing.T, mode string) testbed {
	t.Parallel()
	l := lab.New(t)
	client, router, server := l.Node("client"), l.Node("router"), l.Node("server")
	for i, side := range []string{"left", "right"} {
		end, v4, v6 := []*lab.Node{client, server}[i], fmt.Sprintf("10.%d.0.", i+1), fmt.Sprintf("fd00:%d::", i+1)
		l.Link(router.Port(side, v4+"1/24", v6+"1/64"), end.Port("eth0", v4+"2/24", v6+"2/64"))
		end.Route("0.0.0.0/0", v4+"1")
		end.Route("::/0", v6+"1")
	}
	router.Forward()
	server.Serve(80)
	return testbed{client, router, mode}
}

func inBothModes(t *testing.T, test func(*testing.T, testbed)) {
	for _, mode := range []string{"nft", "legacy"} {
		t.Run(mode, func(t *testing.T) {
			s := newTestbed(t, mode)
			s.iptables("-P FORWARD DROP")
			test(t, s)
		})
	}
}

func (s testbed) iptables(args string) string {
	return s.router.Sh("iptables-$1 -w $2; ip6tables-$1 -w $2", s.mode, args)
}

func (s testbed) call(f func(string, []forward.Rule) error, rules ...forward.Rule) {
	s.router.Must(func() error { return f("test", rules) })
}

func (s testbed) expectDrift(t *testing.T, want int, rules ...forward.Rule) {
	t.Helper()
	s.router.Must(func() error {
		drift, err := forward.Diff("test", rules)
		if len(drift) != want {
			t.Errorf("the drift is %q, want %d sentences", drift, want)
		}
		return err
	})
}

func TestOnlyWhatTheRulesMatchPasses(t *testing.T) {
	inBothModes(t, func(t *testing.T, s testbed) {
		bare := s.iptables("-S")
		s.expectDrift(t, 2, out, back)
		s.call(forward.Ensure, out, back)
		s.expectDrift(t, 0, back, out)
		s.client.Expect("tcp", server6, "server", "fd00:1::2")

		only4 := []forward.Rule{{Src: netip.MustParsePrefix("10.1.0.0/24")}, {Dst: netip.MustParsePrefix("10.1.0.2/32")}}
		s.call(forward.Apply, only4...)
		s.expectDrift(t, 0, only4...)
		s.client.Expect("tcp", server4, "server", "10.1.0.2")
		_ = s.client.ExpectNoAnswer("udp", server6)

		s.router.Must(func() error { return forward.Remove("test") })
		_ = s.client.ExpectNoAnswer("udp", server4)
		if left := s.iptables("-S"); left != bare {
			t.Errorf("Remove left\n%s", left)
		}
	})
}

func TestOwnersKeepTheirOwnRules(t *testing.T) {
	inBothModes(t, func(_ *testing.T, s testbed) {
		s.router.Must(func() error { return forward.Ensure("other", []forward.Rule{out, back}) })
		s.call(forward.Ensure, out, back)
		s.router.Must(func() error { return forward.Remove("test") })
		s.client.Expect("tcp", server4, "server", "10.1.0.2")
	})
}

func TestEditedRuleIsFoundAndRepaired(t *testing.T) {
	inBothModes(t, func(t *testing.T, s testbed) {
		s.call(forward.Ensure, out, back)
		chain := strings.Fields(s.iptables("-S FORWARD"))[6]
		s.iptables("-R " + chain + " 1 -i other -j ACCEPT")
		_ = s.client.ExpectNoAnswer("udp", server4)
		s.expectDrift(t, 2, out, back)
		s.call(forward.Apply, out, back)
		s.client.Expect("tcp", server4, "server", "10.1.0.2")

		s.iptables("-D " + chain + " 1")
		s.call(forward.Ensure, out, back)
		s.client.Expect("tcp", server4, "server", "10.1.0.2")
	})
}

func TestChangingHundredsOfRulesLosesNoPacket(t *testing.T) {
	inBothModes(t, func(t *testing.T, s testbed) {
		s.call(forward.Ensure, out, back)
		var done atomic.Bool
		lost := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 100_000 && err == nil && !done.Load(); i++ {
				_, err = s.client.Dial("udp", server4)
			}
			lost <- err
		}()
		for generation := range byte(3) {
			rules := []forward.Rule{out, back}
			for i := range 600 {
				rules = append(rules, forward.Rule{Src: netip.PrefixFrom(netip.AddrFrom4([4]byte{11, generation, byte(i >> 8), byte(i)}), 32)})
			}
			s.call(forward.Ensure, rules...)
			s.expectDrift(t, 0, rules...)
		}
		done.Store(true)
		if err := <-lost; err != nil {
			t.Error(err)
		}
		if chains := strings.Count(s.iptables("-S"), "-N "); chains != 2 {
			t.Errorf("there are %d chains, want one in each family", chains)
		}
	})
}

func TestHostWithNoForwardChainGetsNone(t *testing.T) {
	s := newTestbed(t, "")
	s.call(forward.Ensure, out, back)
	s.call(forward.Apply, out, back)
	s.expectDrift(t, 0, out, back)
	if tables := s.router.Sh("nft list ruleset; cat /proc/net/ip_tables_names /proc/net/ip6_tables_names"); tables != "" {
		t.Errorf("the router has\n%s", tables)
	}
}

func TestDeviceNameStaysText(t *testing.T) {
	for _, name := range []string{"a -j DROP", "a\nCOMMIT", `a"`, "-F", "+"} {
		s := lab.New(t).Node("node")
		if err := s.Do(func() error { return forward.Ensure("test", []forward.Rule{{In: name}}) }); err == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
}
