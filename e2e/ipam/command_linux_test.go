package ipam_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// says runs causeway on the scenario's network, and expects a status and words.
// Runs of spaces count as one.
func (s *scenario) says(command string, status int, words ...string) {
	s.t.Helper()
	s.WriteFile("/run/net.conf", s.config())
	out, got := s.Try("causeway", append(strings.Fields(command), "--config", "/run/net.conf")...)
	if got != status {
		s.t.Fatalf("%s: status %d, want %d:\n%s", command, got, status, out)
	}
	mentions(s.t, strings.Join(strings.Fields(out), " "), words...)
}

func TestLeasesListsAndReclaims(t *testing.T) {
	s := serialScenario(t, roomy)
	s.says("leases", 0, "no leases")
	s.says("leases --json", 0, "[]")
	s.gets(ours, s.Pod("a"), "10.36.0.2", lab.ContainerID("c1"), lab.Args("K8S_POD_NAMESPACE=shop", "K8S_POD_NAME=web"))
	s.gets(ours, s.Pod("b"), "10.36.0.3").Delete()
	s.gets(hostLocal, s.Pod("c"), "10.36.0.4")
	s.says("leases list", 0, "10.36.0.2 shop web c1 eth0", "s alive 10.36.0.3", "dead: its namespace is gone", "unknown")
	s.says("status", 0, "10.36.0.0/24 253 250 3 1 1 0")

	var list []struct{ Address, Pod, State string }
	out := s.Run("causeway", "leases", "--json", "--config", "/run/net.conf")
	if err := json.Unmarshal([]byte(out), &list); err != nil || len(list) != 3 || list[0].Pod != "shop/web" || list[1].State != "dead" {
		t.Errorf("%v: %s", err, out)
	}

	s.says("leases reclaim --dry-run", 0, "10.36.0.3", "1 would be reclaimed")
	s.leased("10.36.0.2", "10.36.0.3", "10.36.0.4")
	s.says("leases reclaim", 0, "10.36.0.3", "1 reclaimed")
	s.leased("10.36.0.2", "10.36.0.4")

	s.reboot(1)
	s.says("leases reclaim --dry-run", 0, "2 would be reclaimed")
	s.says("leases reclaim", 0, "2 reclaimed")
	s.leased()
}

func TestReservationLastsUntilItIsReleased(t *testing.T) {
	s := newScenario(t, onlyOne)
	s.says("leases reserve 10.36.0.2 --dry-run", 0, "1 would be reserved")
	s.says("leases reserve 10.36.0.2 10.99.0.1", 1, "10.99.0.1 is in no range")
	s.says("leases reserve ten", 2, "not an IP address")
	s.leased()
	s.says("leases reserve 10.36.0.2 10.36.0.2", 0, "1 reserved")
	s.says("leases reserve 10.36.0.2", 0, "1 reserved")
	s.gc("null")
	s.reboot(1)
	pod := s.Pod("a")
	s.refuses(pod, 11, "1 reserved")
	if got, err := s.try(hostLocal, pod); err == nil {
		t.Errorf("host-local gave out %s", got)
	}
	s.says("status", 1, "10.36.0.0/30 is full")
	s.says("leases release 10.36.0.2", 0, "1 released")
	s.gets(ours, pod, "10.36.0.2")
}

func TestRunningPodsAddressIsReleasedOnlyByForce(t *testing.T) {
	s := newScenario(t, roomy)
	s.gets(ours, s.Pod("a"), "10.36.0.2")
	s.says("leases reserve 10.36.0.2", 1, "is leased to")
	s.says("leases release 10.36.0.2", 1, "still in use", "--force")
	s.says("leases release 10.36.0.2 10.36.0.9 --force", 1, "10.36.0.9 is not leased")
	s.says("leases release 10.36.0.2 --force --dry-run", 0, "1 would be released")
	s.leased("10.36.0.2")
	s.says("leases release 10.36.0.2 --force", 0, "1 released")
	s.leased()
}
