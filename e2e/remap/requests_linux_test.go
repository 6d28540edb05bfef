package remap_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/pkg/peer"
)

// callsOfAnAdd starts a pod, and counts the system calls that strace shows with the given text.
func (n *node) callsOfAnAdd(pod, syscalls, text string) int {
	tool := n.network.Tool("add", n.Pod(pod))
	traced := n.Command("strace", append([]string{"-f", "-o", "/run/trace", "-e", "trace=" + syscalls}, tool.Args...)...)
	traced.Env = tool.Env
	if out, err := traced.CombinedOutput(); err != nil {
		n.t.Fatalf("%v: %s", err, out)
	}
	return strings.Count(n.ReadFile("/run/trace"), text)
}

func TestAddListsAddressesNoMoreOftenWithMorePeers(t *testing.T) {
	lab.Need(t, "strace")
	g := newGateways(t, false)
	var peers []peer.Spec
	var dumps []int
	for _, count := range []int{1, 8} {
		for i := len(peers); i < count; i++ {
			p := vxlanPeer(fmt.Sprint("p", i), 100+i, networks("10.42.0.0/24", fmt.Sprintf("100.64.%d.0/24", i)), "192.0.2.2")
			p.Gateways = g.toFar.Gateways
			peers = append(peers, p)
		}
		g.g1.apply(peers...)
		dumps = append(dumps, g.g1.callsOfAnAdd(fmt.Sprint("pod", count), "write,sendto,sendmsg", addressDump))
	}
	if dumps[0] == 0 || dumps[1] > dumps[0] {
		t.Errorf("an ADD on a redundant gateway lists the addresses %d times with one peer, and %d times with eight", dumps[0], dumps[1])
	}
}

func TestAddOpensOneWireGuardClientForAllPeers(t *testing.T) {
	lab.Need(t, "strace")
	p := newPair(t)
	p.a.WriteFile("/etc/causeway/key", base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{9}, 32)))
	var peers []peer.Spec
	for i := range 3 {
		peers = append(peers, peer.Spec{
			Name: fmt.Sprint("p", i), Networks: networks("10.42.0.0/24", fmt.Sprintf("100.64.%d.0/24", i)),
			WireGuard: &peer.WireGuardSpec{
				PrivateKeyFile: "/etc/causeway/key", ListenPort: 51820 + i,
				Endpoints: []peer.WireGuardEndpointSpec{{PublicKey: base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{byte(1 + i)}, 32))}},
			},
		})
	}
	p.a.apply(peers...)
	if clients := p.a.callsOfAnAdd("pod", "socket", "NETLINK_GENERIC"); clients != 1 {
		t.Errorf("an ADD with three WireGuard peers opens %d clients, want 1", clients)
	}
}

// addressDump is how strace shows the start of an RTM_GETADDR dump: 24 bytes, type 22,
// and NLM_F_REQUEST|NLM_F_DUMP. It does not decode what goes by write.
const addressDump = `"\30\0\0\0\26\0\1\3`
