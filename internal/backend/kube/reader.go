package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// reader reads objects from the watch cache, and from the API server when the cache does not have them.
type reader struct {
	api           *apiClient
	cache         *watchCache
	uncachedReads atomic.Int64 // how many more reads may skip starting a watch
}

// Get returns a live object, or nil if it does not exist. The caller must not modify the result.
func (rd *reader) Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	return rd.get(ctx, ref, true)
}

func (rd *reader) get(ctx context.Context, ref object.Ref, mayRetry bool) (*unstructured.Unstructured, error) {
	r, err := rd.api.discovery.findAny(ctx, ref.GroupVersionKind())
	if err != nil || r.namespaced != (ref.Namespace != "") {
		return nil, ignoreUnknownKind(err)
	}
	if rd.cache.existingWatch(r, ref.Key) == nil && rd.uncachedReads.Add(-1) >= 0 {
		return rd.fetch(ctx, r, ref.Key)
	}
	w, err := rd.cache.syncedWatch(ctx, r, scopeOf(ref.Key))
	if apierrors.IsNotFound(err) && mayRetry { // the watch's API version is no longer served, so look the kind up again
		return rd.get(ctx, ref, false)
	}
	if err == nil {
		if live, known := w.get(ref.Key); known {
			return live, nil
		}
	} else if ctx.Err() != nil {
		return nil, err
	}
	return rd.fetch(ctx, r, ref.Key)
}

// Fetch reads an object from the API server, bypassing the cache.
func (rd *reader) Fetch(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	r, err := rd.api.discovery.find(ctx, ref.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return rd.fetch(ctx, r, ref.Key)
}

func (rd *reader) fetch(ctx context.Context, r resource, key object.Key) (*unstructured.Unstructured, error) {
	live, err := callResource(ctx, rd.api, r, key.Namespace, "", func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Get(ctx, key.Name, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err): // the API version is gone, not the object
		return rd.fetchOtherVersion(ctx, r, key)
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, readError(err)
	}
	rd.cache.observe(r, live)
	return live, nil
}

// fetchOtherVersion finds an object whose API version is no longer served.
// Reporting the object as absent would drop it from the inventory.
func (rd *reader) fetchOtherVersion(ctx context.Context, stale resource, key object.Key) (*unstructured.Unstructured, error) {
	rd.api.discovery.forget(stale.gvk())
	r, err := rd.api.discovery.findAny(ctx, stale.gvk())
	if err != nil || r == stale {
		return nil, ignoreUnknownKind(err)
	}
	return rd.fetch(ctx, r, key)
}

// ListState returns the cached objects in a namespace that we wrote, and whose state.Label is stateKind.
func (rd *reader) ListState(ctx context.Context, gvk schema.GroupVersionKind, namespace, stateKind string) ([]*unstructured.Unstructured, error) {
	all, err := rd.cache.list(ctx, gvk, scope{namespace: namespace}, func(kind string) bool { return kind == stateKind })
	return slices.DeleteFunc(all, func(u *unstructured.Unstructured) bool { return object.Annotation(u, object.RootAnnotation) == "" }), err
}

// ListCached returns all objects of a kind in a namespace, sorted by name, and keeps them all cached. It leaves out applications' records.
func (rd *reader) ListCached(ctx context.Context, gvk schema.GroupVersionKind, namespace string) ([]*unstructured.Unstructured, error) {
	all, err := rd.cache.list(ctx, gvk, scope{namespace: namespace, keepAll: true}, func(kind string) bool { return kind != state.RecordKind })
	slices.SortFunc(all, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return all, err
}

// List returns the objects of a kind in a namespace, or in all namespaces. It bypasses the cache.
func (rd *reader) List(ctx context.Context, gvk schema.GroupVersionKind, namespace string) ([]*unstructured.Unstructured, error) {
	r, err := rd.api.discovery.find(ctx, gvk)
	if err != nil {
		return nil, ignoreUnknownKind(err)
	}
	list, err := rd.api.list(ctx, r, namespace, metav1.ListOptions{})
	if err != nil {
		return nil, readError(err)
	}
	all := make([]*unstructured.Unstructured, len(list.Items))
	for i := range all {
		all[i] = &list.Items[i]
	}
	return all, nil
}

func readError(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", target.ErrDenied, err)
	}
	return err
}

// ListMetadata lists the metadata of all objects in a namespace, or in the cluster if namespace is empty.
// It skips Events, Leases, Endpoints and kinds that RBAC forbids, and costs one request per kind.
func (rd *reader) ListMetadata(ctx context.Context, namespace string) ([]*unstructured.Unstructured, error) {
	groups, err := rd.api.typed.Discovery().ServerPreferredResources()
	if err != nil && !clientdiscovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, group := range clientdiscovery.FilteredBy(clientdiscovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		gv, _ := schema.ParseGroupVersion(group.GroupVersion) // the API server sends valid group versions
		for _, r := range group.APIResources {
			if slices.Contains([]string{"Event", "Lease", "Endpoints"}, r.Kind) || (namespace != "" && !r.Namespaced) {
				continue
			}
			list, err := rd.api.listMetadata(ctx, gv.WithResource(r.Name), namespace)
			if apierrors.IsForbidden(err) {
				continue
			}
			if err != nil {
				return nil, err
			}
			for _, item := range list.Items {
				u := object.Ref{Key: object.Key{Group: gv.Group, Kind: r.Kind, Namespace: item.Namespace, Name: item.Name}, Version: gv.Version}.Stub()
				u.SetUID(item.UID)
				u.SetLabels(item.Labels)
				u.SetManagedFields(item.ManagedFields)
				u.SetAnnotations(item.Annotations)
				u.SetOwnerReferences(item.OwnerReferences)
				all = append(all, u)
			}
		}
	}
	return all, nil
}
