package agent

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/conflist/install"
)

// chainedNode returns the options for a directory with a primary's file, and that file.
func chainedNode(t *testing.T) (o install.Options, primary string) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"10-main.conf":   `{"cniVersion": "1.0.0", "name": "pods", "type": "main"}`,
		"causeway-remap": "#!/bin/sh\n" + `echo '{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}'`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	runtime := conflist.Runtime{Kind: conflist.Containerd, ConfDirs: []conflist.ConfDir{{Path: dir, MaxConfNum: 1}}, BinDirs: []string{dir}}
	return install.Options{Runtime: runtime, Chain: true, LocalCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}}, filepath.Join(dir, "10-main.conf")
}

func TestCopyOutlastsAShortAbsenceOfThePrimaryOnly(t *testing.T) {
	o, primary := chainedNode(t)
	files, start := &installer{}, time.Now()
	report, err := files.install(o, start, logr.Discard())
	if err = errors.Join(err, os.Remove(primary)); err != nil {
		t.Fatal(err)
	}
	for _, after := range []time.Duration{0, primaryGrace - 1, primaryGrace} {
		_, err := files.install(o, start.Add(after), logr.Discard())
		if _, missing := os.Stat(report.File); !errors.Is(err, install.ErrNoPrimary) || (missing != nil) != (after == primaryGrace) {
			t.Errorf("after %v: install says %v, and our file %v", after, err, missing)
		}
	}
}

func TestConflistComesBackOnceCiliumLeavesItAlone(t *testing.T) {
	o, _ := chainedNode(t)
	files, start := &installer{}, time.Now()
	report, err := files.install(o, start, logr.Discard())
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		after                     time.Duration
		renamed, inPlace, healthy bool
	}{
		{0, true, true, false},
		{time.Second, false, true, false},
		{2 * time.Second, true, false, false},
		{restoreInterval, false, true, false},
		{restoreInterval + restoreProof, false, true, true},
	} {
		if step.renamed {
			if err := os.Rename(report.File, report.File+".cilium_bak"); err != nil {
				t.Fatal(err)
			}
		}
		_, err := files.install(o, start.Add(step.after), logr.Discard())
		if _, missing := os.Stat(report.File); (missing == nil) != step.inPlace || (err == nil) != step.healthy {
			t.Errorf("%+v: install says %v, and our file %v", step, err, missing)
		}
	}
}
