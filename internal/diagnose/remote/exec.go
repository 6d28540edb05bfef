package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
)

// Result is what a command printed, which may be any bytes, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// greet runs a command that ends at once. The API server waits long for a kubelet
// that is gone, and only so can that be told from a command that takes long.
func (a *Agent) greet(ctx context.Context) error {
	result, err := a.exec(ctx, 15*time.Second, []string{"version"})
	if err == nil && result.Status != 0 {
		err = a.ended(result)
	}
	if words := strings.Fields(result.Stdout); len(words) > 1 {
		a.version = words[1]
	}
	return err
}

// Run runs causeway on the agent's node. An exit status of causeway's own is no error.
func (a *Agent) Run(ctx context.Context, limit time.Duration, args []string) (Result, error) {
	// A version that does not know this flag would examine its container and not the node.
	result, err := a.exec(ctx, limit, append(args, "--host-root="+hostRoot))
	switch {
	case err != nil:
		return Result{}, err
	case result.Status == 2 && strings.Contains(result.Stderr, "unknown flag"):
		return Result{}, fmt.Errorf("the agent of the node %s has version %s, which is too old to run %s for this command: "+
			"upgrade the chart with helm upgrade, or run causeway %s on the node itself", a.Node, a.version, args[0], args[0])
	case result.Status > 2:
		return Result{}, a.ended(result)
	}
	return result, nil
}

func (a *Agent) ended(r Result) error {
	return fmt.Errorf("causeway ended with status %d in the agent of the node %s (%q): to see why, run %s",
		r.Status, a.Node, strings.TrimSpace(r.Stderr), a.cluster.kubectl("--namespace %s describe pod %s", a.namespace, a.pod))
}

func (a *Agent) exec(ctx context.Context, limit time.Duration, args []string) (Result, error) {
	var last lastResponse
	config := rest.CopyConfig(a.cluster.client.Config)
	config.Wrap(last.record)
	executor, err := a.executor(config, append([]string{"causeway"}, args...))
	if err != nil {
		return Result{}, fmt.Errorf("kubeconfig: %w", err)
	}
	ctx = logr.NewContext(ctx, logr.Discard()) // client-go would log each stream that the timeout closes
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	exit, exited := errors.AsType[exec.CodeExitError](err)
	switch {
	case err == nil || exited:
		return Result{stdout.String(), stderr.String(), exit.Code}, nil
	case last.code.Load() == http.StatusForbidden:
		refusal := &cluster.StatusError{Code: http.StatusForbidden, Message: err.Error()}
		return Result{}, a.cluster.denied(refusal, right{"get,create", "pods/exec", a.namespace})
	case ctx.Err() != nil:
		err = fmt.Errorf("no answer in %s", limit)
	}
	return Result{}, fmt.Errorf("the agent of the node %s cannot be reached through its kubelet: %w: to see why, run %s",
		a.Node, err, a.cluster.kubectl("describe node %s", a.Node))
}

// lastResponse keeps the HTTP status of the last answer. The error of a refused upgrade has only its text.
type lastResponse struct{ code atomic.Int32 }

func (l *lastResponse) record(next http.RoundTripper) http.RoundTripper { return recorder{next, l} }

type recorder struct {
	next http.RoundTripper
	last *lastResponse
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil {
		r.last.code.Store(int32(response.StatusCode))
	}
	return response, err
}

// executor uses WebSockets, and SPDY where the API server or a proxy before it refuses them.
func (a *Agent) executor(config *rest.Config, argv []string) (remotecommand.Executor, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	address := server.JoinPath("/api/v1/namespaces", a.namespace, "pods", a.pod, "exec")
	address.RawQuery = url.Values{"container": {agentContainer}, "command": argv, "stdout": {"true"}, "stderr": {"true"}}.Encode()
	websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}
