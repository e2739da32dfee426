package kube

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Cursor remembers which objects of a kind in a namespace its owner has been told of. Its zero value has been told of none.
// Only one goroutine may use it at a time.
type Cursor struct {
	watch *watch
	// changed holds the names that have changed since the last call. The watch's mutex guards it.
	changed map[string]bool
}

// follower is a watch's end of a Cursor.
type follower struct {
	namespace string
	changed   map[string]bool
}

// ListChanged returns the names of the cached objects that were written or deleted since the last call with the same cursor.
// If restarted is true, the names are those of all cached objects, and any other object is gone.
func (rd *reader) ListChanged(ctx context.Context, gvk schema.GroupVersionKind, namespace string, cursor *Cursor) (names []string, restarted bool, _ error) {
	w, err := rd.cache.watchOf(ctx, gvk, scope{namespace: namespace})
	if err != nil {
		return nil, false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if cursor.watch == w {
		names = slices.Collect(maps.Keys(cursor.changed))
		clear(cursor.changed)
		return names, false, nil
	}
	cursor.watch, cursor.changed = w, map[string]bool{}
	w.followers = append(w.followers, follower{namespace, cursor.changed})
	for n := range w.objects {
		if n.namespace == namespace {
			names = append(names, n.name)
		}
	}
	return names, true, nil
}
