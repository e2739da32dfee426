package kube

import (
	"hash/maphash"
	"maps"
	"unique"
	"weak"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// cacheEntry is a cached object. Most are kept as JSON, which takes an eighth
// of the memory of maps and gives the garbage collector nothing to scan.
type cacheEntry struct {
	version string
	// unverified marks an entry that a relist has not confirmed yet. Even a lower resource version
	// may replace such an entry, because versions go backwards when etcd is restored from a backup.
	unverified bool
	// stateKind is the object's state.Label, so that a list can pass over records without decoding them.
	stateKind unique.Handle[string]
	// Either decoded or encoded is set. recent points to the last decoding of encoded, which is reused until it is garbage-collected.
	decoded *unstructured.Unstructured
	encoded []byte
	recent  weak.Pointer[unstructured.Unstructured]
}

func newCacheEntry(u *unstructured.Unstructured, keepDecoded bool) *cacheEntry {
	e := &cacheEntry{version: u.GetResourceVersion(), stateKind: unique.Make(object.Label(u, state.Label))}
	if keepDecoded && e.stateKind.Value() != state.RecordKind {
		e.decoded = u
		return e
	}
	e.encoded, _ = json.Marshal(u.Object) // the object was decoded from JSON
	e.recent = weak.Make(u)
	return e
}

// load returns the object, or nil for a nil entry. The caller must hold the watch's lock.
func (e *cacheEntry) load() *unstructured.Unstructured {
	if e == nil {
		return nil
	} else if e.decoded != nil {
		return e.decoded
	}
	u := e.recent.Value()
	if u == nil {
		u = &unstructured.Unstructured{}
		_ = json.Unmarshal(e.encoded, &u.Object) // newCacheEntry wrote valid JSON
		e.recent = weak.Make(u)
	}
	return u
}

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
		w.put(n, nil, version)
	}
}

// isOlder reports whether resource version a is older than b. It is false if they cannot be compared, as in some aggregated APIs.
func isOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// put records an object's state, unless a later version is cached. A nil u records a deletion.
func (w *watch) put(n objectName, u *unstructured.Unstructured, version string) {
	w.mu.Lock()
	change, changed := w.putLocked(n, u, version)
	w.mu.Unlock()
	if changed {
		w.cache.notify(change)
	}
}

func (w *watch) putLocked(n objectName, u *unstructured.Unstructured, version string) (Change, bool) {
	before, hash := w.objects[n], w.hash(n)
	if before != nil && ((isOlder(version, before.version) && !before.unverified) || (u != nil && version == before.version)) {
		before.unverified = false
		return Change{}, false
	}
	delete(w.untracked, hash)
	switch {
	case u == nil:
		delete(w.objects, n)
	case w.scope.keepAll || w.requested.Has(hash) || before != nil || object.Annotation(u, object.RootAnnotation) != "":
		// Keep an application's objects as JSON. There are many, and they are read only when they change in the cluster or in Git.
		w.objects[n] = newCacheEntry(u, w.scope.keepAll || object.Annotation(u, object.TrackingAnnotation) == "")
	default:
		w.untracked.Insert(hash)
		u = nil
	}
	if before == nil && u == nil {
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
		change, changed = w.putLocked(nameOf(u), u, u.GetResourceVersion())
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
