package badinput_test

import (
	"slices"
	"strings"
	"testing"
)

const address = `{"address": "10.42.1.2/24", "gateway": "10.42.1.1", "interface": 0}`

// resultsWithNull maps the place of a null to the keys of a result that has it.
var resultsWithNull = map[string]string{
	"ips[0]":             `"ips": [null]`,
	"ips[1]":             `"ips": [` + address + `, null]`,
	"interfaces[0]":      `"ips": [` + address + `], "interfaces": [null]`,
	"routes[0]":          `"ips": [` + address + `], "routes": [null]`,
	"dns.nameservers[0]": `"ips": [` + address + `], "dns": {"nameservers": [null]}`,
}

func TestANullInThePreviousResultIsAConfigError(t *testing.T) {
	n := newNode(t)
	for plugin, keys := range pluginKeys {
		for place, result := range resultsWithNull {
			for _, version := range []string{"0.4.0", "1.1.0"} {
				conf := strings.Replace(config(plugin, keys, `"prevResult": {`+result+`}`), "1.1.0", version, 1)
				for _, verb := range []string{"ADD", "CHECK"} {
					n.expectError(n.Plugin(plugin, verb, conf, n.pod), 7, "prevResult: "+place+" is null")
				}
				n.expectSuccess(n.Plugin(plugin, "DEL", conf, n.pod))
			}
		}
	}
}

func TestAKeyWhoseValueIsNullIsAbsent(t *testing.T) {
	n := newNode(t)
	prevResult := strings.TrimSuffix(strings.TrimSpace(n.prevResult), "}") + `, "dns": null}`
	for plugin, keys := range pluginKeys {
		n.expectSuccess(n.Plugin(plugin, "ADD", config(plugin, keys, prevResult), n.pod))
	}
}

func TestANullFromADelegatedIPAMFailsTheAdd(t *testing.T) {
	n := newNode(t)
	pod := n.Pod("next")
	n.WriteFile("/run/plugins/script", "#!/bin/sh\ncat /run/result\n")
	n.Sh(`chmod +x /run/plugins/script`)
	results := map[string]string{"it": "null"}
	for place, keys := range resultsWithNull {
		results[place] = "{" + keys + "}"
	}
	for place, result := range results {
		n.WriteFile("/run/result", result)
		add := n.Plugin("causeway-veth", "ADD", config("causeway-veth", `"ipam": {"type": "script"}`), pod)
		add.Env = append(add.Env, "CNI_PATH=/run/plugins")
		n.expectError(add, 999, place+" is null")
	}
}

func TestANullInTheListOfAGCRemovesNothing(t *testing.T) {
	n := newNode(t)
	for plugin, keys := range pluginKeys {
		for _, entry := range []string{`null`, `{"containerID": null, "ifname": "eth0"}`, `{"containerID": "` + n.pod.ID + `", "ifname": null}`} {
			conf := config(plugin, keys, `"cni.dev/valid-attachments": [`+entry+`]`)
			n.expectError(n.Plugin(plugin, "GC", conf, nil), 7, "cni.dev/valid-attachments[0] is null")
		}
	}
	n.expectSuccess(n.Plugin("causeway-veth", "CHECK", config("causeway-veth", ipamKeys, n.prevResult), n.pod))
}

func TestDelRemovesAnEarlierPluginsLinkDespiteANull(t *testing.T) {
	n := newNode(t)
	pod := n.Pod("older")
	n.expectSuccess(n.Plugin("ptp", "ADD", strings.Replace(config("ptp", ipamKeys), "1.1.0", "1.0.0", 1), pod))
	n.expectSuccess(n.Plugin("causeway-veth", "DEL", config("causeway-veth", ipamKeys, `"prevResult": {"ips": [null]}`), pod))
	if links := pod.Links(); slices.Contains(links, "eth0") {
		t.Errorf("the pod keeps its interface without a lease: %v", links)
	}
}
