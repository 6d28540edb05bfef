package connect

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

// describePeer returns the changes that make old, which may be nil, into p.
func describePeer(old, p *api.Peer) (changes []string) {
	if old == nil {
		exposed, _ := json.Marshal(struct { // plain data
			Expose      []api.CIDR         `json:"expose,omitzero"`
			ExposePorts []api.ExposedPorts `json:"exposePorts,omitzero"`
		}{p.Spec.Expose, p.Spec.ExposePorts})
		if p.Spec.Expose == nil && p.Spec.ExposePorts == nil {
			return []string{fmt.Sprintf("create the Peer %s, which may open any port of the pods and Services here", p.Name)}
		}
		return []string{fmt.Sprintf("create the Peer %s, with %s", p.Name, exposed)}
	}
	was, is := fields(old.Spec), fields(p.Spec)
	for _, key := range slices.Sorted(maps.Keys(is)) {
		if !reflect.DeepEqual(was[key], is[key]) {
			value, _ := json.Marshal(is[key]) // plain data
			if len(value) > 400 {
				value = append(value[:400], "..."...)
			}
			changes = append(changes, fmt.Sprintf("in the Peer %s, set %s to %s", p.Name, key, value))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if _, stays := is[key]; !stays {
			changes = append(changes, fmt.Sprintf("in the Peer %s, remove %s", p.Name, key))
		}
	}
	switch id := clusterID(p); id {
	case clusterID(old):
	case "":
		changes = append(changes, fmt.Sprintf("remove the annotation %s from the Peer %s", clusterAnnotation, p.Name))
	default:
		changes = append(changes, fmt.Sprintf("annotate the Peer %s with %s=%s", p.Name, clusterAnnotation, id))
	}
	return changes
}

// fields returns a spec's values by their paths, such as "vxlan.vni".
func fields(spec api.PeerSpec) map[string]any {
	var all map[string]any
	data, _ := json.Marshal(spec) // plain data
	_ = json.Unmarshal(data, &all)
	for _, link := range []string{"vxlan", "wireguard"} {
		inner, _ := all[link].(map[string]any)
		for key, value := range inner {
			all[link+"."+key] = value
		}
		delete(all, link)
	}
	return all
}
