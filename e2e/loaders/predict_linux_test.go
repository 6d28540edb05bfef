package loaders

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocni "github.com/containerd/go-cni"
	"github.com/cri-o/ocicni/pkg/ocicni"
	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/diagnose/doctor"
)

// loaded is a network as a loader has it.
type loaded struct {
	Interface, Name, CNIVersion string
	Plugins                     []string // each one's type and tag
}

func tagged(config []byte) string {
	var p struct{ Type, Tag string }
	_ = json.Unmarshal(config, &p) // a failure shows as a difference
	return p.Type + " " + p.Tag
}

// byContainerd returns the networks that go-cni attaches, called as containerd calls it.
func (s *scenario) byContainerd() (networks []loaded) {
	cni, err := gocni.New(gocni.WithPluginConfDir(s.confDir), gocni.WithPluginMaxConfNum(s.maxConfNum), gocni.WithPluginDir([]string{s.binDir}))
	must(s.t, err)
	if cni.Load(gocni.WithLoNetwork, gocni.WithDefaultConf) != nil {
		return nil
	}
	for _, n := range cni.GetConfig().Networks[1:] {
		l := loaded{n.IFName, n.Config.Name, n.Config.CNIVersion, nil}
		for _, p := range n.Config.Plugins {
			l.Plugins = append(l.Plugins, tagged([]byte(p.Source)))
		}
		networks = append(networks, l)
	}
	return networks
}

// byCRIO returns the name of the file that ocicni attaches, if any. ocicni tells
// only its log which files it takes, so this is not for parallel tests.
func (s *scenario) byCRIO() (files []string) {
	log := &foundNetworks{files: map[string]string{}}
	defer logrus.StandardLogger().ReplaceHooks(logrus.StandardLogger().ReplaceHooks(logrus.LevelHooks{logrus.InfoLevel: {log}}))
	logrus.SetOutput(io.Discard)
	cni, err := ocicni.InitCNINoInotify(s.defaultNetwork, s.confDir, filepath.Join(s.root, "cache"), s.binDir)
	must(s.t, err)
	if file, ok := log.files[cni.GetDefaultNetworkName()]; ok {
		return []string{filepath.Base(file)}
	}
	return nil
}

// foundNetworks holds the first file of each network's name.
type foundNetworks struct{ files map[string]string }

var foundLine = regexp.MustCompile(`^Found CNI network (.*) \(type=.*\) at (.*)$`)

func (*foundNetworks) Levels() []logrus.Level { return logrus.AllLevels }

func (f *foundNetworks) Fire(e *logrus.Entry) error {
	if m := foundLine.FindStringSubmatch(e.Message); m != nil && f.files[m[1]] == "" {
		f.files[m[1]] = m[2]
	}
	return nil
}

// diagnose returns the files that doctor says are attached, and their networks.
func (s *scenario) diagnose(kind conflist.RuntimeKind, fates map[conflist.Fate]int) (files []string, networks []loaded) {
	report := doctor.Run(doctor.Options{Discovery: s.discovery(kind)})
	if len(report.Directories) != 1 {
		s.t.Fatalf("doctor sees %d directories: %v", len(report.Directories), report.Findings)
	}
	prediction, err := report.Runtime.Predict(report.Runtime.ConfDirs[0])
	must(s.t, err)
	for i, f := range report.Directories[0].Files {
		fates[f.Fate]++
		if f.Fate != conflist.Attached {
			continue
		}
		n := prediction.Entries[i].Network
		l := loaded{f.Interface, f.Network, n.CNIVersion, nil}
		for _, p := range n.Plugins {
			l.Plugins = append(l.Plugins, tagged(p.Config))
		}
		files, networks = append(files, f.Name), append(networks, l)
	}
	explained := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
		return f.Severity == doctor.Error && (f.ID == "no-network" || strings.HasPrefix(f.ID, "file-"))
	})
	if files == nil && !explained {
		s.t.Errorf("no pod would start, and doctor does not say why: %v\n%s", report.Findings, s)
	}
	return files, networks
}

// forSeeds also sees that the random directories bring about each of the fates.
func forSeeds(t *testing.T, count uint64, wanted []conflist.Fate, f func(*scenario, map[conflist.Fate]int)) {
	binDir, fates, ran := pluginDir(t), map[conflist.Fate]int{}, uint64(0)
	for seed := range count {
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { ran++; f(newScenario(t, seed, binDir), fates) }) {
			return
		}
	}
	t.Log(fates)
	for _, fate := range wanted {
		if fates[fate] < 20 && ran == count {
			t.Errorf("only %d files were %s", fates[fate], fate)
		}
	}
}

func TestDoctorPredictsWhatGoCNILoads(t *testing.T) {
	wanted := []conflist.Fate{conflist.Attached, conflist.Shadowed, conflist.Skipped, conflist.Fatal, conflist.Blocked}
	forSeeds(t, 600, wanted, func(s *scenario, fates map[conflist.Fate]int) {
		_, predicted := s.diagnose(conflist.Containerd, fates)
		if diff := cmp.Diff(s.byContainerd(), predicted); diff != "" {
			s.t.Errorf("-go-cni +doctor:\n%s\n%s", diff, s)
		}
	})
}

func TestDoctorPredictsWhatOCICNILoads(t *testing.T) {
	forSeeds(t, 250, []conflist.Fate{conflist.Attached, conflist.Shadowed, conflist.Skipped}, func(s *scenario, fates map[conflist.Fate]int) {
		predicted, _ := s.diagnose(conflist.CRIO, fates)
		if actual := s.byCRIO(); !slices.Equal(actual, predicted) {
			s.t.Errorf("ocicni attaches %q, doctor predicts %q\n%s", actual, predicted, s)
		}
	})
}
