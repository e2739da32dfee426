// Package gitpack reads, receives and merges the packfiles of a Git directory.
//
// go-git's storage does the same, but it cannot take a thin pack, needs a lock around each read, and reloads
// the index of every pack to see a new one. The formats of deltas and indexes are still left to go-git.
package gitpack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
)

// baseCacheSize is the memory for recently used bases of deltas.
const baseCacheSize = 4 * cache.MiByte

// ErrTooLarge means that an object is larger than the caller's limit.
var ErrTooLarge = errors.New("it has a file that is larger than the limit")

// Object is a Git object. Its content must not be modified.
type Object struct {
	Type    plumbing.ObjectType
	Content []byte
}

// Store holds the indexes of a Git directory's packs. It keeps no file open.
// Reads are safe at any time, even while another process adds or merges packs. Writers must exclude each other.
type Store struct {
	folder string // of the packs
	bases  *cache.BufferLRU
	packs  atomic.Pointer[[]*pack] // oldest first

	refreshing sync.Mutex
	loaded     int64 // how many indexes were ever loaded
}

// NewStore returns the store of a Git directory, which need not exist yet.
func NewStore(gitDir string) *Store {
	s := &Store{folder: filepath.Join(gitDir, "objects", "pack"), bases: cache.NewBufferLRU(baseCacheSize)}
	s.packs.Store(&[]*pack{})
	return s
}

// Refresh loads the indexes of new packs, and forgets the packs that are gone. After an error, the other packs can still be read.
func (s *Store) Refresh() error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	err := s.scan()
	if errors.Is(err, fs.ErrNotExist) { // another process has merged the packs that were listed
		return s.scan()
	}
	return err
}

func (s *Store) scan() error {
	files, err := os.ReadDir(s.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	known := map[string]*pack{}
	for _, p := range *s.packs.Load() {
		known[p.name] = p
	}
	var packs []*pack
	var failures error
	for _, file := range files {
		name, isPack := strings.CutSuffix(filepath.Join(s.folder, file.Name()), ".pack")
		if !isPack {
			continue
		}
		p := known[name]
		if p == nil {
			if p, err = s.load(name); err != nil {
				failures = errors.Join(failures, fmt.Errorf("read %s: %w", file.Name(), err))
				continue
			}
		}
		packs = append(packs, p)
	}
	slices.SortFunc(packs, func(a, b *pack) int { return cmp.Or(a.written.Compare(b.written), cmp.Compare(a.serial, b.serial)) })
	s.packs.Store(&packs)
	return failures
}

func (s *Store) load(name string) (*pack, error) {
	info, err := os.Stat(name + ".pack")
	if err != nil {
		return nil, err
	}
	index, err := readIndex(name + ".idx")
	if err != nil {
		return nil, err
	}
	s.loaded++
	return &pack{name: name, size: info.Size(), written: info.ModTime(), serial: s.loaded, index: index}, nil
}

// Has reports whether an object was in a pack at the last Refresh.
func (s *Store) Has(hash plumbing.Hash) bool {
	p, _ := s.find(hash)
	return p != nil
}

func (s *Store) find(hash plumbing.Hash) (*pack, int64) {
	for _, p := range *s.packs.Load() {
		if offset, found := p.index.find(hash); found {
			return p, offset
		}
	}
	return nil, 0
}

// WithPrefix returns the sorted IDs that start with some hexadecimal digits, at least two.
func (s *Store) WithPrefix(prefix string) ([]plumbing.Hash, error) {
	err := s.Refresh()
	var hashes []plumbing.Hash
	for _, p := range *s.packs.Load() {
		hashes = append(hashes, p.index.withPrefix(prefix)...)
	}
	plumbing.HashesSort(hashes)
	return slices.Compact(hashes), err
}

// Read returns an object of at most limit bytes. It fails with plumbing.ErrObjectNotFound if no pack has the object.
func (s *Store) Read(hash plumbing.Hash, limit int64) (Object, error) {
	return withObject(s, hash, func(r packReader, offset int64) (Object, error) { return r.object(offset, limit) })
}

// Size returns the size of an object without loading it.
func (s *Store) Size(hash plumbing.Hash) (int64, error) {
	return withObject(s, hash, packReader.objectSize)
}

// withObject calls read on the pack that has an object. Other processes add and remove packs, so after a failure it looks again.
func withObject[T any](s *Store, hash plumbing.Hash, read func(packReader, int64) (T, error)) (T, error) {
	attempt := func() (value T, _ error) {
		p, offset := s.find(hash)
		if p == nil {
			return value, plumbing.ErrObjectNotFound
		}
		file, err := os.Open(p.name + ".pack")
		if err != nil {
			return value, err
		}
		defer file.Close()
		return read(packReader{pack: p, file: file, bases: s.bases}, offset)
	}
	value, err := attempt()
	if err == nil || errors.Is(err, ErrTooLarge) {
		return value, err
	}
	unlisted := s.Refresh()
	value, err = attempt()
	if errors.Is(err, plumbing.ErrObjectNotFound) && unlisted != nil {
		return value, unlisted // the object may be in the pack whose index is unreadable
	}
	return value, err
}
