package object

import (
	"bytes"
	"math"
	"reflect"
	"sync"
	"weak"

	"github.com/fxamacker/cbor/v2"

	"github.com/reconciler/reconciler/internal/base/digest"
)

// CBOR keeps 1 and 1.0 apart, and decodes faster than JSON. The options are constant, and so cannot be refused.
var (
	packer, _   = cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.EncMode()
	unpacker, _ = cbor.DecOptions{
		IntDec: cbor.IntDecConvertSigned, DefaultMapType: reflect.TypeFor[map[string]any](), UTF8: cbor.UTF8DecodeInvalid,
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)

// Packed is an Object as bytes. It takes an eighth of the memory of maps, and gives the garbage collector nothing to scan.
type Packed struct {
	Content []byte
	Origin  Origin
}

// Pack encodes an object. Its Site is left out.
func Pack(o Object) Packed {
	content, err := packer.Marshal(o.Object)
	if err != nil {
		panic(err) // an Object holds only what JSON can
	}
	return Packed{content, o.Origin}
}

// Unpack returns a new copy of the object. The zero Packed gives an empty object.
func (p Packed) Unpack() Object {
	if p.Content == nil {
		return New(map[string]any{}, Position{})
	}
	o := New(nil, p.Origin)
	if err := unpacker.Unmarshal(p.Content, &o.Object); err != nil {
		panic(err) // an object that went missing in silence could be pruned
	}
	return o
}

// SameContent reports whether two objects are equal, wherever they were written.
func (p Packed) SameContent(other Packed) bool { return bytes.Equal(p.Content, other.Content) }

// Digest returns a hash of the object's content.
func (p Packed) Digest() digest.Sum { return digest.Of(p.Content) }

// List is an immutable list of packed objects for one cluster. Its zero value is empty.
type List struct {
	items  []Packed
	site   Site
	recent *recentList
}

// recentList keeps the last decoding of a List until the next garbage collection.
type recentList struct {
	mu      sync.Mutex
	objects weak.Pointer[[]Object]
}

// NewList returns a list of objects that go to a cluster.
func NewList(site Site, items []Packed) List { return List{items, site, &recentList{}} }

// PackAll returns a list of objects that go to a cluster.
func PackAll(site Site, objects []Object) List {
	items := make([]Packed, len(objects))
	for i, o := range objects {
		items[i] = Pack(o)
	}
	return NewList(site, items)
}

// Len returns the number of objects.
func (l List) Len() int { return len(l.items) }

// Packed returns the objects without decoding them. The result must not be modified.
func (l List) Packed() []Packed { return l.items }

// At decodes one object.
func (l List) At(i int) Object {
	o := l.items[i].Unpack()
	o.Site = l.site
	return o
}

// All decodes the objects. Callers may share the result, and must not modify it.
func (l List) All() []Object {
	if len(l.items) == 0 {
		return nil
	}
	l.recent.mu.Lock()
	defer l.recent.mu.Unlock()
	if known := l.recent.objects.Value(); known != nil {
		return *known
	}
	objects := make([]Object, len(l.items))
	for i := range objects {
		objects[i] = l.At(i)
	}
	l.recent.objects = weak.Make(&objects)
	return objects
}
