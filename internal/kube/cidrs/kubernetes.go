package cidrs

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// serviceCIDRObjects reads what the API server itself allocates from. The resource is
// beta, and off by default, before Kubernetes 1.33.
func serviceCIDRObjects(ctx context.Context, get Get) (string, error) {
	var cidrs []string
	for _, version := range []string{"v1", "v1beta1"} {
		var list struct {
			Items []struct{ Spec struct{ CIDRs []string } }
		}
		if err := get(ctx, "/apis/networking.k8s.io/"+version+"/servicecidrs", &list); err != nil {
			return "", err
		}
		for _, item := range list.Items {
			cidrs = append(cidrs, item.Spec.CIDRs...)
		}
		if len(cidrs) > 0 {
			break
		}
	}
	return strings.Join(cidrs, ","), nil
}

// controlPlane returns those Nodes by name. The API server answers from its cache.
func controlPlane(ctx context.Context, get Get) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := get(ctx, "/api/v1/nodes?resourceVersion=0&labelSelector=node-role.kubernetes.io/control-plane", &list)
	slices.SortFunc(list.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, err
}

// controllerManagerFlag reads the static pod, whose name ends with its Node's. That needs
// no right to list pods.
func controllerManagerFlag(flag string) func(context.Context, Get) (string, error) {
	return func(ctx context.Context, get Get) (string, error) {
		nodes, err := controlPlane(ctx, get)
		for _, n := range nodes {
			var pod corev1.Pod
			err := get(ctx, "/api/v1/namespaces/kube-system/pods/kube-controller-manager-"+n.Name, &pod)
			if value := podFlag(pod.Spec, flag); err != nil || value != "" {
				return value, err
			}
		}
		return "", err
	}
}

// rancherDefaults are what k3s and RKE2 use for a flag that they are not given, with IPv4 and without.
var rancherDefaults = []map[string]string{
	{"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16"},
	{"cluster-cidr": "fd00:42::/56", "service-cidr": "fd00:43::/112"},
}

// rancherFlag reads the annotation in which a k3s or RKE2 server lists its arguments, those
// of its config file included. A default counts only if a server's own pod CIDR bears it out.
func rancherFlag(flag string) func(context.Context, Get) (string, error) {
	return func(ctx context.Context, get Get) (string, error) {
		nodes, err := controlPlane(ctx, get)
		var fallback string
		for _, n := range nodes {
			var args []string
			annotation := cmp.Or(n.Annotations["k3s.io/node-args"], n.Annotations["rke2.io/node-args"])
			if json.Unmarshal([]byte(annotation), &args) != nil || !slices.Contains(args, "server") {
				continue
			}
			if value := flagValue(args, flag); value != "" {
				return value, nil
			}
			own, _ := netip.ParsePrefix(n.Spec.PodCIDR)
			for _, defaults := range rancherDefaults {
				pods, _ := parse(cmp.Or(flagValue(args, "cluster-cidr"), defaults["cluster-cidr"]))
				sameFamily := netip.MustParsePrefix(defaults[flag]).Addr().Is4() == own.Addr().Is4()
				if sameFamily && slices.ContainsFunc(pods, own.Overlaps) {
					fallback = cmp.Or(fallback, defaults[flag])
				}
			}
		}
		return fallback, err
	}
}

func kubeadmNetworking(key string) func(context.Context, Get) (string, error) {
	return func(ctx context.Context, get Get) (string, error) {
		data, err := configMap(ctx, get, "kube-system/kubeadm-config")
		var config struct{ Networking map[string]string }
		if err == nil {
			err = yaml.Unmarshal([]byte(data["ClusterConfiguration"]), &config)
		}
		return config.Networking[key], err
	}
}

// kubeProxyCIDRs reads the config file where kubeadm keeps it, and else the DaemonSet's flag, as on Talos.
func kubeProxyCIDRs(ctx context.Context, get Get) (string, error) {
	data, err := configMap(ctx, get, "kube-system/kube-proxy")
	var config struct{ ClusterCIDR string }
	if err == nil {
		err = yaml.Unmarshal([]byte(data["config.conf"]), &config)
	}
	if err != nil || config.ClusterCIDR != "" {
		return config.ClusterCIDR, err
	}
	var daemonSet struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	err = get(ctx, "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", &daemonSet)
	return podFlag(daemonSet.Spec.Template.Spec, "cluster-cidr"), err
}

// configMap returns the data of the first that exists of some NAMESPACE/NAME.
func configMap(ctx context.Context, get Get, names ...string) (map[string]string, error) {
	for _, name := range names {
		var object corev1.ConfigMap
		err := get(ctx, "/api/v1/namespaces/"+strings.Replace(name, "/", "/configmaps/", 1), &object)
		if err != nil || object.Data != nil {
			return object.Data, err
		}
	}
	return nil, nil
}

// podFlag also looks inside the command of a shell.
func podFlag(pod corev1.PodSpec, flag string) string {
	var words []string
	for _, c := range pod.Containers {
		words = append(words, strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " "))...)
	}
	return flagValue(words, flag)
}

// flagValue joins the values of --flag=VALUE and --flag VALUE, but for those that a variable stands in for.
func flagValue(args []string, flag string) string {
	var values []string
	for i, arg := range args {
		value, ok := strings.CutPrefix(arg, "--"+flag+"=")
		if arg == "--"+flag && i+1 < len(args) {
			value, ok = args[i+1], true
		}
		if ok && !strings.Contains(value, "$") {
			values = append(values, strings.Trim(value, `"'`))
		}
	}
	return strings.Join(values, ",")
}
