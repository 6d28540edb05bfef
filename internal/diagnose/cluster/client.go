package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var errNotFound = errors.New("not found")

// client lists objects as JSON, which spares the command Kubernetes' typed clients.
type client struct {
	ctx    context.Context
	http   *http.Client
	server *url.URL
}

func connect(ctx context.Context, s Source) (k client, name string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = s.Kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return k, "", errors.New("no kubeconfig names a cluster: give --kubeconfig or --context, or set KUBECONFIG")
	} else if err != nil {
		return k, "", fmt.Errorf("kubeconfig: %w", err)
	}
	config.Timeout, config.UserAgent = time.Minute, "causeway"
	k.ctx = ctx
	if k.http, err = rest.HTTPClientFor(config); err != nil {
		return k, "", fmt.Errorf("kubeconfig: %w", err)
	}
	if k.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return k, "", fmt.Errorf("kubeconfig: %w", err)
	}
	name = config.Host // in a pod there is no kubeconfig
	if raw, err := loader.RawConfig(); err == nil {
		if chosen := raw.Contexts[cmp.Or(s.Context, raw.CurrentContext)]; chosen != nil {
			name = chosen.Cluster
		}
	}
	return k, name, nil
}

// each lists a page at a time, so that neither side holds all of a large cluster.
func each[T any](k client, path string, filter url.Values, visit func(T)) error {
	query := url.Values{"limit": {"500"}}
	for key, values := range filter {
		query[key] = values
	}
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err := k.get(path, query, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(item)
		}
		if page.Metadata.Continue == "" {
			return nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func (k client) get(path string, query url.Values, result any) error {
	address := k.server.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(k.ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := k.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusOK:
		return json.Unmarshal(body, result)
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	}
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // a proxy's answer may be no JSON
	return errors.New(cmp.Or(status.Message, response.Status))
}
