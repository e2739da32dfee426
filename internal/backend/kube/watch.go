package kube

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/buger/jsonparser"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kjson "k8s.io/apimachinery/pkg/util/json"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/reconciler/reconciler/internal/base/backoff"
	"github.com/reconciler/reconciler/internal/model/object"
)

const (
	pageSize       = 250
	maxRelistDelay = 30 * time.Second
	stableAfter    = time.Second
)

// watch lists and watches one scope of one kind, like an informer. To save memory, it caches only the objects
// that we manage or that Get has asked for. Of every other object, it keeps just a hash of the name.
type watch struct {
	cache    *watchCache
	resource resource
	scope    scope
	listed   chan struct{}
	cancel   context.CancelFunc
	stopped  atomic.Bool
	// serves has a key for each scope that this watch serves. The value says whether it was read since the last Trim. cache.mu guards it.
	serves map[scope]bool

	mu      sync.Mutex
	err     error // the result of the last list
	version string
	objects map[objectName]*cacheEntry
	// untracked holds the names of objects that exist but are not cached. requested holds the names that Get has asked for.
	untracked, requested nameSet
	seed                 maphash.Seed
	followers            []follower
	compressor           compressor
}

func newWatch(c *watchCache, r resource, s scope, cancel context.CancelFunc) *watch {
	w := &watch{
		cache: c, resource: r, scope: s, listed: make(chan struct{}), cancel: cancel, serves: map[scope]bool{},
		objects: map[objectName]*cacheEntry{}, untracked: nameSet{}, requested: nameSet{}, seed: maphash.MakeSeed(),
	}
	w.requested.Insert(w.hash(objectName{name: s.name}))
	return w
}

func (w *watch) run(ctx context.Context) {
	done := sync.OnceFunc(func() { close(w.listed) })
	initial := backoff.Doubling(time.Second, maxRelistDelay)
	for delay := initial; ; {
		err := w.list(ctx)
		w.mu.Lock()
		w.err = err
		w.mu.Unlock()
		if apierrors.IsNotFound(err) {
			w.cache.api.discovery.forget(w.resource.gvk())
			w.cache.retire(w)
		}
		done()
		if err == nil {
			began := time.Now()
			w.follow(ctx)
			if time.Since(began) > stableAfter { // reset the back-off only if the watch lasted, or a failing one would relist every second
				delay = initial
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay.Step()):
		}
	}
}

func (w *watch) withSelector(options metav1.ListOptions) metav1.ListOptions {
	if w.scope.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", w.scope.name).String()
	}
	return options
}

// list fills the cache from a list request. It handles one page at a time, so that objects which are not cached never pile up in memory.
func (w *watch) list(ctx context.Context) error {
	w.markUnverified()
	present := nameSet{}
	for options := w.withSelector(metav1.ListOptions{Limit: pageSize}); ; {
		page, err := w.cache.api.list(ctx, w.resource, w.scope.namespace, options)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			present.Insert(w.hash(nameOf(&item)))
			w.put(nameOf(&item), &item, item.GetResourceVersion(), nil)
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			w.finishList(present, page.GetResourceVersion())
			return nil
		}
	}
}

// await waits for the first list to finish, and returns the error of the latest list.
func (w *watch) await(ctx context.Context) error {
	select {
	case <-w.listed:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return w.failure()
}

func (w *watch) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && w.stopped.Load() {
		return errStopped
	}
	return w.err
}

func (w *watch) denied() bool { return apierrors.IsForbidden(w.failure()) }

// follow streams events, and returns when the watch cannot resume and must list again.
func (w *watch) follow(ctx context.Context) {
	for {
		began := time.Now()
		if !errors.Is(w.stream(ctx), io.EOF) { // events may have been missed
			return
		}
		time.Sleep(time.Second - time.Since(began))
	}
}

// stream handles the events of one watch request. It returns io.EOF when the server ends the request, which happens periodically.
// It decodes the events itself, because the dynamic client parses each event four times.
func (w *watch) stream(ctx context.Context) error {
	options := w.withSelector(metav1.ListOptions{Watch: true, AllowWatchBookmarks: true, ResourceVersion: w.version})
	body, err := w.cache.api.typed.Discovery().RESTClient().Get().AbsPath(apiPath(w.resource.GroupVersion())).
		NamespaceIfScoped(w.scope.namespace, w.scope.namespace != "").Resource(w.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", "application/json").Timeout(0).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   apiwatch.EventType `json:"type"`
			Object json.RawMessage    `json:"object"`
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		if err := w.handle(event.Type, event.Object); err != nil {
			return err
		}
	}
}

// handle records one event. It decodes no object that is known already, as after our own write, or that will not be cached.
func (w *watch) handle(event apiwatch.EventType, text []byte) error {
	if event == apiwatch.Error {
		return errors.New("the watch has expired")
	}
	metadata, _, _, err := jsonparser.Get(text, "metadata")
	if err != nil {
		return err
	}
	field := func(path ...string) string {
		value, _ := jsonparser.GetString(metadata, path...) // a missing field is empty
		return value
	}
	n, version := objectName{field("namespace"), field("name")}, field("resourceVersion")
	w.mu.Lock()
	w.version = version
	isNews := (event == apiwatch.Added || event == apiwatch.Modified) && w.admit(n, version, field("annotations", object.RootAnnotation) != "")
	w.mu.Unlock()
	if event == apiwatch.Deleted {
		w.put(n, nil, version, nil)
	}
	if !isNews {
		return nil
	}
	u := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(text, &u.Object); err != nil {
		return err
	}
	w.put(n, u, version, text)
	return nil
}
