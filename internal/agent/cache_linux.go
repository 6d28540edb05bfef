package agent

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/causeway-cni/causeway/internal/kube/api"
)

const (
	component      = "causeway-agent" // the name of the Lease, and the source of Events
	requestTimeout = 10 * time.Second // of calls to the API server
)

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), api.AddToScheme(scheme)))
	return scheme
}

// newMapper takes the place of discovery, so the agent can start while the API server is down.
func newMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(api.GroupVersion.WithKind("Peer"), meta.RESTScopeRoot)
	mapper.Add(api.GroupVersion.WithKind("NodeReport"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(api.GroupVersion.WithKind("EgressPool"), meta.RESTScopeRoot)
	return mapper
}

func newManager(config *rest.Config, o Options, log logr.Logger) (manager.Manager, error) {
	return manager.New(config, manager.Options{
		Scheme: newScheme(), Logger: log, Metrics: metricsserver.Options{BindAddress: o.MetricsAddress},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return newMapper(), nil },
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Node{}:      {Transform: trimNode},
				&corev1.Namespace{}: {Transform: trimNamespace},
				&api.NodeReport{}:   {Label: labels.SelectorFromSet(labels.Set{api.GatewayLabel: "true"}), Transform: trimReport},
				&corev1.Secret{}:    {Namespaces: map[string]cache.Config{o.Namespace: {}}, Field: fields.OneTermEqualSelector("type", string(corev1.SecretTypeOpaque))},
			},
		},
	})
}

// newEventRecorder sends Events in the background until ctx ends.
func newEventRecorder(ctx context.Context, config *rest.Config, scheme *runtime.Scheme, node string) (record.EventRecorder, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: component, Host: node}), nil
}

// listPeers returns the cache's own objects, which must not be changed.
func listPeers(ctx context.Context, cache client.Reader) ([]api.Peer, error) {
	var list api.PeerList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// trimNode keeps the informer from holding images, annotations and all conditions but one,
// which are most of a Node.
func trimNode(object any) (any, error) {
	n, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	var conditions []corev1.NodeCondition
	if i := slices.IndexFunc(n.Status.Conditions, isNetworkUnavailable); i >= 0 {
		conditions = append(conditions, n.Status.Conditions[i])
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, UID: n.UID, ResourceVersion: n.ResourceVersion, CreationTimestamp: n.CreationTimestamp, Labels: n.Labels},
		Spec:       corev1.NodeSpec{PodCIDRs: n.Spec.PodCIDRs, Unschedulable: n.Spec.Unschedulable},
		Status:     corev1.NodeStatus{Addresses: n.Status.Addresses, Conditions: conditions},
	}, nil
}

func trimNamespace(object any) (any, error) {
	n, ok := object.(*corev1.Namespace)
	if !ok {
		return object, nil
	}
	maps.DeleteFunc(n.Annotations, func(key, _ string) bool {
		return key != api.EgressPoolAnnotation && key != api.EgressAddressesAnnotation
	})
	return &corev1.Namespace{Status: n.Status, ObjectMeta: metav1.ObjectMeta{
		Name: n.Name, UID: n.UID, ResourceVersion: n.ResourceVersion, CreationTimestamp: n.CreationTimestamp, Annotations: n.Annotations,
	}}, nil
}

func trimReport(object any) (any, error) {
	if r, ok := object.(*api.NodeReport); ok {
		r.ManagedFields, r.Status = nil, api.NodeStatus{SourceAddresses: r.Status.SourceAddresses}
	}
	return object, nil
}

// watchCluster has the informers wake the loops, and sets a.synced once they have read everything.
func (a *agent) watchCluster(ctx context.Context, c cache.Cache) error {
	handlers := map[client.Object]func(object any, exists bool){
		&corev1.Node{}:   a.onNode,
		&corev1.Secret{}: func(any, bool) { a.peersWake.Raise() },
		&api.Peer{}:      func(any, bool) { a.peersWake.Raise(); a.statusWake.Raise() },
	}
	if a.options.Chain { // otherwise a gateway's source follows from its pod CIDR
		handlers[&api.NodeReport{}] = a.onReport
	}
	if a.options.Egress {
		wake := func(any, bool) { a.egressWake.Raise(); a.allocateWake.Raise() }
		handlers[&corev1.Namespace{}], handlers[&api.EgressPool{}] = wake, wake
	}
	var synced []toolscache.InformerSynced
	for kind, handle := range handlers {
		informer, err := c.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(eventHandler(handle))
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSynced)
	}
	go func() {
		if !toolscache.WaitForCacheSync(ctx.Done(), synced...) {
			return
		}
		a.log.Info("Read the cluster", "nodes", a.nodes.size())
		close(a.synced)
		a.nodeWake.Raise()
		a.peersWake.Raise()
	}()
	return nil
}

func eventHandler(handle func(object any, exists bool)) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object, true) },
		UpdateFunc: func(_, object any) { handle(object, true) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			handle(object, false)
		},
	}
}

func (a *agent) onNode(object any, exists bool) {
	if n, ok := object.(*corev1.Node); ok && exists {
		a.nodes.set(n.Name, nodeInfoOf(n))
	} else if ok {
		a.nodes.set(n.Name, nil)
	}
}

func (a *agent) onReport(object any, exists bool) {
	if r, ok := object.(*api.NodeReport); ok {
		var source netip.Addr
		if exists && len(r.Status.SourceAddresses) > 0 {
			source, _ = netip.ParseAddr(r.Status.SourceAddresses[0])
		}
		a.nodes.setSource(r.Name, source)
	}
}
