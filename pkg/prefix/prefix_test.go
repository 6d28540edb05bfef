package prefix

import (
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestTranslateChangesBitsNotBytes(t *testing.T) {
	for _, c := range []struct{ addr, to, want string }{
		{"10.127.72.225", "10.71.0.0/18", "10.71.8.225"},
		{"10.127.66.35", "10.71.0.0/18", "10.71.2.35"},
		{"10.71.8.225", "10.127.64.0/18", "10.127.72.225"},
		{"fd00:127:0:4f02::e1", "fd00:71:0:1000::/53", "fd00:71:0:1702::e1"},
	} {
		if got := Translate(netip.MustParseAddr(c.addr), netip.MustParsePrefix(c.to)); got.String() != c.want {
			t.Errorf("Translate(%s, %s) = %s, want %s", c.addr, c.to, got, c.want)
		}
	}
}

// The model uses no masks: a network is a multiple of its size, and the host
// part is a remainder.
func TestTranslateAgreesWithArithmeticForEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(18, 71))
	for _, width := range []int{32, 128} {
		draw := func() *big.Int {
			b := make([]byte, width/8)
			for i := range b {
				b[i] = []byte{0, 0xff, byte(random.IntN(256)), byte(random.IntN(256))}[random.IntN(4)]
			}
			return new(big.Int).SetBytes(b)
		}
		addr := func(n *big.Int) netip.Addr {
			a, _ := netip.AddrFromSlice(n.FillBytes(make([]byte, width/8)))
			return a
		}
		for bits := 0; bits <= width; bits++ {
			size := new(big.Int).Exp(big.NewInt(2), big.NewInt(int64(width-bits)), nil)
			for range 200 {
				n, network := draw(), draw()
				network.Sub(network, new(big.Int).Mod(network, size))
				want := addr(new(big.Int).Add(network, new(big.Int).Mod(n, size)))
				to := netip.PrefixFrom(addr(network), bits)
				got := Translate(addr(n), to)
				if back := Translate(got, netip.PrefixFrom(addr(n), bits).Masked()); got != want || back != addr(n) {
					t.Fatalf("Translate(%s, %s) = %s, want %s; and back gives %s", addr(n), to, got, want, back)
				}
			}
		}
	}
}

func TestParseSaysHowToCorrectACIDR(t *testing.T) {
	for text, want := range map[string]string{
		"10.71.72.0/18":       "write 10.71.64.0/18",
		"10.71.0.1":           "write 10.71.0.1/32",
		"10.71.0.0/33":        "is not a CIDR",
		"010.71.0.0/18":       "is not a CIDR",
		"::ffff:10.0.0.0/104": "plain IPv4",
		"":                    "is not a CIDR",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): got %v, want %q", text, err, want)
		}
	}
	if p, err := Parse(" FD00:AB::/32\t"); err != nil || p.String() != "fd00:ab::/32" {
		t.Errorf("with spaces and capitals: got %s, %v", p, err)
	}
}
