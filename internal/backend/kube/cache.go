package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/model/object"
)

// maxScopedWatches is how many namespaces (or cluster-scoped objects) of one kind get a watch each. Any more share a cluster-wide watch.
const maxScopedWatches = 3

// scope is what a watch covers: a namespace, one cluster-scoped object by name, or, if empty, the whole cluster.
type scope struct {
	namespace, name string
	// keepAll caches every object in the scope. Otherwise only the objects that we manage, or that Get has asked for, are cached.
	keepAll bool
}

func scopeOf(key object.Key) scope {
	if key.Namespace != "" {
		return scope{namespace: key.Namespace}
	}
	return scope{name: key.Name}
}

// Change is one change to an object. Before is nil for a creation, and After for a deletion.
type Change struct {
	Key           object.Key
	Before, After *unstructured.Unstructured
}

// Sides returns those of Before and After that are not nil.
func (c Change) Sides() []*unstructured.Unstructured {
	return slices.DeleteFunc([]*unstructured.Unstructured{c.Before, c.After}, func(u *unstructured.Unstructured) bool { return u == nil })
}

// watchCache starts watches on demand, picks the watch that serves a read, and reports changes.
type watchCache struct {
	api      *apiClient
	onChange func(Change)
	// newContext returns the context for a new watch. It is a child of the context that was passed to New.
	newContext func() (context.Context, context.CancelFunc)

	mu      sync.Mutex
	watches map[resource]map[scope]*watch
	waiters map[object.Key]chan struct{}
}

func newWatchCache(ctx context.Context, api *apiClient, onChange func(Change)) *watchCache {
	return &watchCache{
		api:        api,
		onChange:   onChange,
		newContext: func() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) },
		watches:    map[resource]map[scope]*watch{},
		waiters:    map[object.Key]chan struct{}{},
	}
}

// watchFor returns the watch for a scope, and starts it if needed. If scoped is true, it never picks the cluster-wide watch.
// A scope with its own watch never switches to the cluster-wide one, which may lag behind and return older objects.
func (c *watchCache) watchFor(r resource, s scope, scoped bool) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[r] == nil {
		c.watches[r] = map[scope]*watch{}
	}
	watches := c.watches[r]
	at := s
	if watches[s] == nil && !scoped && !s.keepAll && usesClusterWideWatch(r, watches) {
		at = scope{}
	}
	w := watches[at]
	if w == nil {
		ctx, cancel := c.newContext()
		w = newWatch(c, r, at, cancel)
		watches[at] = w
		go w.run(ctx)
	}
	w.serves[s] = true
	return w
}

// usesClusterWideWatch reports whether the cluster-wide watch should serve a new scope.
func usesClusterWideWatch(r resource, watches map[scope]*watch) bool {
	if wide := watches[scope{}]; wide != nil {
		return !wide.denied()
	}
	// CRDs are always watched by name: they are large, and a cluster may have thousands.
	return len(watches) >= maxScopedWatches && r.kind != "CustomResourceDefinition"
}

// syncedWatch waits for the first list of a scope's watch. It falls back to a scoped watch if RBAC forbids the cluster-wide one.
func (c *watchCache) syncedWatch(ctx context.Context, r resource, s scope) (*watch, error) {
	w := c.watchFor(r, s, false)
	err := w.await(ctx)
	if w.denied() && w.scope != s {
		w = c.watchFor(r, s, true)
		err = w.await(ctx)
	}
	return w, err
}

// list returns the cached objects of a kind in a namespace scope.
func (c *watchCache) list(ctx context.Context, gvk schema.GroupVersionKind, s scope, wanted func(stateKind string) bool) ([]*unstructured.Unstructured, error) {
	w, err := c.watchOf(ctx, gvk, s)
	if err != nil {
		return nil, err
	}
	return w.all(s.namespace, wanted), nil
}

// watchOf returns the synced watch of a kind in a scope.
func (c *watchCache) watchOf(ctx context.Context, gvk schema.GroupVersionKind, s scope) (*watch, error) {
	r, err := c.api.discovery.find(ctx, gvk)
	if err != nil {
		return nil, err
	}
	w, err := c.syncedWatch(ctx, r, s)
	return w, readError(err)
}

// existingWatch returns the watch that covers an object, or nil.
func (c *watchCache) existingWatch(r resource, key object.Key) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.watches[r][scopeOf(key)], c.watches[r][scope{}])
}

// observe caches an object that a write or a direct read returned, so that the next read sees it.
func (c *watchCache) observe(r resource, u *unstructured.Unstructured) {
	if w := c.existingWatch(r, object.KeyOf(u)); w != nil {
		w.observe(u)
	}
}

func (c *watchCache) wake(key object.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiter := c.waiters[key]; waiter != nil {
		close(waiter)
		delete(c.waiters, key)
	}
}

func (c *watchCache) notify(change Change) {
	c.wake(change.Key)
	c.onChange(change)
}

// hasFailedWatch reports whether any watch is failing. It ignores two harmless failures: RBAC forbids
// the cluster-wide watch (narrower watches replace it), or the kind is no longer served (it has no objects).
func (c *watchCache) hasFailedWatch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, watches := range c.watches {
		for s, w := range watches {
			if err := w.failure(); err != nil && !apierrors.IsNotFound(err) && (s != scope{} || !apierrors.IsForbidden(err)) {
				return true
			}
		}
	}
	return false
}

func (c *watchCache) nextChange(ctx context.Context, key object.Key) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters[key] == nil {
		c.waiters[key] = make(chan struct{})
		// Remove the waiter when ctx ends. Otherwise it would leak if the object never changes again, as after a deletion.
		context.AfterFunc(ctx, func() { c.wake(key) })
	}
	return c.waiters[key]
}

func (c *watchCache) count() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, watches := range c.watches {
		n += len(watches)
	}
	return n
}

// errStopped makes a reader that still holds a stopped watch fall back to the API server.
var errStopped = errors.New("its watch has stopped")

// Use names something that must stay watched: a kind in one namespace, or one cluster-scoped object.
// A Use with neither a namespace nor a name stands for the CRD of the kind.
type Use object.Key

// UseOf returns what must be watched to see an object change.
func UseOf(key object.Key) Use {
	if key.Namespace != "" {
		key.Name = ""
	}
	return Use(key)
}

// DefinitionOf returns what must be watched to see the CRD of an object's kind change.
func DefinitionOf(key object.Key) Use {
	return Use{Cluster: key.Cluster, Group: key.Group, Kind: key.Kind}
}

// Trim stops the watches for which used returns false. A watch that was read since the last Trim is kept until the next,
// because used may not know about that reader yet. Trim reports whether it kept any watch for that reason.
func (c *Cluster) Trim(used func(Use) bool) (spared bool) {
	return c.cache.trim(func(key object.Key) bool {
		if used(Use(key)) {
			return true
		}
		definition, described := c.crds.described.Load(key.Name)
		return key.IsCRD() && described && used(definition.(Use))
	})
}

func (c *watchCache) trim(inUse func(object.Key) bool) (spared bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, watches := range c.watches {
		for _, w := range watches {
			for s, read := range w.serves {
				w.serves[s] = false
				switch {
				case inUse(w.keyOf(objectName{s.namespace, s.name})):
				case read:
					spared = true
				default:
					delete(w.serves, s)
				}
			}
			if len(w.serves) == 0 {
				c.stop(w)
			}
		}
	}
	return spared
}

// stop ends a watch, so that the next read starts a new one. The caller must hold c.mu.
func (c *watchCache) stop(w *watch) {
	if c.watches[w.resource][w.scope] != w {
		return
	}
	delete(c.watches[w.resource], w.scope)
	if len(c.watches[w.resource]) == 0 {
		delete(c.watches, w.resource)
	}
	w.stopped.Store(true)
	w.cancel()
}

// retire stops the watch of a resource that is no longer served. The objects may still exist
// in another API version, so retire reports them as changed, to make listeners read them again.
func (c *watchCache) retire(w *watch) {
	c.mu.Lock()
	c.stop(w)
	c.mu.Unlock()
	for _, change := range w.resyncChanges() {
		c.notify(change)
	}
}
