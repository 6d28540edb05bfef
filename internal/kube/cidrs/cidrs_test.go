package cidrs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// objects are a cluster's, in YAML, by the end of their path.
type objects map[string]string

func (o objects) get(_ context.Context, path string, result any) error {
	path, _, _ = strings.Cut(path, "?")
	for end, object := range o {
		if strings.HasSuffix(path, end) && object == "forbidden" {
			return errors.New(object)
		} else if strings.HasSuffix(path, end) {
			return yaml.Unmarshal([]byte(object), result)
		}
	}
	return nil
}

func (o objects) with(end, object string) objects {
	o = maps.Clone(o)
	o[end] = object
	return o
}

func TestCIDRsComeFromTheProgramThatDecidesThem(t *testing.T) {
	kubeadm := objects{"/kubeadm-config": `data: {ClusterConfiguration: "networking: {podSubnet: 'fd00:1::/56,10.244.0.1/16', serviceSubnet: 10.96.0.0/12}"}`}
	server := func(args, podCIDR string) objects {
		return objects{"/nodes": fmt.Sprintf(`items: [{metadata: {name: a, annotations: {k3s.io/node-args: '%s'}}, spec: {podCIDR: %q}}]`, args, podCIDR)}
	}
	calico := kubeadm.with("/ippools", `items: [{spec: {cidr: 192.168.0.0/16}}, {spec: {cidr: 10.71.0.0/16, disabled: true}},
  {spec: {cidr: 172.20.0.0/24, allowedUses: [LoadBalancer]}}, {spec: {cidr: 172.16.0.0/16, allowedUses: [Workload, Tunnel]}}]`)
	const flannel = `data: {net-conf.json: '{"Network": "10.5.0.0/16", "IPv6Network": "fd00:5::/56"}'}`
	for _, c := range []struct {
		name    string
		cluster objects
		chained bool
		want    string
	}{
		{"kubeadm", kubeadm, false, "[10.244.0.0/16 fd00:1::/56] [10.96.0.0/12]"},
		{"a second ServiceCIDR", kubeadm.with("/v1/servicecidrs", `items: [{spec: {cidrs: [10.200.0.0/24]}}, {spec: {cidrs: [10.96.0.0/16, 10.96.1.0/24]}}]`), false,
			"[10.244.0.0/16 fd00:1::/56] [10.96.0.0/16 10.200.0.0/24]"},
		{"a beta ServiceCIDR", objects{"/v1beta1/servicecidrs": `items: [{spec: {cidrs: [10.96.0.0/16]}}]`}, false, "[] [10.96.0.0/16]"},
		{"an edited static pod", kubeadm.with("/nodes", `items: [{metadata: {name: b}}, {metadata: {name: a}}]`).with("/kube-controller-manager-b",
			`spec: {containers: [{command: [kube-controller-manager, --cluster-cidr=10.240.0.0/12], args: [--service-cluster-ip-range, 10.97.0.0/16]}]}`), false,
			"[10.240.0.0/12] [10.97.0.0/16]"},
		{"k3s", server(`["server"]`, "10.42.0.0/24"), false, "[10.42.0.0/16] [10.43.0.0/16]"},
		{"k3s without IPv4", server(`["server"]`, "fd00:42::/64"), false, "[fd00:42::/56] [fd00:43::/112]"},
		{"k3s with a flag", server(`["server","--cluster-cidr","10.4.0.0/16"]`, "10.4.0.0/24"), false, "[10.4.0.0/16] [10.43.0.0/16]"},
		{"k3s whose Node belies the default", server(`["server"]`, "10.4.0.0/24"), false, "[] []"},
		{"kube-proxy's file", objects{"/configmaps/kube-proxy": `data: {config.conf: "clusterCIDR: 10.6.0.0/16"}`}, false, "[10.6.0.0/16] []"},
		{"kube-proxy's flag", objects{"/daemonsets/kube-proxy": `spec: {template: {spec: {containers: [{command: [sh, -c, "exec kube-proxy --cluster-cidr=10.7.0.0/16"]}]}}}`}, false, "[10.7.0.0/16] []"},
		{"flannel", objects{"/kube-flannel-cfg": flannel}, true, "[10.5.0.0/16] []"},
		{"Calico", calico, true, "[172.16.0.0/16 192.168.0.0/16] [10.96.0.0/12]"},
		{"Calico while pods move to a new pool", calico.with("/ippools", `items: [{spec: {cidr: 192.168.0.0/16, disabled: true, natOutgoing: true}}, {spec: {cidr: 10.5.0.0/16}}]`),
			true, "[10.5.0.0/16 192.168.0.0/16] [10.96.0.0/12]"},
		{"Calico that we replace", calico, false, "[10.244.0.0/16 fd00:1::/56] [10.96.0.0/12]"},
		{"Canal", calico.with("/canal-config", flannel), true, "[10.5.0.0/16] [10.96.0.0/12]"},
		{"Cilium's pools", kubeadm.with("/cilium-config", `data: {ipam: cluster-pool, cluster-pool-ipv4-cidr: 10.1.0.0/16 10.2.0.0/16, cluster-pool-ipv6-cidr: "fd00::/104"}`), true,
			"[10.1.0.0/16 10.2.0.0/16] [10.96.0.0/12]"},
		{"Cilium on the Nodes' CIDRs", kubeadm.with("/cilium-config", `data: {ipam: kubernetes, cluster-pool-ipv4-cidr: 10.0.0.0/8}`), true, "[10.244.0.0/16 fd00:1::/56] [10.96.0.0/12]"},
		{"Cilium on a cloud's addresses", kubeadm.with("/cilium-config", `data: {ipam: eni}`), true, "[] [10.96.0.0/12] the ConfigMap cilium-config: it has ipam: eni, which names no CIDRs"},
		{"only the Nodes' subnets", objects{"/nodes": `items: [{metadata: {name: a}, spec: {podCIDR: 10.244.0.0/24}}]`}, false, "[] []"},
		{"a better source that cannot be read", calico.with("/ippools", "forbidden"), true, "[] [10.96.0.0/12] Calico's IPPools: forbidden"},
	} {
		pods, podErr := Pods(t.Context(), c.cluster.get, c.chained)
		services, serviceErr := Services(t.Context(), c.cluster.get)
		if got := strings.TrimSuffix(fmt.Sprint(pods.CIDRs, services.CIDRs, errors.Join(podErr, serviceErr)), " <nil>"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func list(text string) []netip.Prefix {
	cidrs, _ := parse(text)
	return cidrs
}

func outcome(m *Mismatch) string {
	if m == nil {
		return "harmless"
	}
	return fmt.Sprint(m.Want)
}

func TestOnlyServiceCIDRsThatMissSomeAreAMismatch(t *testing.T) {
	const cluster = "[10.96.0.0/16 fd00:96::/112]"
	for used, want := range map[string]string{
		"10.96.0.0/12 fd00:96::/112":  "harmless",
		"10.96.0.0/16":                "harmless",
		"10.96.0.0/17 10.96.128.0/17": "harmless",
		"10.96.0.0/17":                cluster,
		"10.43.0.0/16":                cluster,
		"10.96.0.0/16 fd00:97::/112":  cluster,
	} {
		if got := outcome(CheckServices(list(used), Found{CIDRs: list(strings.Trim(cluster, "[]"))})); got != want {
			t.Errorf("%s: got %s, want %s", used, got, want)
		}
	}
}

func TestOnlyPodCIDRsThatMissAddressesInUseAreAMismatch(t *testing.T) {
	nodes := map[string][]netip.Prefix{"a": list("10.244.0.0/24"), "b": list("10.244.9.0/24"), "stray": list("10.9.0.0/24")}
	kubeadm, pools := Found{CIDRs: list("10.244.0.0/16")}, Found{CIDRs: list("10.0.0.0/8"), OwnIPAM: true}
	chained := func(pods ...string) PodUse {
		use := PodUse{Chained: true, Nodes: nodes}
		for _, pod := range pods {
			use.Pods = append(use.Pods, netip.MustParseAddr(pod))
		}
		return use
	}
	for _, c := range []struct {
		name, used string
		cluster    Found
		use        PodUse
		want       string
	}{
		{"wider", "10.240.0.0/12", kubeadm, PodUse{Nodes: nodes}, "harmless"},
		{"narrower, with every Node", "10.244.0.0/20", kubeadm, PodUse{Nodes: nodes}, "harmless"},
		{"narrower, without a Node", "10.244.0.0/21", kubeadm, PodUse{Nodes: nodes}, "[10.244.0.0/16]"},
		{"another, behind flannel", "10.42.0.0/16", kubeadm, chained(), "[10.244.0.0/16]"},
		{"a CNI that ignores kubeadm's", "10.32.0.0/12", kubeadm, chained("10.32.0.5"), "harmless"},
		{"kubeadm's, which the CNI ignores", "10.244.0.0/16", kubeadm, chained("10.32.0.5"), "[]"},
		{"a family left out", "10.244.0.0/16", kubeadm, chained("10.244.0.5", "fd00::5"), "harmless"},
		{"part of a pool", "10.0.0.0/16", pools, chained("10.0.1.5"), "harmless"},
		{"the wrong part of a pool", "10.244.0.0/16", pools, chained("10.0.1.5"), "[10.0.0.0/8]"},
		{"outside the pools", "192.168.0.0/16", pools, chained(), "[10.0.0.0/8]"},
		{"nothing to compare with", "192.168.0.0/16", Found{}, chained(), "harmless"},
	} {
		if got := outcome(CheckPods(list(c.used), c.cluster, c.use)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
