package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

const testNamespace = "state"

// memoryCluster implements Cluster over a map. It enforces the API server's rules that the store relies on:
// resource versions, UIDs, namespaces and the size limit. Client returns a real clientset whose transport
// serves the same map, so no socket is opened and tests can run in virtual time.
type memoryCluster struct {
	client kubernetes.Interface

	mu      sync.Mutex
	objects map[object.Key]*unstructured.Unstructured
	version int
	writes  int
	// reject, if set, can fail a request before it takes effect.
	reject func(method string, key object.Key) error
}

// withCluster runs a test in virtual time, on a cluster without the state namespace.
func withCluster(t *testing.T, test func(*testing.T, *memoryCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &memoryCluster{objects: map[object.Key]*unstructured.Unstructured{}}
		config := &rest.Config{QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
		c.client = must(kubernetes.NewForConfigAndClient(config, &http.Client{Transport: c}))(t)
		test(t, c)
		time.Sleep(time.Second) // lets the packer's goroutine finish
	})
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var errOutage = errors.New("the API server is down")

// fail makes requests for a kind fail with errOutage until the returned function is called. An empty method means all methods.
func (c *memoryCluster) fail(method, kind string) (restore func()) {
	set := func(reject func(string, object.Key) error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reject = reject
	}
	set(func(m string, key object.Key) error {
		if key.Kind == kind && (method == "" || method == m) {
			return errOutage
		}
		return nil
	})
	return func() { set(nil) }
}

func (c *memoryCluster) writeCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes
}

// stored returns the objects of a kind in the state namespace.
func (c *memoryCluster) stored(kind string) []*unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list(object.Key{Kind: kind, Namespace: testNamespace}, labels.Everything())
}

// do runs one request under the lock.
func (c *memoryCluster) do(method string, key object.Key, request func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reject != nil {
		if err := c.reject(method, key); err != nil {
			return err
		}
	}
	if method != http.MethodGet {
		c.writes++
	}
	return request()
}

func (c *memoryCluster) list(in object.Key, selector labels.Selector) (items []*unstructured.Unstructured) {
	for key, u := range c.objects {
		if key.Kind == in.Kind && key.Namespace == in.Namespace && selector.Matches(labels.Set(u.GetLabels())) {
			items = append(items, u.DeepCopy())
		}
	}
	slices.SortFunc(items, func(a, b *unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return items
}

func (c *memoryCluster) put(u *unstructured.Unstructured) error {
	key := object.KeyOf(u)
	if key.Namespace == testNamespace && c.objects[key.NamespaceKey()] == nil {
		return notFound(key.NamespaceKey())
	}
	const maxEncodedSize = (1 << 20) * 4 / 3 // 1 MiB of data in base64
	if encoded, _ := u.MarshalJSON(); len(encoded) > maxEncodedSize {
		return apierrors.NewRequestEntityTooLargeError(key.Name)
	}
	c.version++
	u.SetResourceVersion(strconv.Itoa(c.version))
	u.SetUID(types.UID(strconv.Itoa(c.version)))
	if old := c.objects[key]; old != nil {
		u.SetUID(old.GetUID())
	}
	c.objects[key] = u
	return nil
}

func notFound(key object.Key) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: key.Kind}, key.Name)
}

func conflict(key object.Key) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: key.Kind}, key.Name, errors.New("precondition failed"))
}

func (c *memoryCluster) Get(_ context.Context, ref object.Ref) (u *unstructured.Unstructured, _ error) {
	err := c.do(http.MethodGet, ref.Key, func() error {
		u = c.objects[ref.Key].DeepCopy()
		return nil
	})
	return u, err
}

func (c *memoryCluster) Fetch(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	return c.Get(ctx, ref)
}

func (c *memoryCluster) ListCached(_ context.Context, gvk schema.GroupVersionKind, namespace string) (items []*unstructured.Unstructured, _ error) {
	key := object.Key{Kind: gvk.Kind, Namespace: namespace}
	err := c.do(http.MethodGet, key, func() error {
		items = c.list(key, labels.Everything())
		return nil
	})
	return items, err
}

func (c *memoryCluster) ListState(ctx context.Context, gvk schema.GroupVersionKind, namespace, stateKind string) ([]*unstructured.Unstructured, error) {
	items, err := c.ListCached(ctx, gvk, namespace)
	return slices.DeleteFunc(items, func(u *unstructured.Unstructured) bool {
		return object.Annotation(u, object.RootAnnotation) == "" || object.Label(u, kindLabel) != stateKind
	}), err
}

func (c *memoryCluster) ListChanged(ctx context.Context, gvk schema.GroupVersionKind, namespace string, _ *kube.Cursor) (names []string, _ bool, _ error) {
	items, err := c.ListCached(ctx, gvk, namespace)
	for _, u := range items {
		names = append(names, u.GetName())
	}
	return names, true, err
}

func (c *memoryCluster) Changed(ctx context.Context, _ object.Key) <-chan struct{} { return ctx.Done() }

func (c *memoryCluster) Save(_ context.Context, u *unstructured.Unstructured) error {
	key := object.KeyOf(u)
	return c.do(http.MethodPut, key, func() error {
		current := ""
		if old := c.objects[key]; old != nil {
			current = old.GetResourceVersion()
		}
		switch current {
		case u.GetResourceVersion():
			return c.put(u.DeepCopy())
		case "":
			return fmt.Errorf("%w: %w", target.ErrChanged, notFound(key))
		}
		return target.ErrChanged
	})
}

func (c *memoryCluster) Remove(_ context.Context, u *unstructured.Unstructured) error {
	return c.do(http.MethodDelete, object.KeyOf(u), func() error {
		delete(c.objects, object.KeyOf(u))
		return nil
	})
}

func (c *memoryCluster) Client() kubernetes.Interface { return c.client }

// RoundTrip serves the REST calls that the store makes through Client.
func (c *memoryCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	_, path, _ := strings.Cut(r.URL.Path, "/namespaces/")
	namespace, path, _ := strings.Cut(path, "/")
	resource, name, _ := strings.Cut(path, "/")
	key := map[string]object.Key{
		"secrets": {Kind: "Secret"}, "configmaps": {Kind: "ConfigMap"}, "leases": {Group: "coordination.k8s.io", Kind: "Lease"},
	}[resource]
	key.Namespace, key.Name = namespace, name

	var result any
	err := c.do(r.Method, key, func() (err error) {
		result, err = c.serve(r, key)
		return err
	})
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		failure.ErrStatus.APIVersion, failure.ErrStatus.Kind = "v1", "Status"
		response.WriteHeader(int(failure.ErrStatus.Code))
		result = failure.ErrStatus
	} else if err != nil {
		return nil, err
	}
	err = json.NewEncoder(response).Encode(result)
	return response.Result(), err
}

func (c *memoryCluster) serve(r *http.Request, key object.Key) (any, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // the body is in memory
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	old := c.objects[key]
	switch {
	case r.Method == http.MethodPost, r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		return c.write(r.Method, key.Namespace, body)
	case key.Name == "" && r.Method == http.MethodGet:
		return map[string]any{"items": c.list(key, selector)}, nil
	case key.Name == "" && r.Method == http.MethodDelete:
		for _, u := range c.list(key, selector) {
			delete(c.objects, object.KeyOf(u))
		}
		return struct{}{}, nil
	case old == nil:
		return nil, notFound(key)
	case r.Method == http.MethodGet:
		return old, nil
	case r.Method == http.MethodPatch:
		encoded, _ := old.MarshalJSON() // it was decoded from JSON
		if body, err = jsonpatch.MergePatch(encoded, body); err != nil {
			return nil, err
		}
		return c.write(r.Method, key.Namespace, body)
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		if err := json.Unmarshal(body, &options); err != nil {
			return nil, err
		}
		if p := options.Preconditions; p != nil && *p.ResourceVersion != old.GetResourceVersion() {
			return nil, conflict(key)
		}
		delete(c.objects, key)
		return old, nil
	}
	return nil, fmt.Errorf("memoryCluster does not serve %s %s", r.Method, r.URL)
}

func (c *memoryCluster) write(method, namespace string, body []byte) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	u.SetNamespace(namespace)
	key := object.KeyOf(u)
	old := c.objects[key]
	switch {
	case method == http.MethodPost && old != nil:
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: key.Kind}, key.Name)
	case u.GetUID() != "" && (old == nil || old.GetUID() != u.GetUID()):
		return nil, conflict(key)
	}
	return u, c.put(u)
}
