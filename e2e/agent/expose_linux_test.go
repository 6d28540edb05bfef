//go:build kube

package agent_test

import (
	"errors"
	"fmt"
	"testing"
)

// testNarrowExpose peers the clusters a second time, and one exposes a node's ports alone, the other a pod.
func (w *world) testNarrowExpose(t *testing.T) {
	const spec = `{networks: [{remote: 10.244.0.0/16, mapped: 10.%[1]d.0.0/16}], gatewaySelector: {matchLabels: {role: gateway}}, %[3]s,
		vxlan: {vni: 7014, endpoints: [{address: %[2]s.11, probe: 10.244.1.1}, {address: %[2]s.12, probe: 10.244.2.1}]}}`
	w.east.must(w.east.create("narrow", fmt.Sprintf(spec, 91, "203.0.113", "exposePorts: [{cidr: 10.244.3.0/24, ports: [80, 8000-8100]}]")))
	defer w.east.remove(peers + "narrow")
	w.west.must(w.west.create("narrow", fmt.Sprintf(spec, 92, "192.0.2", "expose: [10.244.2.2/32]")))
	defer w.west.remove(peers + "narrow")
	talks := func() error {
		return errors.Join(w.worker.reaches("10.91.2.2:80", w.w2, "10.92.3.2"), w.w2.reaches("10.92.3.2:80", w.worker, "10.91.2.2"))
	}
	await(t, func() error { return errors.Join(talks(), w.w1.sends("10.92.3.2", "192.0.2.11")) })
	_ = w.worker.pod.ExpectNoAnswer("tcp", "10.91.1.2:80")
	_ = w.w2.pod.ExpectNoAnswer("tcp", "10.92.2.2:80")

	out, in := w.worker.stream(t, "10.91.2.2:80"), w.w2.stream(t, "10.92.3.2:80")
	w.fabric.Cut(w.gw1.Node)
	defer w.fabric.Heal(w.gw1.Node)
	await(t, talks)
	out.end(t)
	in.end(t)
}
