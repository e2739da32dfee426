package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/gofrs/flock"
)

const (
	listTimeout  = 30 * time.Second
	fetchTimeout = 10 * time.Minute
)

// clone is the bare, incremental clone of a remote repository.
type clone struct {
	remote   *remote
	dir      string
	objects  *objects
	fetching sync.Mutex
	// inUse holds the names of the refs that were asked for, so that a new clone lacks none.
	inUse sync.Map
	// listed is the last listing's session, where that holds no connection. It saves a fetch from listing again.
	listed atomic.Pointer[session]
}

func newClone(from *remote) *clone {
	dir := from.cacheFolder("git")
	c := &clone{remote: from, dir: dir, objects: newObjects(osfs.New(dir))}
	c.objects.isClone = true
	return c
}

func fileName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:12])
}

func (c *clone) list(ctx context.Context) (refs, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("the server gave no answer within %s", listTimeout))
	defer cancel()
	opened, err := c.remote.connect(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return refs{}, nil
	}
	if err != nil {
		return nil, c.remote.explain(err)
	}
	defer opened.Close()
	if strings.HasPrefix(c.remote.endpoint.Protocol, "http") {
		c.listed.Store(opened)
	}
	return opened.refs()
}

func (c *clone) snapshot(ctx context.Context, known refs, revision string) (*Snapshot, error) {
	ref, err := known.resolve(revision, known.peeled)
	if err != nil {
		return nil, err
	}
	find := func() (*Snapshot, error) {
		if c.objects.damaged() {
			return nil, errors.New("the cache is damaged")
		}
		return findCommit(c.objects, Canonical(c.remote.url), ref, revision)
	}
	if ref != nil {
		c.inUse.Store(ref.Name(), nil)
	}
	if snapshot, err := find(); err == nil {
		return snapshot, nil
	}
	var wanted []plumbing.ReferenceName
	if ref != nil {
		wanted = append(wanted, ref.Name())
	} else {
		wanted = known.leadingTo(revision)
	}
	if len(wanted) > 0 {
		if err := c.fetch(ctx, wanted, find); err != nil {
			return nil, c.remote.explain(err)
		}
	}
	return find()
}

// findCommit returns the snapshot at ref, or else at the commit ID in revision.
func findCommit(o *objects, repo string, ref *plumbing.Reference, revision string) (*Snapshot, error) {
	if ref != nil {
		return o.snapshot(repo, ref.Hash())
	}
	hash, err := o.commitStarting(strings.ToLower(revision))
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return nil, fmt.Errorf("no branch or tag leads to commit %s", revision)
	}
	if err != nil {
		return nil, err
	}
	return o.snapshot(repo, hash)
}

// fetch does nothing if find succeeds once the lock is held.
func (c *clone) fetch(ctx context.Context, wanted []plumbing.ReferenceName, find func() (*Snapshot, error)) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	unlock, err := c.lock(ctx)
	if err != nil {
		return fmt.Errorf("use the cache (set another with --cache-dir): %w", err)
	}
	defer unlock()
	if _, err := find(); err == nil {
		return nil
	}
	if storage := c.objects.open(); c.objects.damaged() || !sound(storage) || mergeSmallPacks(storage) != nil {
		if err := os.RemoveAll(c.dir); err != nil {
			return err
		}
		for name := range c.inUse.Range {
			wanted = append(wanted, name.(plumbing.ReferenceName))
		}
	}
	storage := c.objects.open()
	opened := c.listed.Swap(nil)
	if opened == nil {
		if opened, err = c.remote.connect(ctx); err != nil {
			return err
		}
	}
	defer opened.Close()
	if err := opened.fetch(ctx, storage, wanted); err != nil {
		return err
	}
	c.objects.use(storage)
	_ = c.objects.dir.Remove(damageMark) // a reader may have left one meanwhile
	return nil
}

// sound reports whether every ref leads to a readable commit. A damaged clone
// would tell the server that it has objects which it cannot read.
func sound(storage *filesystem.Storage) bool {
	all, err := storage.IterReferences()
	if err != nil {
		return false
	}
	return all.ForEach(func(ref *plumbing.Reference) error {
		_, err := storage.EncodedObject(plumbing.AnyObject, ref.Hash())
		return err
	}) == nil
}

// lock keeps other fetches out, in this process and in others.
func (c *clone) lock(ctx context.Context) (func(), error) {
	if err := os.MkdirAll(filepath.Dir(c.dir), 0o700); err != nil {
		return nil, err
	}
	c.fetching.Lock()
	file := flock.New(c.dir + ".lock")
	if _, err := file.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		c.fetching.Unlock()
		return nil, err
	}
	return func() {
		_ = file.Close() // closing releases the lock even if it reports an error
		c.fetching.Unlock()
	}, nil
}
