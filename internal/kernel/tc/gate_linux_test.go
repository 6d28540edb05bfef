package tc

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel"
)

func datagram(src, dst string) []byte {
	return packet{src: netip.MustParseAddr(src), dst: netip.MustParseAddr(dst), protocol: unix.IPPROTO_UDP, body: make([]byte, 20)}.frame()
}

// everyOther returns 10.0.0.0/24, 10.2.0.0/24 and so on, and fd00:0::/48, fd00:2::/48 and so on.
func everyOther(count int) (prefixes []netip.Prefix) {
	for i := range count {
		prefixes = append(prefixes, netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/24", 2*i)), netip.MustParsePrefix(fmt.Sprintf("fd00:%d::/48", 2*i)))
	}
	return prefixes
}

func TestGuardsOfAForeignDeviceActOnTheirPrefixesOnly(t *testing.T) {
	spared := []netip.Prefix{netip.MustParsePrefix("10.2.0.128/25")}
	for _, count := range []int{2, 100} { // compared one by one, and looked up
		gate, fence := runner(t, GateFor(tag, everyOther(count), spared)), runner(t, FenceFor(everyOther(count)))
		for _, c := range []struct {
			addr          string
			gated, fenced bool
		}{
			{"10.2.0.7", true, true}, {"fd00:2::7", true, true}, {"10.2.0.200", false, true},
			{"10.1.0.7", false, false}, {"10.2.1.7", false, false}, {"fd00:1::7", false, false}, {"a02::7", false, false},
		} {
			frame := datagram(c.addr, c.addr)
			if got := gate(frame, 0); got.dropped || (got.priority == tag) != c.gated {
				t.Errorf("%d prefixes: the gate on %s: %+v", count, c.addr, got)
			}
			if got := fence(frame, 6); got.dropped != c.fenced {
				t.Errorf("%d prefixes: the fence on %s: %+v", count, c.addr, got)
			}
			if got := fence(frame, kernel.TagOutbound|6); got.dropped || got.priority != 6 {
				t.Errorf("%d prefixes: the fence on %s with the tag: %+v", count, c.addr, got)
			}
		}
	}
}

func TestTheFenceOfOurOwnDevicePassesOnlyTaggedPackets(t *testing.T) {
	fence, frame := runner(t, Fence()), datagram("10.0.0.1", "10.0.0.2")
	if untagged, tagged := fence(frame, 0), fence(frame, kernel.TagOutbound); !untagged.dropped || tagged.dropped {
		t.Errorf("untagged: %+v; tagged: %+v", untagged, tagged)
	}
}

func TestAFailedLoadShowsTheVerifiersLog(t *testing.T) {
	p := begin()
	p.load(unix.BPF_W, r0, r5, 0) // r5 was never set
	p.exit(nextFilter)
	_, err := p.filter("broken").load()
	if _, ok := errors.AsType[*VerifierError](err); !ok || !strings.Contains(explainLoad(err).Error(), "R5 !read_ok") {
		t.Errorf("got %v", err)
	}
}
