package ipam

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

func withIPAM(keys string) []byte {
	return []byte(`{"cniVersion": "1.1.0", "name": "net", "ipam": {` + keys + `}}`)
}

func TestBadInputIsNamedBeforeAnythingChanges(t *testing.T) {
	const subnet = `"subnet": "10.36.0.0/24"`
	for _, c := range []struct {
		keys, args string
		code       uint
		want       string
	}{
		{`"type": "causeway-ipam"`, "", 7, `set "ranges"`},
		{`"subnet": "10.36.0.9/24"`, "", 7, `ipam.subnet: "10.36.0.9/24" has host bits set: write 10.36.0.0/24`},
		{`"subnet": 5`, "", 7, "ipam.subnet has a JSON number"},
		{`"ranges": [{` + subnet + `}]`, "", 7, "write a list of lists"},
		{`"ranges": [[]]`, "", 7, "ipam.ranges[0] is empty"},
		{`"ranges": [[{` + subnet + `}, {"subnet": "fd00::/64"}]]`, "", 7, "ipam.ranges[0] mixes families"},
		{subnet + `, "ranges": [[{"subnet": "10.36.0.128/25"}]]`, "", 7, "ipam.ranges[0][0] (10.36.0.129-10.36.0.254) overlaps ipam"},
		{subnet + `, "rangeStart": "10.37.0.1"`, "", 7, "ipam.rangeStart: 10.37.0.1 is outside"},
		{subnet + `, "rangeStart": "10.36.0.9", "rangeEnd": "10.36.0.8"`, "", 7, "comes after rangeEnd"},
		{subnet + `, "gateway": "router"`, "", 7, `ipam.gateway: "router"`},
		{subnet + `, "exclude": ["10.36.0.5/30"]`, "", 7, "ipam.exclude[0]"},
		{subnet + `, "routes": [{"gw": "10.36.0.1"}]`, "", 7, "ipam.routes[0]"},
		{subnet + `, "subnetFile": "subnet.env"`, "", 7, "takes the place of"},
		{subnet + `, "resolvConf": "absent"`, "", 5, "ipam.resolvConf"},
		{subnet, "IP=ten", 4, `CNI_ARGS: IP: "ten"`},
		{subnet, "IP", 4, "KEY=value"},
		{subnet, "IP=10.36.0.1", 7, "is the gateway"},
		{subnet, "IP=10.37.0.1", 7, "is in no range"},
		{subnet + `, "exclude": ["10.36.0.5"]`, "IP=10.36.0.5", 7, "is in ipam.exclude"},
	} {
		dir := t.TempDir()
		config := withIPAM(fmt.Sprintf(`%s, "dataDir": %q`, c.keys, dir))
		_, err := Add(&skel.CmdArgs{ContainerID: "c", IfName: "eth0", Args: c.args, StdinData: config}, Options{})
		if err == nil || cnierr.Code(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v; want code %d and %s", c.keys, c.args, err, c.code, c.want)
		}
		if err := Del(&skel.CmdArgs{ContainerID: "c", IfName: "eth0", StdinData: config}); err != nil {
			t.Errorf("%s: DEL: %v", c.keys, err)
		}
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("%s: left %v", c.keys, files)
		}
	}
}

func TestNetworkNameCannotLeaveTheDataDirectory(t *testing.T) {
	if loc, err := Locate([]byte(`{"name": "../etc"}`)); !cnierr.IsConfig(err) {
		t.Errorf("got %v, %v", loc, err)
	}
}

func TestDescribeGivesFlannelsLayout(t *testing.T) {
	path := filepath.Join(t.TempDir(), "subnet.env")
	if err := os.WriteFile(path, []byte("FLANNEL_IPV6_SUBNET=fd00::1/64\nFLANNEL_SUBNET=10.244.1.1/24\nFLANNEL_MTU=1450\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	layout, err := Describe(withIPAM(fmt.Sprintf(`"subnetFile": %q, "gateway": "10.244.1.2"`, path)))
	if err != nil || fmt.Sprint(layout.Subnets) != "[{10.244.1.0/24 10.244.1.2 true} {fd00::/64 fd00::1 true}]" || layout.Flannel.MTU != 1450 {
		t.Errorf("got %v, %v", layout, err)
	}
}

func TestStatusAcceptsRangesThatOnlyTheRuntimeKnows(t *testing.T) {
	for capability, ok := range map[string]bool{"ipRanges": true, "ips": false} {
		config := `{"name": "net", "capabilities": {"` + capability + `": true}, "ipam": {}}`
		if err := Status(&skel.CmdArgs{StdinData: []byte(config)}); (err == nil) != ok {
			t.Errorf("with %s: %v", capability, err)
		}
	}
}

func FuzzAnyConfigIsDescribedOrRefused(f *testing.F) {
	f.Add(`"ranges": [[{"subnet": "fd00::/127", "gateway": "fe80::1"}], [{"subnet": "255.255.255.255/32"}]], "exclude": ["::/1"]`)
	f.Add(`"subnet": "0.0.0.0/0", "rangeEnd": "255.255.255.255", "routes": [{"dst": "::/0"}]`)
	f.Fuzz(func(t *testing.T, keys string) {
		if strings.Contains(strings.ToLower(keys), "subnetfile") {
			return
		}
		conf, err := parseConfig(withIPAM(keys))
		if err != nil {
			if !cnierr.IsConfig(err) {
				t.Errorf("got %v with code %d", err, cnierr.Code(err))
			}
			return
		}
		for i, set := range conf.sets {
			for addr := range set.after(set[0].span.To(), conf.exclude) {
				if got, err := conf.admit(addr); err != nil || got != i {
					t.Errorf("set %d would give out %s: %v", i, addr, err)
				}
				break
			}
		}
	})
}
