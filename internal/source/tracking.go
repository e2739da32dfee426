package source

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/reconciler/reconciler/internal/base/digest"
)

// namespace is a folder of refs in a clone.
//
// Every commit in a clone has all its files, but its parents may be missing. The clone keeps no list of such commits, as Git
// does in the file "shallow": a fetch claims only the history that the namespace of a ref guarantees.
type namespace string

const (
	// tips has the commit last fetched for each ref of the server.
	tips namespace = "refs/tips/"
	// histories has commits whose whole history is in the clone. A clone from an earlier release has only these.
	histories namespace = "refs/followed/"
)

// pinnedRef stands for the commit last fetched by its ID, so that the next such fetch can build on it.
const pinnedRef plumbing.ReferenceName = "pinned"

// name returns the name under which the clone stores a ref of the server.
// The name is hashed, since Git cannot store a new branch "release" while the ref of a deleted branch "release/1" remains.
func (n namespace) name(ref plumbing.ReferenceName) plumbing.ReferenceName {
	return plumbing.ReferenceName(string(n) + digest.Of(ref.String()).Short(24))
}

func (n namespace) has(stored *plumbing.Reference) bool {
	return strings.HasPrefix(stored.Name().String(), string(n))
}

// trackedRefs is a clone's record of what it has fetched for each ref of the server.
type trackedRefs struct{ dir billy.Filesystem }

func (t trackedRefs) storage() *filesystem.Storage { return openStorage(t.dir) }

// tip returns the hash last fetched for a ref of the server.
func (t trackedRefs) tip(ref plumbing.ReferenceName) (plumbing.Hash, bool) {
	storage := t.storage()
	for _, n := range []namespace{tips, histories} {
		if stored, err := storage.Reference(n.name(ref)); err == nil {
			return stored.Hash(), true
		}
	}
	return plumbing.ZeroHash, false
}

// allTips returns the hashes last fetched for all refs of the server.
func (t trackedRefs) allTips() ([]plumbing.Hash, error) {
	stored, err := storedRefs(t.storage())
	hasTip := map[string]bool{}
	for _, ref := range stored {
		if tips.has(ref) {
			hasTip[path.Base(ref.Name().String())] = true
		}
	}
	pinned := path.Base(tips.name(pinnedRef).String())
	var hashes []plumbing.Hash
	for _, ref := range stored {
		if key := path.Base(ref.Name().String()); key != pinned && (tips.has(ref) || !hasTip[key]) {
			hashes = append(hashes, ref.Hash())
		}
	}
	return hashes, err
}

// wholeHistories returns the hashes in the namespace histories.
func (t trackedRefs) wholeHistories() (map[plumbing.Hash]bool, error) {
	stored, err := storedRefs(t.storage())
	hashes := map[plumbing.Hash]bool{}
	for _, ref := range stored {
		if histories.has(ref) {
			hashes[ref.Hash()] = true
		}
	}
	return hashes, err
}

// hasHistory reports whether the clone has the whole history of any ref.
func (t trackedRefs) hasHistory() bool {
	names, _ := os.ReadDir(filepath.Join(t.dir.Root(), string(histories))) // after an error, the history is fetched
	return len(names) > 0
}

// track stores refs of the server in a namespace.
func (t trackedRefs) track(n namespace, refs []*plumbing.Reference) error {
	storage := t.storage()
	for _, ref := range refs {
		if stored, err := storage.Reference(n.name(ref.Name())); err == nil && stored.Hash() == ref.Hash() {
			continue
		}
		if err := storage.SetReference(plumbing.NewHashReference(n.name(ref.Name()), ref.Hash())); err != nil {
			return err
		}
	}
	return nil
}

// pruneRefs removes the refs that the server no longer has.
func (t trackedRefs) pruneRefs(known refs) {
	exists := map[plumbing.ReferenceName]bool{tips.name(pinnedRef): true}
	for name := range known {
		exists[tips.name(name)] = true
		exists[histories.name(name)] = true
	}
	_ = t.removeRefsExcept(exists) // a leftover ref only delays freeing disk space
}

func (t trackedRefs) removeRefsExcept(keep map[plumbing.ReferenceName]bool) error {
	storage := t.storage()
	stored, err := storedRefs(storage)
	for _, ref := range stored {
		if !keep[ref.Name()] {
			err = errors.Join(err, storage.RemoveReference(ref.Name()))
		}
	}
	return err
}

// replaceRefs gives the clone exactly the refs of another.
func (t trackedRefs) replaceRefs(with trackedRefs) error {
	fresh, err := storedRefs(with.storage())
	if err != nil {
		return err
	}
	storage := t.storage()
	keep := map[plumbing.ReferenceName]bool{}
	for _, ref := range fresh {
		if err := storage.SetReference(ref); err != nil {
			return err
		}
		keep[ref.Name()] = true
	}
	return t.removeRefsExcept(keep)
}
