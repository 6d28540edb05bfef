package loaders

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/conflist/install"
)

// tree has the mode and content of each file of the config directory, and each link's target.
func (s *scenario) tree() map[string]string {
	all := map[string]string{}
	must(s.t, filepath.WalkDir(s.confDir, func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := e.Info()
		must(s.t, err)
		data, _ := os.ReadFile(path) // a directory or a dangling link has none
		target, _ := os.Readlink(path)
		all[path] = fmt.Sprint(info.Mode(), " ", target, " ", string(data))
		return nil
	}))
	return all
}

// installOptions are for plugins that only answer VERSION.
func (s *scenario) installOptions(kind conflist.RuntimeKind) install.Options {
	for _, name := range []string{"causeway-ipam", "causeway-veth", "causeway-remap"} {
		if err := os.Link(filepath.Join(s.binDir, "new"), filepath.Join(s.binDir, name)); !errors.Is(err, fs.ErrExist) {
			must(s.t, err)
		}
	}
	rt, err := conflist.Discover(s.discovery(kind))
	must(s.t, err)
	o := install.Options{Runtime: *rt, LocalCIDRs: []netip.Prefix{netip.MustParsePrefix("10.127.64.0/18")}, Chain: s.IntN(3) == 0}
	if !o.Chain {
		o.Subnets = []netip.Prefix{netip.MustParsePrefix("10.127.65.0/24")}
	}
	if !o.Chain && kind == conflist.CRIO {
		o.Name = s.defaultNetwork
	}
	return o
}

// mayRefuse is true where the user must act first. Only a broken file of Multus's
// excuses our own chain under its own name.
func (s *scenario) mayRefuse(o install.Options, err error) bool {
	if strings.Contains(err.Error(), "wait until Multus") {
		return true
	}
	if !o.Chain {
		return o.Name != "" && strings.Contains(err.Error(), "would not load") // what lies under that name is broken
	}
	return errors.Is(err, install.ErrNoPrimary) || slices.ContainsFunc([]string{"would not load", "would ignore"},
		func(reason string) bool { return strings.Contains(err.Error(), reason) })
}

// installs installs twice, with more files arriving in between, and asks a real
// loader each time.
func (s *scenario) installs(kind conflist.RuntimeKind, outcomes map[string]int, oursAlone func(install.Report) bool) {
	o := s.installOptions(kind)
	for range 2 {
		before := s.tree()
		o.Exclusive = false
		report, err := install.Install(o)
		if err != nil {
			if diff := cmp.Diff(before, s.tree()); diff != "" {
				s.t.Fatalf("%v, and yet the files changed:\n%s", err, diff)
			}
		}
		outcome := "by name"
		if _, blocked := errors.AsType[*install.BlockedError](err); blocked && kind == conflist.Containerd && s.maxConfNum != 1 {
			o.Exclusive, outcome = true, "exclusive"
			report, err = install.Install(o)
		}
		if err != nil && s.mayRefuse(o, err) {
			outcomes["refused"]++
			return
		}
		if err != nil || !oursAlone(report) {
			s.t.Fatalf("chain %t: error %v after %+v\n%s", o.Chain, err, report, s)
		}
		outcomes[outcome]++
		if o.Chain {
			outcomes["chained"]++
		}
		if again, err := install.Install(o); err != nil || len(again.Changes) > 0 {
			s.t.Fatalf("a second run gives %v, %v\n%s", again.Changes, err, s)
		}
		s.addFile(pick(s, stems...) + pick(s, extensions...))
	}
}

func enough(t *testing.T, outcomes map[string]int, wanted ...string) {
	t.Log(outcomes)
	for _, outcome := range wanted {
		if outcomes[outcome] < 20 && !t.Failed() {
			t.Errorf("only %d installs were %s", outcomes[outcome], outcome)
		}
	}
}

func TestAfterInstallGoCNILoadsOursAlone(t *testing.T) {
	outcomes := map[string]int{}
	forSeeds(t, 300, nil, func(s *scenario, _ map[conflist.Fate]int) {
		s.installs(conflist.Containerd, outcomes, func(r install.Report) bool {
			networks := s.byContainerd()
			return len(networks) == 1 && networks[0].Name == r.Network && networks[0].Interface == "eth0" && slices.Contains(networks[0].Plugins, "causeway-remap ")
		})
	})
	enough(t, outcomes, "by name", "exclusive", "chained")
}

func TestAfterInstallOCICNILoadsOursAlone(t *testing.T) {
	outcomes := map[string]int{}
	forSeeds(t, 300, nil, func(s *scenario, _ map[conflist.Fate]int) {
		s.installs(conflist.CRIO, outcomes, func(r install.Report) bool { return slices.Equal(s.byCRIO(), []string{filepath.Base(r.File)}) })
	})
	enough(t, outcomes, "by name", "chained")
}
