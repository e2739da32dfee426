package gitpack

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxChain is the longest chain of deltas that Git writes. It also ends a cycle in a corrupt pack.
	maxChain = 4095
	// maxCachedBase keeps one large object from emptying the cache of bases.
	maxCachedBase = 128 << 10
)

// pack is a packfile with its index.
type pack struct {
	name    string // the path, without an extension
	size    int64
	written time.Time
	// serial tells the packs apart in the cache of bases.
	serial int64
	index  index
}

// packReader reads objects from an open pack.
type packReader struct {
	pack *pack
	file io.ReaderAt
	// bases holds the content of objects, followed by one byte for the type.
	bases *cache.BufferLRU
}

func (r packReader) cacheKey(offset int64) int64 { return r.pack.serial<<40 | offset }

func (r packReader) objectSize(offset int64) (int64, error) {
	e, err := readEntry(r.file, offset)
	if err != nil || !e.kind.IsDelta() {
		return e.length, err
	}
	start, err := e.inflate(r.file, deltaPrefixSize)
	return resultSize(start), err
}

func (r packReader) object(offset, limit int64) (Object, error) {
	e, err := readEntry(r.file, offset)
	if err != nil {
		return Object{}, err
	}
	if !e.kind.IsDelta() {
		return readWhole(r.file, e, limit)
	}
	base, deltas, err := r.chain(e)
	if err != nil {
		return Object{}, err
	}
	for _, delta := range slices.Backward(deltas[1:]) {
		if base, err = applyDelta(r.file, delta, base, MaxObjectSize); err != nil {
			return Object{}, err
		}
		r.remember(delta.offset, base)
	}
	return applyDelta(r.file, e, base, limit)
}

// chain follows a delta down to a whole or cached object. It returns that object, and the deltas on the way, the given one first.
func (r packReader) chain(e entry) (base Object, deltas []entry, err error) {
	for e.kind.IsDelta() {
		deltas = append(deltas, e)
		offset, found := e.baseOffset, true
		if e.kind == plumbing.REFDeltaObject {
			offset, found = r.pack.index.find(e.baseHash)
		}
		if !found || offset <= 0 || len(deltas) > maxChain {
			return Object{}, nil, fmt.Errorf("%w: a delta has no base", errMalformed)
		}
		if cached, ok := r.bases.Get(r.cacheKey(offset)); ok {
			end := len(cached) - 1
			return Object{Type: plumbing.ObjectType(cached[end]), Content: cached[:end]}, deltas, nil
		}
		if e, err = readEntry(r.file, offset); err != nil {
			return Object{}, nil, err
		}
	}
	if base, err = readWhole(r.file, e, MaxObjectSize); err == nil {
		r.remember(e.offset, base)
	}
	return base, deltas, err
}

func (r packReader) remember(offset int64, base Object) {
	if len(base.Content) <= maxCachedBase {
		r.bases.Put(r.cacheKey(offset), slices.Concat(base.Content, []byte{byte(base.Type)}))
	}
}

func readWhole(file io.ReaderAt, e entry, limit int64) (Object, error) {
	if e.length > limit {
		return Object{}, ErrTooLarge
	}
	content, err := e.inflate(file, limit)
	return Object{Type: e.kind, Content: content}, err
}

func applyDelta(file io.ReaderAt, e entry, base Object, limit int64) (Object, error) {
	delta, err := readWhole(file, e, MaxObjectSize)
	if err != nil {
		return Object{}, err
	}
	if resultSize(delta.Content) > limit {
		return Object{}, ErrTooLarge
	}
	content, err := packfile.PatchDelta(base.Content, delta.Content)
	return Object{Type: base.Type, Content: content}, err
}
