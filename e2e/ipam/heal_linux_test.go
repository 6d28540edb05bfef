package ipam_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestLeaseFollowsItsContainerToANewNamespace(t *testing.T) {
	s := newScenario(t, onlyOne)
	id := lab.ContainerID("same")
	old := s.gets(ours, s.Pod("old"), "10.36.0.2", id)
	s.gets(ours, old, "10.36.0.2", id)
	old.Delete()
	moved := s.gets(ours, s.Pod("new"), "10.36.0.2", id)
	s.refuses(s.Pod("other"), 11, "1 alive")
	s.must(ours, "DEL", old, id)
	s.leased("10.36.0.2")
	s.must(ours, "DEL", moved, id)
	s.leased()
}

func TestLeaseOfAVanishedNamespaceIsReclaimed(t *testing.T) {
	for name, end := range map[string]func(*scenario, *lab.Pod){
		"deleted":     func(_ *scenario, p *lab.Pod) { p.Delete() },
		"unmounted":   func(_ *scenario, p *lab.Pod) { p.Unmount() },
		"path reused": func(s *scenario, p *lab.Pod) { p.Delete(); s.Pod(p.Name) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, onlyOne)
			dead := s.gets(ours, s.Pod("dead"), "10.36.0.2")
			end(s, dead)
			next := s.soonGets(s.Pod("next"))
			s.must(ours, "DEL", dead)
			s.must(ours, "CHECK", next)
		})
	}
}

// soonGets expects the address of onlyOne. It allows for a process that another
// test has just forked, which holds all our open namespaces until it execs.
func (s *scenario) soonGets(p *lab.Pod) *lab.Pod {
	s.t.Helper()
	s.lab.Eventually(10*time.Second, func() error {
		_, err := s.try(ours, p)
		return err
	})
	return s.gets(ours, p, "10.36.0.2")
}

func TestLeaseIsKeptWhileAnythingHoldsItsNamespace(t *testing.T) {
	const path = "/run/netns/held"
	for name, script := range map[string]string{
		"a process":     `exec nsenter --net=$1 sh -c 'touch /run/ready; exec sleep 600'`,
		"an open file":  `exec 7<$1; touch /run/ready; exec sleep 600`,
		"another mount": `touch /run/other; exec unshare -m sh -c "mount --bind /proc/$2/ns/net /run/other; touch /run/ready; exec sleep 600"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, onlyOne)
			s.Run("ip", "netns", "add", "held")
			inside := s.Start("nsenter", "--net="+path, "sh", "-c", "echo $$ >/run/pid.tmp; mv /run/pid.tmp /run/pid; exec sleep 600")
			s.await("/run/pid")
			holder := s.Start("sh", "-ec", script, "sh", path, s.Sh(`printf %s $(cat /run/pid)`))
			s.await("/run/ready")
			inside.Close()

			s.gets(ours, s.Pod("held-id"), "10.36.0.2", lab.Netns(path))
			s.Run("ip", "netns", "del", "held")
			next := s.Pod("next")
			s.refuses(next, 11, "1 alive")
			holder.Close()
			s.soonGets(next)
		})
	}
}

func (s *scenario) await(path string) {
	s.lab.Eventually(20*time.Second, func() error {
		return s.Do(func() error { _, err := os.Stat(path); return err })
	})
}

func TestLeaseIsKeptFromAMountNamespaceThatCannotTell(t *testing.T) {
	s := newScenario(t, onlyOne)
	s.gets(ours, s.Pod("a"), "10.36.0.2").Delete()
	b := s.Pod("b")
	call := s.Plugin(ours, "ADD", s.config(), b)
	cmd := s.Command("unshare", "-m", "sh", "-ec", "mount -t tmpfs none /run/netns; exec "+ours)
	cmd.Env, cmd.Stdin = call.Env, call.Stdin
	out, _ := cmd.CombinedOutput()
	mentions(t, string(out), "1 of unknown state")
	s.soonGets(b)
}

func TestRebootFreesOnlyWhatWasAPods(t *testing.T) {
	s := newScenario(t, `"subnet": "10.36.0.0/29"`)
	pod := s.gets(ours, s.Pod("pod"), "10.36.0.2")
	s.gets(ours, pod, "10.36.0.3", lab.ContainerID("vip"), lab.Netns("/dev/null"))
	s.gets(hostLocal, pod, "10.36.0.4", lab.ContainerID("dummy"), lab.IfName("dummy"))
	s.gets(hostLocal, pod, "10.36.0.5", lab.ContainerID("theirs"))
	s.gets(ours, s.Pod("last"), "10.36.0.6")
	s.refuses(s.Pod("early"), 11, "2 alive, 1 reserved, 2 of unknown state")

	s.reboot(1)
	s.gets(ours, s.Pod("a"), "10.36.0.2")
	s.leased("10.36.0.2", "10.36.0.3", "10.36.0.4", "10.36.0.5")
	s.gets(ours, s.Pod("b"), "10.36.0.6")
	s.gets(ours, s.Pod("c"), "10.36.0.5")
	s.refuses(s.Pod("d"), 11, "3 alive, 1 reserved, 1 of unknown state")
}

func TestHostLocalsLeaksFromBeforeTheBootAreReclaimed(t *testing.T) {
	s := newScenario(t, onlyOne)
	s.gets(hostLocal, s.Pod("old"), "10.36.0.2")
	pod := s.Pod("new")
	s.refuses(pod, 11, "1 of unknown state")
	s.Run("touch", "-d", "@1", leaseDir+"10.36.0.2")
	s.gets(ours, pod, "10.36.0.2")
}

func TestRecordDoesNotOutliveALeaseThatHostLocalWroteAgain(t *testing.T) {
	s := newScenario(t, onlyOne)
	id := lab.ContainerID("same")
	old := s.gets(ours, s.Pod("old"), "10.36.0.2", id)
	s.must(hostLocal, "DEL", old, id)
	old.Delete()
	s.gets(hostLocal, s.Pod("new"), "10.36.0.2", id)
	s.refuses(s.Pod("other"), 11, "1 of unknown state")
}

func TestDamagedStateIsRepaired(t *testing.T) {
	for name, damage := range map[string]string{
		"empty lease":      `: >$1/10.36.0.2`,
		"lease cut in ID":  `truncate -s 5 $1/10.36.0.2`,
		"lease cut at end": `truncate -s -1 $1/10.36.0.2`,
		"lease of zeros":   `head -c 70 /dev/zero >$1/10.36.0.2`,
		"empty cursor":     `: >$1/last_reserved_ip.0`,
		"record cut":       `truncate -s 9 $2/*`,
		"record removed":   `rm $2/*`,
		"index removed":    `rm -r $2`,
		"leases removed":   `rm -r $1`,
		"litter":           `mkdir $1/dir $2/dir; echo x >$1/README; echo x >$2/x`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, roomy)
			pod := s.gets(ours, s.Pod("a"), "10.36.0.2")
			s.Sh(damage, leaseDir, indexDir)
			s.gets(ours, s.Pod("b"), "10.36.0.3")
			s.gets(ours, pod, "10.36.0.2")
			s.must(hostLocal, "CHECK", pod)
			s.must(ours, "DEL", pod)
			s.leased("10.36.0.3")
		})
	}
}

func TestEmptyLeaseOfNobodyDoesNotJamThePool(t *testing.T) {
	s := newScenario(t, onlyOne)
	s.WriteFile(leaseDir+"10.36.0.2", "")
	s.gets(ours, s.Pod("a"), "10.36.0.2")
}

func TestLeaseThatNamesNoInterfaceIsItsContainers(t *testing.T) {
	s := newScenario(t, roomy)
	pod := s.Pod("a")
	s.WriteFile(leaseDir+"10.36.0.9", pod.ID+"\n")
	s.gc(fmt.Sprintf(`[{"containerID": %q, "ifname": "eth0"}]`, pod.ID))
	s.gets(ours, pod, "10.36.0.9")
	s.must(ours, "DEL", pod)
	s.leased()
}

func TestFullDiskFailsAddCleanlyAndLetsDelThrough(t *testing.T) {
	s := newScenario(t, `"ranges": [[{"subnet": "10.36.0.0/24"}], [{"subnet": "fd00::/64"}]]`)
	s.Sh(`mkdir -p /var/lib/cni; mount -t tmpfs -o size=1m none /var/lib/cni`)
	a := s.gets(ours, s.Pod("a"), "10.36.0.2 fd00::2")
	b := s.gets(hostLocal, s.Pod("b"), "10.36.0.3 fd00::3")
	fill := func(spare int) {
		s.Sh(`head -c 2000000 /dev/zero >/var/lib/cni/fill 2>/dev/null || truncate -s -$(($1 * $(getconf PAGESIZE))) /var/lib/cni/fill`, fmt.Sprint(spare))
	}
	fill(0)
	s.must(ours, "DEL", b)
	c := s.Pod("c")
	for spare := range 3 { // room for nothing, for the record, and for one lease too
		fill(spare)
		s.refuses(c, 5, "no space left", "dataDir")
		s.leased("10.36.0.2", "fd00::2")
	}
	fill(0)
	s.must(ours, "DEL", a)
	s.gets(ours, c, "10.36.0.4 fd00::4")
}

func TestGCFreesAllButValidAndReservedLeases(t *testing.T) {
	s := newScenario(t, roomy)
	a := s.gets(ours, s.Pod("a"), "10.36.0.2")
	s.gets(ours, a, "10.36.0.3", lab.IfName("net1"))
	s.gets(hostLocal, s.Pod("b"), "10.36.0.4")
	s.gets(hostLocal, a, "10.36.0.5", lab.ContainerID("dummy"), lab.IfName("dummy"))
	s.gc(fmt.Sprintf(`[{"containerID": %q, "ifname": "eth0"}]`, a.ID))
	s.leased("10.36.0.2", "10.36.0.5")
	s.gc("null")
	s.leased("10.36.0.5")
}
