package kube

import (
	"hash/maphash"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconciler/reconciler/internal/model/object"
)

type objectName struct{ namespace, name string }

func nameOf(u *unstructured.Unstructured) objectName {
	return objectName{u.GetNamespace(), u.GetName()}
}

// nameSet holds 64-bit hashes of object names, to save memory. The chance of a collision is negligible.
type nameSet = sets.Set[uint64]

func (w *watch) hash(n objectName) uint64 { return maphash.Comparable(w.seed, n) }

func (w *watch) markUnverified() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.objects {
		e.unverified = true
	}
}

func (w *watch) finishList(present nameSet, version string) {
	w.mu.Lock()
	w.version = version
	maps.DeleteFunc(w.untracked, func(hash uint64, _ sets.Empty) bool { return !present.Has(hash) })
	var gone []objectName
	for n := range w.objects {
		if !present.Has(w.hash(n)) {
			gone = append(gone, n)
		}
	}
	w.mu.Unlock()
	for _, n := range gone {
		w.put(n, nil, version, nil)
	}
}

// isOlder reports whether resource version a is older than b. It is false if they cannot be compared, as in some aggregated APIs.
func isOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// put records an object's state, unless a later version is cached. A nil u records a deletion. text is u as JSON, or nil.
func (w *watch) put(n objectName, u *unstructured.Unstructured, version string, text []byte) {
	w.mu.Lock()
	change, changed := w.putLocked(n, u, version, text)
	w.mu.Unlock()
	if changed {
		w.cache.notify(change)
	}
}

// admit reports whether a version of an existing object must be cached. If not, it records all that there is to know about it.
// The caller must hold the lock.
func (w *watch) admit(n objectName, version string, isManaged bool) bool {
	before := w.objects[n]
	if before == nil {
		wanted := isManaged || w.scope.keepAll || w.requested.Has(w.hash(n))
		if !wanted {
			w.untracked.Insert(w.hash(n))
		}
		return wanted
	}
	known := version == before.version || before.isLaterThan(version)
	before.unverified = before.unverified && !known
	return !known
}

func (e *cacheEntry) isLaterThan(version string) bool {
	return isOlder(version, e.version) && !e.unverified
}

func (w *watch) putLocked(n objectName, u *unstructured.Unstructured, version string, text []byte) (Change, bool) {
	before := w.objects[n]
	switch {
	case u == nil && before == nil:
		delete(w.untracked, w.hash(n))
		return Change{}, false
	case u == nil && !before.isLaterThan(version):
		delete(w.objects, n)
	case u != nil && w.admit(n, version, object.Annotation(u, object.RootAnnotation) != ""):
		delete(w.untracked, w.hash(n))
		w.objects[n] = w.newCacheEntry(u, text)
	default:
		return Change{}, false
	}
	for _, f := range w.followers {
		if f.namespace == n.namespace {
			f.changed[n.name] = true
		}
	}
	return Change{Key: w.keyOf(n), Before: before.load(), After: u}, true
}

func (w *watch) keyOf(n objectName) object.Key {
	return object.Key{Group: w.resource.Group, Kind: w.resource.kind, Namespace: n.namespace, Name: n.name}
}

// observe caches an object that a write or a direct read returned. It skips an object that the watch does not know and whose
// resourceVersion is older than the watch's, because that object may have been deleted since.
func (w *watch) observe(u *unstructured.Unstructured) {
	w.mu.Lock()
	var change Change
	changed := w.objects[nameOf(u)] != nil || w.untracked.Has(w.hash(nameOf(u)))
	if changed || !isOlder(u.GetResourceVersion(), w.version) {
		change, changed = w.putLocked(nameOf(u), u, u.GetResourceVersion(), nil)
	}
	w.mu.Unlock()
	if changed {
		w.cache.notify(change)
	}
}

// get returns a cached object, or nil. known is false if the object exists but is not cached, so the caller must fetch it.
func (w *watch) get(key object.Key) (live *unstructured.Unstructured, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := objectName{key.Namespace, key.Name}
	w.requested.Insert(w.hash(n))
	return w.objects[n].load(), !w.untracked.Has(w.hash(n))
}

// all returns the objects in a namespace for whose state.Label wanted is true.
func (w *watch) all(namespace string, wanted func(stateKind string) bool) (all []*unstructured.Unstructured) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n, e := range w.objects {
		if n.namespace == namespace && wanted(e.stateKind.Value()) {
			all = append(all, e.load())
		}
	}
	return all
}

// resyncChanges returns a Change with equal Before and After for each cached object, like an informer's resync.
func (w *watch) resyncChanges() (changes []Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n, e := range w.objects {
		u := e.load()
		changes = append(changes, Change{Key: w.keyOf(n), Before: u, After: u})
	}
	return changes
}
