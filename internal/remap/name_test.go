package remap

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestObjectNamesFitADeviceAndDoNotCollide(t *testing.T) {
	names := []string{"zcluster.k8s.local", "zcluster-k8s-local", "zcluster_k8s_local", "a", "0"}
	for i := range 20000 {
		names = append(names, fmt.Sprintf("%s%05d", strings.Repeat("n", 248), i), fmt.Sprint("peer", i))
	}
	legal, seen := regexp.MustCompile(`^cwp[a-z0-9]{12}$`), map[string]string{}
	for _, network := range []string{"causeway", "cbr0"} {
		for _, name := range names {
			got := objectName(network, name)
			if other, taken := seen[got]; taken || !legal.MatchString(got) {
				t.Fatalf("%s of %s gives %q; taken by %q", name, network, got, other)
			}
			seen[got] = name
		}
	}
}
