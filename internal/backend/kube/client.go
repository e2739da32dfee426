package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/target"
)

const requestTimeout = time.Minute

// apiClient sends requests to one API server. It limits their concurrency, and caches no objects.
type apiClient struct {
	config    *rest.Config
	scheme    *runtime.Scheme // the built-in kinds
	typed     kubernetes.Interface
	metadata  metadata.Interface
	dynamic   memo.Map[string, dynamic.Interface] // by impersonated user
	discovery *discovery
	slots     chan struct{}
	requests  atomic.Int64
}

func newAPIClient(config *rest.Config, scheme *runtime.Scheme, concurrency int) (c *apiClient, err error) {
	c = &apiClient{config: config, scheme: scheme, slots: make(chan struct{}, concurrency)}
	c.discovery = &discovery{get: c.getPath}
	config.QPS = -1 // no rate limit: c.slots already limits the load
	config.UserAgent, config.WarningHandler = target.Manager, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gatedTransport{next, &c.requests} })
	if c.typed, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	c.metadata, err = metadata.NewForConfig(config)
	return c, err
}

// call waits until the concurrency limit allows another request, and then runs the request with requestTimeout.
func call[T any](ctx context.Context, c *apiClient, request func(context.Context) (T, error)) (T, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(ctx)
}

// callResource is call with a dynamic client for one resource. It impersonates user, unless user is empty.
func callResource[T any](
	ctx context.Context, c *apiClient, r resource, namespace, user string, do func(context.Context, dynamic.ResourceInterface) (T, error),
) (none T, _ error) {
	client, err := c.dynamic.Try(user, func() (dynamic.Interface, error) {
		config := rest.CopyConfig(c.config)
		if user != "" {
			config.Impersonate = rest.ImpersonationConfig{UserName: user}
		}
		return dynamic.NewForConfig(config)
	})
	if err != nil {
		return none, err
	}
	return call(ctx, c, func(ctx context.Context) (T, error) {
		return do(ctx, client.Resource(r.GroupVersionResource).Namespace(namespace))
	})
}

// send makes a write or dry-run request to the resource that serves u.
func (c *apiClient) send(ctx context.Context, u *unstructured.Unstructured, user string, do request) (*unstructured.Unstructured, error) {
	r, err := c.discovery.find(ctx, u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return callResource(ctx, c, r, u.GetNamespace(), user, do)
}

func (c *apiClient) list(ctx context.Context, r resource, namespace string, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return callResource(ctx, c, r, namespace, "", func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return client.List(ctx, options)
	})
}

func (c *apiClient) listMetadata(ctx context.Context, gvr schema.GroupVersionResource, namespace string) (*metav1.PartialObjectMetadataList, error) {
	return call(ctx, c, func(ctx context.Context) (*metav1.PartialObjectMetadataList, error) {
		return c.metadata.Resource(gvr).Namespace(namespace).List(ctx, metav1.ListOptions{})
	})
}

// getPath GETs a URL path, and decodes the response. On a 404, it decodes nothing and returns nil.
func (c *apiClient) getPath(ctx context.Context, path string, into runtime.Object) error {
	_, err := call(ctx, c, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.typed.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Into(into)
	})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

type gateKey struct{}

func withGate(ctx context.Context, gate target.Gate) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

// gatedTransport counts requests, and rejects a write if the target.Gate in its context returns an error.
type gatedTransport struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if gate, _ := request.Context().Value(gateKey{}).(target.Gate); gate != nil && request.Method != http.MethodGet {
		if err := gate(); err != nil {
			return nil, err
		}
	}
	t.count.Add(1)
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t gatedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
