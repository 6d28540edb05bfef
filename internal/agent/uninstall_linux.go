package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/conflist/install"
	"github.com/causeway-cni/causeway/internal/agent/mesh"
	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
	"github.com/causeway-cni/causeway/internal/file/rundir"
)

// Uninstall removes all that the agent has put on the node, turns ready, and waits
// for ctx to end. While pods are attached it keeps what they need, and tries again.
func Uninstall(ctx context.Context, o Options, log logr.Logger) error {
	var outcome atomic.Pointer[error]
	outcome.Store(new(errors.New("uninstalling")))
	server, err := serveHealth(o.HealthAddress, func() error { return nil }, func() error { return *outcome.Load() })
	if err != nil {
		return err
	}
	defer server.Close()
	for {
		err := remove(o, log)
		if old := *outcome.Swap(&err); err == nil {
			log.Info("The node is clean")
			<-ctx.Done()
		} else if old.Error() != err.Error() {
			log.Error(err, "Not yet uninstalled")
		}
		if !pause(ctx, time.Second) {
			return nil
		}
	}
}

func remove(o Options, log logr.Logger) error {
	runtime, err := conflist.Discover(o.Discovery)
	if err != nil {
		return err
	}
	report, err := install.Uninstall(*runtime, false)
	for _, change := range report.Changes {
		log.Info("Uninstalled", "change", change.String())
	}
	if err != nil {
		return err
	}
	if report.InUse {
		return fmt.Errorf("pods still use Causeway: delete them: %s", strings.Join(report.Warnings, "; "))
	}
	keys, _ := filepath.Glob(filepath.Join(o.keyDir(), "*.key"))
	for _, file := range append(keys, o.peersFile(), o.stateFile()) {
		if failure := os.Remove(file); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, mesh.Remove(), removeDirectories(o))
}

// removeDirectories deletes the locks and logs, which no plugin is left to use. A
// directory that holds anything else, such as leases, stays.
func removeDirectories(o Options) error {
	dir, err := rundir.Path()
	if err != nil {
		return err
	}
	logs, _ := filepath.Glob(pluginlog.Path() + "*")
	for _, path := range append(logs, dir) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	for _, dir := range []string{rundir.Root(), o.keyDir(), o.StateDir} {
		_ = os.Remove(dir)
	}
	return err
}
