package doctor

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/causeway-cni/causeway/conflist"
)

func fakeKernel(contents files) kernel {
	root := fstest.MapFS{"proc/sys/kernel/osrelease": {Data: []byte("6.1\n")}}
	for name, content := range contents {
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return readKernel(root)
}

func TestAnAbsentFeatureIsToldFromOneThatCannotBeSeen(t *testing.T) {
	const config, index, builtin = "boot/config-6.1", "lib/modules/6.1/modules.dep", "lib/modules/6.1/modules.builtin"
	const installed, others = "kernel/drivers/net/vxlan/vxlan.ko.xz: kernel/net/udp_tunnel.ko.xz\n", "kernel/a.ko: kernel/vxlan.ko\n"
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("CONFIG_VXLAN=y\n"))
	w.Close()
	for name, c := range map[string]struct {
		files
		want presence
	}{
		"nothing to read":        {nil, unknown},
		"built in":               {files{"proc/config.gz": packed.String(), config: "CONFIG_A=y\n"}, present},
		"config cut short":       {files{"proc/config.gz": packed.String()[:20]}, unknown},
		"left out":               {files{config: "CONFIG_A=y\n# CONFIG_VXLAN is not set\n"}, absent},
		"loaded":                 {files{"sys/module/vxlan/refcnt": "0"}, present},
		"installed":              {files{index: installed}, present},
		"not installed":          {files{config: "CONFIG_VXLAN=m\n", index: others}, absent},
		"modules not in sight":   {files{config: "CONFIG_VXLAN=m\n"}, unknown},
		"in the built-in list":   {files{index: others, builtin: "kernel/vxlan.ko\n"}, present},
		"in neither list":        {files{index: others, builtin: "kernel/b.ko\n"}, absent},
		"barred":                 {files{index: installed, "etc/modprobe.d/a.conf": "install vxlan /bin/false\n"}, absent},
		"no module may be added": {files{index: installed, "proc/sys/kernel/modules_disabled": "1\n"}, absent},
	} {
		if got := fakeKernel(c.files).lookUp(featureVXLAN); got.state != c.want || (got.fix != "") != (c.want == absent) {
			t.Errorf("%s: got %+v, want state %d", name, got, c.want)
		}
	}
}

func TestOnlyTheFeaturesThatAConfigNeedsAreMissed(t *testing.T) {
	const peer = `{"localCIDRs": ["10.0.0.0/24"], "peers": [{"name": "a", "networks": [{"remote": "10.1.0.0/24"}], `
	route, vxlan := peer+`"route": {"dev": "tun0"}}]}`, peer+`"vxlan": {"vni": 1, "endpoints": [{"address": "192.0.2.2"}]}}]}`
	wireguard := peer + `"wireguard": {"privateKeyFile": "/k", "listenPort": 1, "endpoints": [{"publicKey": "` + strings.Repeat("B", 42) + `A="}]}}]}`
	for _, c := range []struct {
		config, without string
		wireGuardGo     bool
		want            string
	}{
		{route, "VXLAN WIREGUARD", false, ""},
		{route, "NFT_FIB_INET", false, "nft_fib_inet"},
		{route, "IP_MULTIPLE_TABLES", false, "CONFIG_IP_MULTIPLE_TABLES"},
		{route, "NET_CLS_BPF", false, "cls_bpf"},
		{vxlan, "WIREGUARD", false, ""},
		{vxlan, "VXLAN", false, "vxlan"},
		{vxlan, "BPF_SYSCALL", false, "CONFIG_BPF_SYSCALL"},
		{wireguard, "WIREGUARD", false, "wireguard"},
		{wireguard, "WIREGUARD", true, ""},
		{wireguard, "WIREGUARD TUN", true, "tun"},
	} {
		var config string
		for _, f := range slices.Concat(featuresNAT, featuresRemap, featuresLink, []feature{featureVXLAN, featureWireGuard, featureTUN}) {
			if !slices.Contains(strings.Fields(c.without), f.option) {
				config += "CONFIG_" + f.option + "=y\n"
			}
		}
		network := &conflist.Network{Plugins: []conflist.Plugin{{Type: "causeway-remap", Config: []byte(c.config)}}}
		got := kernelFindings(fakeKernel(files{"boot/config-6.1": config}), network, c.wireGuardGo)
		if c.want == "" && got != nil || c.want != "" && (len(got) != 1 || got[0].Severity != Error || !strings.Contains(got[0].Message, "needs "+c.want)) {
			t.Errorf("without %s: got %v, want %q", c.without, got, c.want)
		}
		if got := kernelFindings(fakeKernel(nil), network, false); len(got) != 1 || got[0].ID != "kernel-unknown" {
			t.Errorf("with nothing to read: %v", got)
		}
	}
}
