package lease

import (
	"os"
	"slices"
	"time"
)

// clockSlack allows for a clock that was corrected after the boot.
const clockSlack = time.Minute

// leases returns every lease of the snapshot, with its state.
func (s *snapshot) leases(boot string) []Lease {
	var list []Lease
	for addr, written := range s.empty {
		list = append(list, Lease{Addr: addr, Since: written, State: Dead, Reason: "its file is empty"})
	}
	check := livenessCheck{boot: boot, booted: bootTime()}
	for _, rec := range s.records {
		if len(rec.Grants) == 0 {
			continue
		}
		state, reason := check.state(rec)
		for _, g := range rec.Grants {
			list = append(list, Lease{g.Addr, rec.Owner, rec.Pod, rec.Netns.Path, g.time(), state, reason})
		}
	}
	slices.SortFunc(list, func(a, b Lease) int { return a.Addr.Compare(b.Addr) })
	return list
}

// livenessCheck decides which owners are gone. It reports Dead only with proof.
type livenessCheck struct {
	boot       string
	booted     time.Time
	namespaces namespaceScan
}

func (c *livenessCheck) state(rec *record) (State, string) {
	switch {
	case rec.Owner == Operator():
		return Reserved, "reserved by hand"
	case rec.permanent():
		return Reserved, "kube-proxy's source address"
	case rec.Foreign:
		since := func(g grant) bool { return g.time().After(c.booted.Add(-clockSlack)) }
		if rec.earlierBoot(c.boot) || !slices.ContainsFunc(rec.Grants, since) {
			return Dead, "written before the last boot"
		}
		return Unknown, "no namespace is on record, as with host-local's leases"
	case rec.Boot == c.boot && rec.Adder.running():
		return Adding, "its ADD is under way"
	case !rec.Netns.isReal():
		return Unknown, "it was not given to a real namespace"
	case rec.earlierBoot(c.boot):
		return Dead, "given out in an earlier boot"
	}
	return c.namespaces.state(rec.Netns)
}

// earlierBoot is false if either boot is unknown.
func (r *record) earlierBoot(boot string) bool { return r.Boot != boot && r.Boot != "" && boot != "" }

// process identifies a process within one boot, though its ID be used again.
type process struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

func thisProcess() process { return process{os.Getpid(), startTime(os.Getpid())} }

// running is false for the calling process, which cannot be in the middle of
// another call.
func (p process) running() bool {
	return p.Start != 0 && p.PID != os.Getpid() && startTime(p.PID) == p.Start
}
