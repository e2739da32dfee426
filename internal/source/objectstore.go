package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source/gitpack"
)

// The budgets of an objectStore's caches, in bytes. Each cache may hold twice its budget.
const (
	treesBudget      = 24 << 20
	nonLFSBudget     = 12 << 20
	smallFilesBudget = 1 << 20
)

// objectStore reads trees and files directly from a Git directory.
type objectStore struct {
	dir        billy.Filesystem
	packs      *gitpack.Store
	refs       trackedRefs
	trees      *recent[[]Entry]  // folder listings by Git hash, so that commits share their unchanged folders
	nonLFS     *recent[struct{}] // the hashes of files that are known not to be LFS pointers
	smallFiles *recent[[]byte]   // recently read small files, such as a kustomize base that many overlays read

	// isClone is set for a directory in our cache. It has only packs, and can be fetched again if it is corrupt.
	isClone bool

	mu sync.Mutex // go-git's storage is not safe for concurrent use
	// unpacked reads the objects of a user's repository that are in none of its packs.
	unpacked *filesystem.Storage
}

// newObjects opens a Git directory. common is where its objects are, which differs from dir for a linked work tree.
func newObjects(dir billy.Filesystem, common string) *objectStore {
	const bytesPerEntry = 64 // with a short name
	o := &objectStore{
		dir:        dir,
		refs:       trackedRefs{dir},
		packs:      gitpack.NewStore(common),
		trees:      newRecent(treesBudget, func(entries []Entry) int { return len(entries) * bytesPerEntry }),
		nonLFS:     newRecent(nonLFSBudget, func(struct{}) int { return 0 }),
		smallFiles: newRecent(smallFilesBudget, func(content []byte) int { return len(content) }),
	}
	o.unpacked = openStorage(o.dir)
	return o
}

func newCloneObjects(dir string) *objectStore {
	o := newObjects(osfs.New(dir), dir)
	o.isClone = true
	return o
}

// openStorage opens a Git directory with go-git. That is cheap as long as only refs are read.
func openStorage(dir billy.Filesystem) *filesystem.Storage {
	// A clone made with --shared or --reference borrows objects from another repository, which it names by an absolute path.
	return filesystem.NewStorageWithOptions(dir, cache.NewObjectLRU(4*cache.MiByte), filesystem.Options{AlternatesFS: osfs.New("/")})
}

// withUnpacked calls read with the store's lock held.
// Git may pack the objects at any time, so after a failure it reopens the storage and tries once more.
func withUnpacked[T any](o *objectStore, read func(*filesystem.Storage) (T, error)) (T, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	value, err := read(o.unpacked)
	if err != nil {
		o.unpacked = openStorage(o.dir)
		value, err = read(o.unpacked)
	}
	return value, err
}

// object returns a Git object of at most limit bytes. If a clone has the object and cannot read it, the clone is marked as corrupt.
func (o *objectStore) object(hash plumbing.Hash, limit int64) (gitpack.Object, error) {
	found, err := o.packs.Read(hash, limit)
	switch {
	case err == nil || errors.Is(err, gitpack.ErrTooLarge):
	case !o.isClone:
		return withUnpacked(o, func(s *filesystem.Storage) (gitpack.Object, error) { return readUnpacked(s, hash, limit) })
	case !errors.Is(err, plumbing.ErrObjectNotFound):
		o.markCorrupt()
	}
	return found, err
}

func readUnpacked(s *filesystem.Storage, hash plumbing.Hash, limit int64) (gitpack.Object, error) {
	// Check the size first, to avoid loading a large file.
	// That fails for an object borrowed from another repository, so check again below.
	if size, err := s.EncodedObjectSize(hash); err == nil && size > limit {
		return gitpack.Object{}, gitpack.ErrTooLarge
	}
	found, err := s.EncodedObject(plumbing.AnyObject, hash)
	if err != nil || found.Size() > limit {
		return gitpack.Object{}, cmp.Or(err, gitpack.ErrTooLarge)
	}
	reader, err := found.Reader()
	if err != nil {
		return gitpack.Object{}, err
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	return gitpack.Object{Type: found.Type(), Content: content}, err
}

// content returns the content of an object that must be of one type.
func (o *objectStore) content(kind plumbing.ObjectType, hash plumbing.Hash, limit int64) ([]byte, error) {
	found, err := o.object(hash, limit)
	if err == nil && found.Type != kind {
		return nil, fmt.Errorf("%s is not a %s", hash, kind)
	}
	return found.Content, err
}

// decode returns a commit or a tag. Their methods that read other objects must not be used.
func (o *objectStore) decode(hash plumbing.Hash) (gitobject.Object, error) {
	found, err := o.object(hash, gitpack.MaxObjectSize)
	if err != nil {
		return nil, err
	}
	if found.Type != plumbing.CommitObject && found.Type != plumbing.TagObject {
		return nil, fmt.Errorf("%s is not a commit", hash)
	}
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(found.Type)
	_, _ = encoded.Write(found.Content) // an in-memory object cannot fail
	return gitobject.DecodeObject(nil, encoded)
}

// peel returns a commit, or the commit that a tag names.
func (o *objectStore) peel(hash plumbing.Hash) (*gitobject.Commit, error) {
	found, err := o.decode(hash)
	if err != nil {
		return nil, err
	}
	if tag, isTag := found.(*gitobject.Tag); isTag {
		return o.peel(tag.Target)
	}
	return found.(*gitobject.Commit), nil
}

// snapshot returns the files of a commit, or of the commit that a tag names.
func (o *objectStore) snapshot(repo string, hash plumbing.Hash) (*Snapshot, error) {
	commit, err := o.peel(hash)
	if err != nil {
		return nil, err
	}
	subject, _, _ := strings.Cut(commit.Message, "\n")
	return &Snapshot{
		Repo:       repo,
		Commit:     object.Commit{ID: commit.Hash.String(), Author: commit.Author.Name, Subject: subject},
		CommitTime: commit.Committer.When,
		tree:       o,
		top:        Entry{Type: Dir, hash: commit.TreeHash},
		resolved:   hash,
		cache:      &snapshotCache{},
	}, nil
}

// peeled returns the commit that a tag points to, or the tag's own hash if that commit cannot be read.
func (o *objectStore) peeled(tag *plumbing.Reference) plumbing.Hash {
	commit, err := o.peel(tag.Hash())
	if err != nil {
		return tag.Hash()
	}
	return commit.Hash
}

// commitByPrefix finds the one commit whose ID starts with prefix.
func (o *objectStore) commitByPrefix(prefix string) (plumbing.Hash, error) {
	hashes, err := o.withPrefix(prefix)
	hashes = slices.DeleteFunc(hashes, func(hash plumbing.Hash) bool {
		found, _ := o.decode(hash) // an unreadable object is no commit
		_, isCommit := found.(*gitobject.Commit)
		return !isCommit
	})
	switch len(hashes) {
	case 0:
		return plumbing.ZeroHash, cmp.Or(err, plumbing.ErrObjectNotFound)
	case 1:
		return hashes[0], nil
	}
	return plumbing.ZeroHash, errors.New("several commits start with " + prefix + "; give more digits")
}

// withPrefix returns the IDs that may be meant by a full or an abbreviated ID.
func (o *objectStore) withPrefix(prefix string) ([]plumbing.Hash, error) {
	if plumbing.IsHash(prefix) {
		return []plumbing.Hash{plumbing.NewHash(prefix)}, nil
	}
	if o.isClone {
		return o.packs.WithPrefix(prefix)
	}
	padded := plumbing.NewHash(prefix[:len(prefix)/2*2])
	hashes, err := openStorage(o.dir).HashesWithPrefix(padded[:len(prefix)/2])
	hashes = slices.DeleteFunc(hashes, func(hash plumbing.Hash) bool { return !strings.HasPrefix(hash.String(), prefix) })
	plumbing.HashesSort(hashes)
	return slices.Compact(hashes), err
}

func (o *objectStore) list(_ string, dir Entry) ([]Entry, error) {
	entries, err := o.entries(dir)
	return entries, readError(err)
}

func (o *objectStore) entries(dir Entry) ([]Entry, error) {
	if entries, ok := o.trees.Get(dir.hash); ok {
		return entries, nil
	}
	entries, err := o.readTree(dir.hash)
	if err == nil {
		o.trees.Add(dir.hash, entries)
	}
	return entries, err
}

func (o *objectStore) readTree(hash plumbing.Hash) ([]Entry, error) {
	tree, err := o.content(plumbing.TreeObject, hash, gitpack.MaxObjectSize)
	if err != nil {
		return nil, err
	}
	count := 0
	for rest := tree; len(rest) > 0; count++ {
		if _, rest, err = gitpack.CutTreeEntry(rest); err != nil {
			return nil, err
		}
	}
	entries := make([]Entry, count)
	for i := range entries {
		var e gitpack.TreeEntry
		e, tree, _ = gitpack.CutTreeEntry(tree) // checked above
		entries[i] = Entry{Name: string(e.Name), Type: typeOfGitMode(e.Mode), hash: e.Hash}
	}
	slices.SortFunc(entries, byName) // Git sorts a folder as if its name ended with a slash
	return entries, nil
}

func (o *objectStore) read(_ string, file Entry) ([]byte, error) {
	if content, ok := o.smallFiles.Get(file.hash); ok {
		return content, nil
	}
	content, err := o.content(plumbing.BlobObject, file.hash, MaxFileSize)
	if errors.Is(err, gitpack.ErrTooLarge) {
		return nil, errTooLarge
	}
	if err == nil && !isLFSPointer(content) {
		o.nonLFS.Add(file.hash, struct{}{})
	}
	if err == nil && len(content) <= 64<<10 {
		o.smallFiles.Add(file.hash, content)
	}
	return content, readError(err)
}

func (o *objectStore) isKnownNonLFS(file Entry) bool {
	_, known := o.nonLFS.Get(file.hash)
	return known
}

// evict drops the cached data of a file or folder that a later commit has replaced.
// Otherwise the caches would grow with each commit: the listing of a folder with a thousand entries takes about 80 KiB.
func (o *objectStore) evict(replaced Entry) {
	o.trees.Remove(replaced.hash)
	o.nonLFS.Remove(replaced.hash)
	o.smallFiles.Remove(replaced.hash)
}

func byName(a, b Entry) int { return cmp.Compare(a.Name, b.Name) }

func typeOfGitMode(mode filemode.FileMode) Type {
	switch mode {
	case filemode.Dir:
		return Dir
	case filemode.Symlink:
		return Link
	case filemode.Submodule:
		return Submodule
	default:
		return File
	}
}
