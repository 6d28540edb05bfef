package peer

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

var local = prefixes("10.127.64.0/18")

func prefixes(cidrs ...string) (list []netip.Prefix) {
	for _, cidr := range cidrs {
		list = append(list, netip.MustParsePrefix(cidr))
	}
	return list
}

func parse(peers string) ([]Peer, error) {
	specs, err := Source{Peers: json.RawMessage("[" + peers + "]")}.Specs()
	if err != nil {
		return nil, err
	}
	return Parse(local, specs)
}

const (
	nets   = `"networks": [{"remote": "10.127.64.0/18", "mapped": "10.71.0.0/18"}]`
	vxlan  = `"vxlan": {"vni": 1, "endpoints": [{"address": "192.0.2.2"}]}`
	first  = `{"name": "a", ` + nets + `, ` + vxlan + `}`
	secret = "c2VjcmV0IHNlY3JldCBzZWNyZXQgc2VjcmV0IHNlYyE="
)

func TestMistakesNameTheKeyTheValueAndTheFix(t *testing.T) {
	with := func(keys string) string { return `{"name": "a", ` + nets + `, ` + keys + `}` }
	mapping := func(networks string) string { return `{"name": "a", "networks": [` + networks + `], ` + vxlan + `}` }
	second := func(keys string) string {
		return first + `, {"name": "b", "networks": [{"remote": "10.9.0.0/16"}], ` + keys + `}`
	}
	wireGuard := func(keys, endpoint string) string {
		return `"wireguard": {` + keys + `, "endpoints": [{` + endpoint + `}]}`
	}
	ports := func(keys string) string {
		return with(vxlan + `, "exposePorts": [{"cidr": "10.1.0.0/16"` + keys + `}]`)
	}
	for peers, want := range map[string]string{
		ports(``):                                   `peers[0].exposePorts[0].ports: missing`,
		ports(`, "port": 80`):                       `did you mean "ports"?`,
		ports(`, "ports": 80`):                      `ports has a JSON number: write a list`,
		ports(`, "ports": [80, 0]`):                 `exposePorts[0].ports[1]: "0" is not a port: use a number from 1 to 65535`,
		ports(`, "ports": [65536]`):                 `"65536" is not a port`,
		ports(`, "ports": [null]`):                  `"null" is not a port`,
		ports(`, "ports": ["80-"]`):                 `"80-" is not a port`,
		ports(`, "ports": ["90-80"]`):               `"90-80" runs backwards: write 80-90`,
		ports(`, "ports": [1], "protocol": "icmp"`): `protocol: "icmp" has no ports here: use tcp, udp or sctp`,
		with(vxlan + `, "exposePorts": [{"cidr": "10.1.0.7", "ports": [1]}]`): `exposePorts[0].cidr: "10.1.0.7" has no prefix length: write 10.1.0.7/32`,

		mapping(`{"remote": "10.127.64.0/18", "mapped": "10.71.0.0/16"}`): "peers[0].networks[0].mapped: 10.71.0.0/16 and remote 10.127.64.0/18 differ in length: give mapped the length /18",
		mapping(`{"remote": "10.127.64.0/18", "mapped": "fd00::/18"}`):    "mapped: fd00::/18 is IPv6 but remote 10.127.64.0/18 is IPv4: choose an IPv4 CIDR",
		mapping(`{"remote": "10.127.72.0/18"}`):                           `remote: "10.127.72.0/18" has host bits set: write 10.127.64.0/18`,
		mapping(`{"remote": "10.127.64.0/18"}`):                           "mapped: 10.127.64.0/18 (it is absent, so the same as remote) overlaps localCIDRs[0]",
		mapping(`{"remote": "0.0.0.0/0"}`):                                "which is not routed",
		mapping(`{"remote": "192.0.2.0/24"}`):                             "192.0.2.0/24 holds 192.0.2.2, an endpoint",
		mapping(`{"remote": "10.1.0.0/16"}, {"remote": "10.1.2.0/24"}`):   "networks[1].remote: 10.1.2.0/24 overlaps networks[0].remote",
		mapping(``):                                    "networks: missing",
		mapping(`{"remotes": "x"}`):                    `unknown key "remotes" in peers[0].networks[0]: did you mean "remote"?`,
		second(vxlan):                                  `peers[1].vxlan.vni: 1 is also the VNI of peer "a"`,
		first + "," + first:                            `peers[1].name: "a" is also the name of peers[0]`,
		`{"name": "a b; drop"}`:                        `name: "a b; drop" is not a DNS-style name`,
		with(`"mtu": 1400`):                            "exactly one of the three",
		with(vxlan + `, "mtu": 100`):                   "mtu: 100 is out of range",
		with(vxlan + `, "mtu": "9"`):                   "mtu has a JSON string: write a whole number",
		with(vxlan + `, "gateways": ["192.0.2.1/24"]`): `gateways[0]: "192.0.2.1/24" is not an IP address`,
		with(vxlan + `, ` + vxlan):                     `key "vxlan" is given twice`,
		with(`"vxlan": {"vni": 16777216}`):             "vxlan.vni: 16777216 is out of range",
		with(`"vxlan": {"vni": 1, "endpoints": [{"address": "192.0.2.2"}, {"address": "2001:db8::2"}]}`):  "use one family",
		with(`"vxlan": {"vni": 1, "endpoints": [{"address": "192.0.2.2", "subnets": ["10.71.1.0/24"]}]}`): "subnets[0]: 10.71.1.0/24 lies in no remote CIDR",
		with(`"route": {"dev": "../all"}`):                                                            `route.dev: "../all" is not a device name`,
		with(`"route": {"dev": "eth+"}`):                                                              `route.dev: "eth+" is not a device name`,
		with(`"route": {"via": "2001:db8::1"}`):                                                       "give each family a peer of its own",
		with(wireGuard(`"privateKeyFile": "`+secret+`"`, ``)):                                         "privateKeyFile: not an absolute path",
		with(wireGuard(`"privateKey": "`+secret+`"`, ``)):                                             `did you mean "privateKeyFile"`,
		with(wireGuard(`"privateKeyFile": "/k"`, `"publicKey": "`+secret+`x"`)):                       "publicKey: not a WireGuard key",
		with(wireGuard(`"privateKeyFile": "/k"`, `"publicKey": "`+secret+`"`)):                        "address: missing, and so is listenPort",
		second(wireGuard(`"privateKeyFile": "/k", "listenPort": 4789`, `"publicKey": "`+secret+`"`)):  "listenPort: 4789 is also the port",
		first + `, {"name": "b", "networks": [{"remote": "10.71.0.0/16"}], "route": {"dev": "tun0"}}`: `peers[1].networks[0].mapped: 10.71.0.0/16 overlaps the mapped 10.71.0.0/18 of peer "a"`,
		strings.Repeat(first+",", maxPeers) + first:                                                   "more than the limit",
		`{"name": "a", "networks": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`:      "nested more than",
	} {
		_, err := parse(peers)
		if err == nil || !cnierr.IsConfig(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret[:20]) {
			t.Errorf("%.300s\n got: %v\nwant: code 7, no key, and %s", peers, err, want)
		}
	}
}

func TestExposeDefaultsByKindAndEmptyMeansNothing(t *testing.T) {
	for keys, want := range map[string][]netip.Prefix{
		vxlan:                      local,
		vxlan + `, "expose": []`:   nil,
		`"route": {"dev": "tun0"}`: nil,

		vxlan + `, "exposePorts": null`:                                     local,
		vxlan + `, "exposePorts": []`:                                       nil,
		vxlan + `, "exposePorts": [{"cidr": "10.1.0.0/16", "ports": [80]}]`: nil,
		vxlan + `, "exposePorts": [], "expose": ["10.1.0.0/16"]`:            prefixes("10.1.0.0/16"),
	} {
		peers, err := parse(`{"name": "a", ` + nets + `, ` + keys + `}`)
		if err != nil || !reflect.DeepEqual(peers[0].Expose, want) {
			t.Errorf("%s: got %v, %v; want %v", keys, peers, err, want)
		}
	}
}

func TestSharesFollowSubnetsThenOrder(t *testing.T) {
	peers, err := parse(`{"name": "a", ` + nets + `, "vxlan": {"vni": 1, "endpoints": [
		{"address": "192.0.2.2", "subnets": ["10.127.72.0/24"]}, {"address": "192.0.2.3"},
		{"address": "192.0.2.4", "probe": "10.127.73.1"}, {"address": "192.0.2.5", "subnets": ["10.127.72.0/24"]}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	const want = "[{{10.127.73.1/32 10.71.9.1/32} 2 true} {{10.127.72.0/24 10.71.8.0/24} 0 false} {{10.127.64.0/18 10.71.0.0/18} 1 false}]"
	if got := fmt.Sprint(peers[0].Shares()); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestChooseMappedKeepsAFreePrefixAndAvoidsTakenOnes(t *testing.T) {
	for _, c := range []struct {
		remote string
		taken  []netip.Prefix
		want   string
	}{
		{"10.42.0.0/16", prefixes("10.43.0.0/16"), "10.42.0.0/16"},
		{"10.42.0.0/16", prefixes("10.42.0.0/24", "10.64.200.0/24"), "10.65.0.0/16"},
		{"10.42.0.0/16", prefixes("10.0.0.0/8"), "172.16.0.0/16"},
		{"fd00:42::/56", prefixes("fd00:42::/48"), "fdca::/56"},
		{"10.0.0.0/8", prefixes("10.42.0.0/16"), "invalid Prefix"},
	} {
		got, err := ChooseMapped(netip.MustParsePrefix(c.remote), c.taken)
		if got.String() != c.want || (err == nil) != got.IsValid() {
			t.Errorf("%s beside %v: got %s, %v; want %s", c.remote, c.taken, got, err, c.want)
		}
	}
}

func readText(t *testing.T, text string) ([]Spec, error) {
	path := filepath.Join(t.TempDir(), "peers.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

const fileText = "{\n  \"version\": 1,\n  \"peers\": [" + first + "]\n}\n"

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, _ := parse(first)
	var powerShell []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + fileText)) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(fileText, "\n", "\r\n"), "BOM": "\ufeff" + fileText, "UTF-16": string(powerShell),
		"spaces": strings.ReplaceAll(fileText, `"10.`, `" 10.`),
	} {
		specs, err := readText(t, text)
		if got, _ := Parse(local, specs); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestABrokenFileIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(fileText, "]\n}", "],\n}", 1):        "peers.json:4:1: not valid JSON",
		strings.Replace(fileText, `"peers"`, `"peer"`, 1):    `peers.json:3:3: unknown key "peer": did you mean "peers"?`,
		strings.Replace(fileText, `1,`, `2, "novel": 0,`, 1): "upgrade Causeway",
		`{"peers": []}`:                    `write "version": 1`,
		`{"version": 1}`:                   `write "peers": []`,
		"":                                 "peers.json:1:1: not valid JSON",
		strings.Repeat(" ", maxFileSize+1): "is larger than",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
	both := Source{Peers: json.RawMessage("[]"), PeersFile: "/etc/peers.json"}
	if _, err := both.Specs(); err == nil || !strings.Contains(err.Error(), "keep one") {
		t.Errorf("peers and peersFile: got %v", err)
	}
}

// What is accepted must mean the same after it has been stored and read again.
func FuzzPeers(f *testing.F) {
	f.Add(first)
	f.Add(`{"name": "a", ` + nets + `, "route": {"dev": "tun0", "via": "10.0.0.1"}, "expose": [], "gateways": ["::2"]}`)
	f.Add(`{"n\u0061me": "a", ` + nets + `, "wireguard": {"privateKeyFile": "/k", "listenPort": 1, "endpoints": [{"publicKey": "` + secret + `"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		specs, err := Source{Peers: json.RawMessage("[" + text + "]")}.Specs()
		var want []Peer
		if err == nil {
			want, err = Parse(local, specs)
		}
		if err != nil {
			if !cnierr.IsConfig(err) {
				t.Fatalf("not a config error: %v", err)
			}
			return
		}
		stored, _ := json.Marshal(specs)
		specs, err = Source{Peers: stored}.Specs()
		if got, _ := Parse(local, specs); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s reads as %v, %v; want %v", stored, got, err, want)
		}
	})
}
