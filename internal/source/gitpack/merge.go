package gitpack

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// MaxSmallPacks is how many small packs MergeSmall leaves alone.
	MaxSmallPacks = 20
	// A pack is small within both of these. The size allows for a few trees of 50,000 entries.
	smallPackSize    = 8 << 20
	smallPackObjects = 2000
	// preferredChain is the number of deltas beyond which a merge takes a whole copy of an object, if there is one.
	preferredChain = 25
)

// piece is an entry that a merge copies.
type piece struct {
	entry
	hash plumbing.Hash
	file io.ReaderAt
	end  int64
	// chain is the number of deltas between this entry and a whole object.
	chain int
}

// MergeSmall combines the small packs into one once there are too many, since each fetch adds a pack and each pack slows down lookups.
// It copies entries as they are compressed, and drops most of the bases that were added to thin packs.
func (s *Store) MergeSmall() error {
	isLarge := func(p *pack) bool { return p.size > smallPackSize || p.index.count() > smallPackObjects }
	small := slices.DeleteFunc(slices.Clone(*s.packs.Load()), isLarge)
	if len(small) <= MaxSmallPacks {
		return nil
	}
	merged, err := s.merge(small)
	if err != nil {
		return err
	}
	for _, p := range small {
		if filepath.Base(p.name) != "pack-"+merged.String() {
			err = errors.Join(err, p.remove())
		}
	}
	return errors.Join(err, s.Refresh())
}

func (s *Store) merge(packs []*pack) (checksum plumbing.Hash, _ error) {
	var all []piece
	for _, p := range packs {
		file, err := os.Open(p.name + ".pack")
		if err != nil {
			return checksum, err
		}
		defer file.Close()
		pieces, err := p.pieces(file)
		if err != nil {
			return checksum, err
		}
		all = append(all, pieces...)
	}
	d, err := s.newDraft()
	if err != nil {
		return checksum, err
	}
	defer d.discard()
	for _, p := range withoutDuplicates(all) {
		compressed := io.NewSectionReader(p.file, p.data, p.end-p.data)
		if err := d.add(p.hash, io.MultiReader(bytes.NewReader(p.encodeHeader()), compressed)); err != nil {
			return checksum, err
		}
	}
	if checksum, err = d.seal(); err != nil {
		return checksum, err
	}
	return checksum, d.publish(checksum)
}

// pieces lists a pack's entries, whole objects first. Each delta names its base by ID, since offsets change in a merge.
func (p *pack) pieces(file io.ReaderAt) ([]piece, error) {
	hashes := p.index.byOffset()
	offsets := append(slices.Sorted(maps.Keys(hashes)), p.size-int64(hashSize))
	var whole, deltas []piece
	for i, offset := range offsets[:len(offsets)-1] {
		e, err := readEntry(file, offset)
		if err != nil {
			return nil, err
		}
		if e.kind == plumbing.OFSDeltaObject {
			e.kind = plumbing.REFDeltaObject
			e.baseHash = hashes[e.baseOffset]
		}
		next := piece{entry: e, hash: hashes[offset], file: file, end: offsets[i+1]}
		switch {
		case next.end < e.data || (e.kind.IsDelta() && e.baseHash.IsZero()):
			return nil, fmt.Errorf("%w: %s", errMalformed, p.name)
		case e.kind.IsDelta():
			deltas = append(deltas, next)
		default:
			whole = append(whole, next)
		}
	}
	return append(whole, deltas...), nil
}

// withoutDuplicates keeps the first piece of each object, or a later whole one. Each pack stands alone, so neither choice makes a cycle.
func withoutDuplicates(pieces []piece) (kept []piece) {
	positions := map[plumbing.Hash]int{}
	for _, p := range pieces {
		if base, found := positions[p.baseHash]; found {
			p.chain = kept[base].chain + 1
		}
		if i, found := positions[p.hash]; !found {
			positions[p.hash] = len(kept)
			kept = append(kept, p)
		} else if !p.kind.IsDelta() && kept[i].chain >= preferredChain {
			kept[i] = p
		}
	}
	return kept
}

// remove deletes the index last, so that no reader sees a pack without one.
func (p *pack) remove() error {
	if err := os.Remove(p.name + ".pack"); err != nil {
		return err
	}
	return os.Remove(p.name + ".idx")
}

// Replace moves the packs of another store here, calls switched, and then deletes the packs that were here before.
func (s *Store) Replace(with *Store, switched func() error) error {
	if err := errors.Join(s.Refresh(), with.Refresh()); err != nil {
		return err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	old := slices.Clone(*s.packs.Load())
	for _, p := range *with.packs.Load() {
		moved := filepath.Join(s.folder, filepath.Base(p.name))
		for _, extension := range []string{".idx", ".pack"} {
			if err := os.Rename(p.name+extension, moved+extension); err != nil {
				return err
			}
		}
		old = slices.DeleteFunc(old, func(other *pack) bool { return other.name == moved })
	}
	if err := switched(); err != nil {
		return err
	}
	for _, p := range old {
		if err := p.remove(); err != nil {
			return err
		}
	}
	return s.Refresh()
}
