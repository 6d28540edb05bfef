// Package pluginversion runs a plugin's VERSION verb within a time limit.
package pluginversion

import (
	"context"
	"fmt"
	"time"

	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/version"
)

// Supported returns the CNI versions that the plugin at path supports. If it has
// not answered within limit, it is killed and the error says so.
func Supported(path string, limit time.Duration) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	// The library kills the plugin, but then waits for its output to close. A child
	// of a wrapper script can keep that open for ever.
	var info version.PluginInfo
	done := make(chan error, 1)
	go func() {
		var err error
		info, err = invoke.GetVersionInfo(ctx, path, &invoke.DefaultExec{RawExec: &invoke.RawExec{}})
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return info.SupportedVersions(), nil
		}
		if ctx.Err() == nil {
			return nil, err
		}
	case <-ctx.Done():
	}
	return nil, fmt.Errorf("it was still running after %s", limit)
}
