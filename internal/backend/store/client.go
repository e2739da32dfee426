package store

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	core "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Cluster is what the store needs of the management cluster. *kube.Cluster implements it.
type Cluster interface {
	Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	Fetch(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	ListState(ctx context.Context, gvk schema.GroupVersionKind, namespace, stateKind string) ([]*unstructured.Unstructured, error)
	ListChanged(ctx context.Context, gvk schema.GroupVersionKind, namespace string, cursor *kube.Cursor) (names []string, restarted bool, err error)
	ListCached(ctx context.Context, gvk schema.GroupVersionKind, namespace string) ([]*unstructured.Unstructured, error)
	Changed(ctx context.Context, key object.Key) <-chan struct{}
	Save(ctx context.Context, u *unstructured.Unstructured) error
	Remove(ctx context.Context, u *unstructured.Unstructured) error
	Client() kubernetes.Interface
}

// client reads and writes objects in the state namespace, which it creates on the first write.
type client struct {
	cluster   Cluster
	namespace string
}

func (c client) ref(kind, name string) object.Ref {
	return object.Ref{Key: object.Key{Kind: kind, Namespace: c.namespace, Name: name}, Version: "v1"}
}

func (c client) configMapRef(a address) object.Ref { return c.ref("ConfigMap", a.name()) }

// secrets returns a client for the state namespace's Secrets that bypasses the watch cache.
func (c client) secrets() core.SecretInterface {
	return c.cluster.Client().CoreV1().Secrets(c.namespace)
}

// get reads from the watch cache, and returns nil if the object does not exist.
func (c client) get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	u, err := c.cluster.Get(ctx, ref)
	return u, c.wrap("read", err)
}

// list returns the cached objects of kind ("ConfigMap" or "Secret") whose kindLabel is stateKind, such as "application".
func (c client) list(ctx context.Context, kind, stateKind string) ([]*unstructured.Unstructured, error) {
	all, err := c.cluster.ListState(ctx, corev1.SchemeGroupVersion.WithKind(kind), c.namespace, stateKind)
	return all, c.wrap("read", err)
}

func (c client) save(ctx context.Context, u *unstructured.Unstructured) error {
	return c.wrap("write", c.withNamespace(ctx, func() error { return c.cluster.Save(ctx, u) }))
}

func (c client) saveSecret(ctx context.Context, secret *corev1.Secret) error {
	secret.APIVersion, secret.Kind, secret.Namespace = "v1", "Secret", c.namespace
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(secret) // a Secret always converts
	return c.save(ctx, &unstructured.Unstructured{Object: content})
}

// createSecret creates a Secret without adding it to the watch cache. Use it for Secrets that are read through secrets().
func (c client) createSecret(ctx context.Context, secret *corev1.Secret) error {
	return c.withNamespace(ctx, func() error {
		_, err := c.secrets().Create(ctx, secret, metav1.CreateOptions{})
		return err
	})
}

// remove deletes an object if it exists.
func (c client) remove(ctx context.Context, ref object.Ref) error {
	u, err := c.cluster.Get(ctx, ref)
	if u != nil {
		err = c.cluster.Remove(ctx, u)
	}
	return c.wrap("write", err)
}

// withNamespace runs write. If the state namespace is missing, it creates the namespace and runs write again.
func (c client) withNamespace(ctx context.Context, write func() error) error {
	// Updating an object that was just deleted also fails with NotFound. The namespace may exist, so leave that to the caller as a conflict.
	if err := write(); !isMissing(err) || errors.Is(err, target.ErrChanged) {
		return err
	}
	if err := c.cluster.Save(ctx, object.NamespaceRef(c.namespace).Stub()); err != nil && !errors.Is(err, target.ErrChanged) {
		return err
	}
	return write()
}

func isMissing(err error) bool { return errors.Is(err, target.ErrMissing) || apierrors.IsNotFound(err) }

func (c client) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the state in namespace %s: %w", verb, c.namespace, err)
}
