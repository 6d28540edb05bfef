//go:build kube

package egress_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/cluster"
	"github.com/causeway-cni/causeway/e2e/lab"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// addressThatItsSegmentCannotCarry gives the holder a pool that its router, which ignores ping, knows nothing of.
func addressThatItsSegmentCannotCarry(t *testing.T, f *cluster.Fabric, c *cluster.Cluster, holder, worker *cluster.Agent) {
	const address, pool, namespace = "10.36.80.1", "/apis/causeway.dev/v1alpha1/egresspools/far", "/api/v1/namespaces/far"
	f.Router.Sysctl("net.ipv4.icmp_echo_ignore_all", "1")
	c.Apply(`{apiVersion: causeway.dev/v1alpha1, kind: EgressPool, metadata: {name: far}, spec: {topologyLabel: site, cidrAssignments: [{cidr: 10.36.80.0/30, labelValue: holder}]}}`)
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: far, annotations: {%s: far}}}`, api.EgressPoolAnnotation))
	pod := worker.Pod("far", in("far"))
	works := func() error {
		reply, err := pod.Dial("tcp", farServer, lab.Timeout(300*time.Millisecond))
		if err == nil && reply.Source.Addr().String() != address {
			t.Fatalf("the pod left from %s", reply.Source)
		}
		return err
	}
	says := func(path string) error {
		var object map[string]any
		err := c.Get(path, &object)
		if want := "does not carry the egress address " + address + ": its router 192.0.2.1 answers"; !strings.Contains(fmt.Sprint(object), want) {
			return errors.Join(err, fmt.Errorf("%s does not say %q: %v", path, want, object))
		}
		return nil
	}
	reported := func() error {
		return errors.Join(c.Condition(pool, api.Hosted, "False"), c.Condition(namespace, api.EgressCondition, "False"),
			says(pool), says(namespace), says("/apis/causeway.dev/v1alpha1/nodereports/"+holder.Machine.Name))
	}
	hosted := func() error {
		return errors.Join(works(), c.Condition(pool, api.Hosted, "True"), c.Condition(namespace, api.EgressCondition, "True"))
	}

	c.Eventually(reported)
	if works() == nil {
		t.Fatal("the pod's traffic gets through")
	}
	if out, err := c.Try("", "causeway", "doctor", "--cluster"); err == nil || !strings.Contains(strings.Join(strings.Fields(out), " "), "does not carry the egress address") {
		t.Errorf("doctor ends with %v:\n%s", err, out)
	}
	if err := c.Condition("/apis/causeway.dev/v1alpha1/egresspools/pool", api.Hosted, "True"); err != nil {
		t.Errorf("the pool on the segment's own subnet: %v", err)
	}

	// The router routes the pool to the holder, and sends it no ICMP, so only the pod's traffic shows that it works.
	f.Router.Sh(`nft 'add table ip quiet; add chain ip quiet out { type filter hook output priority 0; }; add rule ip quiet out ip daddr 10.36.80.0/30 drop'`)
	f.Router.Route("10.36.80.0/30", holder.Machine.Addr().String())
	c.Eventually(hosted)
}
