package clusters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/kinds"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// refreshTimeout is how long one remote cluster may delay a controller's refresh of the root.
const refreshTimeout = 2 * time.Second

// ArgoObjects returns the Secrets and ConfigMaps of the Argo CD namespace, and the contexts in the kubeconfig.
func (p *Pool) ArgoObjects(ctx context.Context) ([]*unstructured.Unstructured, destination.KubeconfigInfo, error) {
	var all []*unstructured.Unstructured
	kubeconfig := p.kubeconfigInfo
	for _, kind := range []string{"Secret", "ConfigMap"} {
		objects, err := p.Home().ListCached(ctx, schema.GroupVersionKind{Version: "v1", Kind: kind}, p.options.ArgoNamespace)
		switch {
		case errors.Is(err, target.ErrDenied) && kind == "Secret":
			kubeconfig.SecretsErr = secretsForbiddenError(p.options.ArgoNamespace)
		case err != nil && !errors.Is(err, target.ErrDenied):
			return nil, kubeconfig, fmt.Errorf("read namespace %s: %w", p.options.ArgoNamespace, err)
		}
		all = append(all, slices.DeleteFunc(objects, state.IsStateObject)...)
	}
	return all, kubeconfig, nil
}

// ArgoApplications names the Application objects in the Argo CD namespace. There are none if Argo CD is not installed.
func (p *Pool) ArgoApplications(ctx context.Context) (names []string, _ error) {
	kind := schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}
	if installed, err := p.Home().Serves(ctx, kind); !installed {
		return nil, err
	}
	apps, err := p.Home().List(ctx, kind, p.options.ArgoNamespace)
	for _, app := range apps {
		names = append(names, app.GetName())
	}
	return names, err
}

// secretsForbiddenError means that RBAC forbids listing the Secrets of the named namespace.
type secretsForbiddenError string

func (e secretsForbiddenError) Error() string {
	return "the credentials may not list the Secrets in namespace " + string(e)
}

func (p *Pool) isArgoConfig(change kube.Change) bool {
	key := change.Key
	return key.Cluster == "" && key.Namespace == p.options.ArgoNamespace && key.Group == "" && (key.Kind == "Secret" || key.Kind == "ConfigMap") &&
		!slices.ContainsFunc(change.Sides(), state.IsStateObject)
}

// Reader gives rendering and validation read access to one cluster.
type Reader struct{ *connection }

// Reader returns the Reader for a cluster, and connects on first use.
func (p *Pool) Reader(c destination.Cluster) Reader { return Reader{p.connectionTo(c)} }

// query runs a request against r's cluster. In the controller, it gives up on a remote cluster after refreshTimeout, and schedules
// another refresh. The watch or discovery that it started continues in the background, so the next refresh finds the result cached.
func query[T any](ctx context.Context, r Reader, request func(context.Context, *kube.Cluster) (T, error)) (result T, err error) {
	slow := fmt.Errorf("cluster %s is slow to answer", r.site.Cluster)
	connecting := ctx
	if !r.isHome() && r.pool.listener.Load() != nil {
		var cancel, cancelConnecting context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, refreshTimeout, slow)
		defer cancel()
		connecting, cancelConnecting = context.WithDeadlineCause(ctx, r.began.Add(refreshTimeout), slow)
		defer cancelConnecting()
	}
	cluster, err := r.get(connecting)
	if err != nil {
		return result, err
	}
	result, err = request(ctx, cluster)
	if err != nil && errors.Is(context.Cause(ctx), slow) {
		time.AfterFunc(pingInterval, r.pool.invalidate)
		return result, slow
	}
	return result, err
}

// Describe returns whether the cluster serves a kind, with its scope and CRD.
func (r Reader) Describe(ctx context.Context, gvk schema.GroupVersionKind) (kinds.Kind, error) {
	r.pool.reads.add(object.Key{Cluster: r.site.Cluster, Group: gvk.Group, Kind: gvk.Kind}, false)
	return query(ctx, r, func(ctx context.Context, c *kube.Cluster) (kinds.Kind, error) { return c.Describe(ctx, gvk) })
}

// Capabilities returns the cluster's version and APIs, for Helm's .Capabilities.
func (r Reader) Capabilities(ctx context.Context) (kinds.Capabilities, error) {
	return query(ctx, r, func(ctx context.Context, _ *kube.Cluster) (kinds.Capabilities, error) {
		version, versionErr := r.state(ctx)
		apis, err := r.apiVersions(ctx)
		return kinds.Capabilities{KubeVersion: version, APIVersions: apis.Served, Unavailable: apis.Unavailable}, errors.Join(versionErr, err)
	})
}

// Read returns one object, or lists the kind if ref has no name. A later change to a named object triggers a refresh of the root.
func (r Reader) Read(ctx context.Context, ref object.Ref) ([]*unstructured.Unstructured, error) {
	if ref.Name == "" {
		return query(ctx, r, func(ctx context.Context, c *kube.Cluster) ([]*unstructured.Unstructured, error) {
			return c.List(ctx, ref.GroupVersionKind(), ref.Namespace)
		})
	}
	// Record the read first, so that a change made while it runs is not missed.
	r.pool.reads.add(ref.At(r.site).Key, true)
	live, err := r.Peek(ctx, ref)
	if live == nil {
		return nil, err
	}
	return []*unstructured.Unstructured{live}, nil
}

// Peek returns an object, or nil if it does not exist. Unlike with Read, a later change to the object triggers no refresh.
func (r Reader) Peek(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	r.pool.reads.add(ref.At(r.site).Key, false)
	return query(ctx, r, func(ctx context.Context, c *kube.Cluster) (*unstructured.Unstructured, error) { return c.Get(ctx, ref) })
}

// readTracker records which cluster objects the current and the previous refresh of the root have read, so that they stay watched.
// Two refreshes are enough, since each one reads every object that it depends on, even if a render is cached.
type readTracker struct {
	mu            sync.Mutex
	last, current map[read]bool
}

// read is one entry of a readTracker. Its key names an object. A key without a name stands for the CRD of the kind.
type read struct {
	key object.Key
	// invalidates is set if a change to the object must trigger a refresh.
	invalidates bool
}

func (r *readTracker) add(key object.Key, invalidates bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil {
		r.current = map[read]bool{}
	}
	r.current[read{key, invalidates}] = true
}

func (r *readTracker) invalidates(key object.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last[read{key, true}] || r.current[read{key, true}]
}

func (r *readTracker) endRefresh() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last, r.current = r.current, nil
}

func (r *readTracker) uses() map[kube.Use]bool {
	uses := map[kube.Use]bool{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reads := range []map[read]bool{r.last, r.current} {
		for read := range reads {
			uses[kube.UseOf(read.key)] = true
		}
	}
	return uses
}
