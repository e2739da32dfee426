package kube

import (
	"bytes"
	"unique"
	"weak"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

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
	// dictionary is what encoded was compressed against, or nil if it is plain JSON.
	dictionary *s2.Dict
}

// minCompressed is the number of cached objects from which a dictionary saves more memory than it takes.
const minCompressed = 128

// compressor uses the JSON of one cached object as the dictionary for the others of its watch.
// That works well because objects of one kind share most of their text, such as managedFields.
type compressor struct{ dictionary *s2.Dict }

// newCacheEntry caches an object. text is its JSON, or nil if the caller has none. The caller must hold the watch's lock.
func (w *watch) newCacheEntry(u *unstructured.Unstructured, text []byte) *cacheEntry {
	e := &cacheEntry{version: u.GetResourceVersion(), stateKind: unique.Make(object.Label(u, state.Label))}
	// An application's objects and records are many, and are read only when they change in the cluster or in Git.
	isRecord, isTracked := e.stateKind.Value() == state.RecordKind, object.Annotation(u, object.TrackingAnnotation) != ""
	if !isRecord && (w.scope.keepAll || !isTracked) {
		e.decoded = u
		return e
	}
	if text == nil {
		text, _ = json.Marshal(u.Object) // the object was decoded from JSON
	}
	e.encoded, e.recent = text, weak.Make(u)
	if len(w.objects) >= minCompressed {
		w.compressor.compress(e)
	}
	return e
}

func (c *compressor) compress(e *cacheEntry) {
	if c.dictionary == nil {
		c.dictionary = s2.MakeDict(e.encoded, nil)
	}
	if c.dictionary == nil { // the text was too short
		return
	}
	e.encoded, e.dictionary = bytes.Clone(c.dictionary.Encode(nil, e.encoded)), c.dictionary // the clone drops the spare capacity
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
		_ = json.Unmarshal(e.text(), &u.Object) // newCacheEntry wrote valid JSON
		e.recent = weak.Make(u)
	}
	return u
}

func (e *cacheEntry) text() []byte {
	if e.dictionary == nil {
		return e.encoded
	}
	text, err := e.dictionary.Decode(nil, e.encoded)
	if err != nil {
		panic(err) // an empty object in its place would be planned as drift
	}
	return text
}
