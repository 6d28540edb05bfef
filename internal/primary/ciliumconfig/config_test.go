package ciliumconfig

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestChangesAskOnlyForWhatIsMissing(t *testing.T) {
	services := Needs{HostRouting: true, Balances: true, Services: true, Detour: "cnicw-i+"}
	mapped := []netip.Prefix{netip.MustParsePrefix("10.71.0.0/18"), netip.MustParsePrefix("fd00:71::/56")}
	for _, tt := range []struct {
		name, keys string
		exempt     string
		old        bool
		needs      Needs
		want       string
	}{
		{name: "exclusive", keys: "cni-exclusive=true write-cni-conf-when-ready=/x", needs: Needs{SharesConfig: true}, want: "cni.exclusive=false"},
		{name: "exclusive, but it writes no conflist", keys: "cni-exclusive=true", needs: Needs{SharesConfig: true}},
		{name: "no conntrack", keys: "install-no-conntrack-iptables-rules=true", needs: Needs{Mapped: mapped}, want: "installNoConntrackIptablesRules=false"},
		{name: "no conntrack, and no peer", keys: "install-no-conntrack-iptables-rules=true"},
		{name: "Services", needs: services, want: "bpf.lbExternalClusterIP=true devices={cnicw-i+} forceDeviceDetection=true"},
		{name: "Services, with listed devices", keys: "bpf-lb-external-clusterip=true devices=eth0,ens+", needs: services, want: "devices={cnicw-i+,eth0,ens+}"},
		{name: "Services in order", keys: "bpf-lb-external-clusterip=true devices=cnicw-i+", needs: services},
		{name: "Services under kube-proxy", needs: Needs{Services: true, Detour: "cnicw-i+"}},
		{name: "Services under legacy routing", keys: "bpf-lb-external-clusterip=true devices=cnicw-i+", needs: Needs{Balances: true, Services: true, Detour: "cnicw-i+"}, want: "bpf.masquerade=true bpf.hostLegacyRouting=false"},
		{name: "a wildcard takes our links", keys: "devices=c+,cnicw-i+", needs: Needs{Detour: "cnicw-i+", KeepOff: []string{"cwp+"}}, want: "devices={cnicw-i+,!cwp+,c+}"},
		{name: "it finds a VPN", needs: Needs{Detour: "cnicw-i+", KeepOff: []string{"tun0"}}, want: "devices={!tun0} forceDeviceDetection=true"},
		{name: "1.15 with one NIC", old: true, needs: Needs{SkipsRouting: true, Detour: "cnicw-i+", Uplink: "ens3"}, want: "devices={cnicw-i+,ens3} enableRuntimeDeviceDetection=true nodePort.directRoutingDevice=ens3"},
		{name: "1.15 with a listed VPN", old: true, keys: "devices=cnicw-i+,eth0,tun0 direct-routing-device=eth0", needs: Needs{Detour: "cnicw-i+", KeepOff: []string{"tun0"}}, want: "devices={cnicw-i+,eth0} enableRuntimeDeviceDetection=true"},
		{name: "a mesh", keys: "enable-bpf-masquerade=true", needs: Needs{Detour: "cnicw-i+", Mapped: mapped}},
		{name: "a mesh, and it manages the detour", keys: "enable-bpf-masquerade=true devices=cnicw-i+", needs: Needs{Detour: "cnicw-i+", Mapped: mapped[:1]}, want: "ipMasqAgent.enabled=true ipMasqAgent.config.nonMasqueradeCIDRs={10.71.0.0/18}"},
		{name: "gateways under iptables", needs: Needs{ViaAGateway: mapped}},
		{name: "gateways", keys: "enable-bpf-masquerade=true", needs: Needs{ViaAGateway: mapped}, want: "ipMasqAgent.enabled=true ipMasqAgent.config.nonMasqueradeCIDRs={10.71.0.0/18,fd00:71::/56}"},
		{name: "gateways, native or not masqueraded", keys: "enable-bpf-masquerade=true ipv4-native-routing-cidr=10.0.0.0/8 enable-ipv6-masquerade=false", needs: Needs{ViaAGateway: mapped}},
		{name: "gateways in the default list", keys: "enable-bpf-masquerade=true enable-ip-masq-agent=true", needs: Needs{ViaAGateway: mapped[:1]}},
		{name: "gateways beside a list", keys: "enable-bpf-masquerade=true enable-ip-masq-agent=true", exempt: "172.16.0.0/12", needs: Needs{ViaAGateway: mapped[:1]}, want: "ipMasqAgent.enabled=true ipMasqAgent.config.nonMasqueradeCIDRs={172.16.0.0/12,10.71.0.0/18}"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := Config{Keys: map[string]string{}}
			if !tt.old {
				c.Keys["enable-tcx"] = "true"
			}
			for pair := range strings.FieldsSeq(tt.keys) {
				key, value, _ := strings.Cut(pair, "=")
				c.Keys[key] = value
			}
			if tt.exempt != "" {
				c.NonMasquerade = []netip.Prefix{netip.MustParsePrefix(tt.exempt)}
			}
			var got []string
			for _, change := range c.Changes(tt.needs) {
				got = append(got, change.Values...)
			}
			if !slices.Equal(got, strings.Fields(tt.want)) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
