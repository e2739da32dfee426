package gitpack

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// maxHeldBases limits the memory for bases whose other deltas are still to be applied. Beyond it, a base is computed again.
const maxHeldBases = 64 << 20

// resolveDeltas computes the ID of each delta's object. It appends the bases that only the store has, so that the pack stands alone.
func (r *receiver) resolveDeltas() error {
	var whole []idxfile.Entry
	for _, object := range r.draft.objects {
		if !object.Hash.IsZero() && len(r.byBaseOffset[int64(object.Offset)])+len(r.byBaseHash[object.Hash]) > 0 {
			whole = append(whole, object)
		}
	}
	for _, object := range whole {
		base, err := r.load([]idxfile.Entry{object})
		if err != nil {
			return err
		}
		if err := r.expand([]idxfile.Entry{object}, base, 0); err != nil {
			return err
		}
	}
	// In the order of the pack, since an earlier delta may give the base of a later one.
	byPosition := func(a, b plumbing.Hash) int { return cmp.Compare(r.byBaseHash[a][0], r.byBaseHash[b][0]) }
	for _, hash := range slices.SortedFunc(maps.Keys(r.byBaseHash), byPosition) {
		if len(r.byBaseHash[hash]) == 0 || !r.store.Has(hash) {
			continue
		}
		if err := r.borrow(hash); err != nil {
			return err
		}
	}
	if len(r.byBaseHash)+len(r.byBaseOffset) > 0 {
		return ErrIncomplete
	}
	return nil
}

// borrow appends a base from the store, and applies its deltas.
func (r *receiver) borrow(hash plumbing.Hash) error {
	base, err := r.store.Read(hash, MaxObjectSize)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	level := zlib.BestSpeed
	if base.Type == plumbing.TreeObject { // mostly hashes, which compress slowly and badly
		level = zlib.NoCompression
	}
	encoded := bytes.NewBuffer(entry{kind: base.Type, length: int64(len(base.Content))}.encodeHeader())
	deflater, err := zlib.NewWriterLevel(encoded, level)
	if err != nil {
		return err
	}
	_, err = deflater.Write(base.Content)
	if err := errors.Join(err, deflater.Close()); err != nil {
		return err
	}
	r.input.Reader = encoded
	if err := r.draft.add(hash, r.metered); err != nil {
		return err
	}
	added := r.draft.objects[len(r.draft.objects)-1]
	return r.expand([]idxfile.Entry{added}, base, 0)
}

// expand applies the deltas of a base, and theirs in turn.
// chain leads from a whole object to the base. held is the size of the bases that the callers keep in memory.
func (r *receiver) expand(chain []idxfile.Entry, base Object, held int) (err error) {
	own := chain[len(chain)-1]
	deltas := slices.Concat(r.byBaseOffset[int64(own.Offset)], r.byBaseHash[own.Hash])
	delete(r.byBaseOffset, int64(own.Offset))
	delete(r.byBaseHash, own.Hash)
	if len(deltas) > 0 && len(chain) > maxChain {
		return fmt.Errorf("%w: a chain of deltas is too long", errMalformed)
	}
	for i, position := range deltas {
		if base.Content == nil {
			if base, err = r.load(chain); err != nil {
				return err
			}
		}
		delta := &r.draft.objects[position]
		result, err := r.read(*delta, base)
		if err != nil {
			return err
		}
		delta.Hash = plumbing.ComputeHash(result.Type, result.Content)
		if err := r.noteLinks(result, base.Content); err != nil {
			return err
		}
		if i == len(deltas)-1 || held+len(base.Content) > maxHeldBases {
			base.Content = nil
		}
		if err := r.expand(append(chain, *delta), result, held+len(base.Content)); err != nil {
			return err
		}
	}
	return nil
}

// load returns the object at the end of a chain.
func (r *receiver) load(chain []idxfile.Entry) (object Object, err error) {
	for _, link := range chain {
		if object, err = r.read(link, object); err != nil {
			break
		}
	}
	return object, err
}

// read returns an object of the draft. base matters only for a delta.
func (r *receiver) read(object idxfile.Entry, base Object) (Object, error) {
	e, err := readEntry(r.draft, int64(object.Offset))
	if err != nil {
		return Object{}, err
	}
	if e.kind.IsDelta() {
		return applyDelta(r.draft, e, base, r.rules.MaxObjectSize)
	}
	return readWhole(r.draft, e, MaxObjectSize)
}
