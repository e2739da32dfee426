package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unique"
)

// maxListedEntries bounds the entries that one view lists, since a few crafted Git trees can
// expand to billions of paths.
const maxListedEntries = 1_000_000

// View reads a snapshot and records each operation, so that a render can be reused until one of its inputs changes.
type View struct {
	snapshot *Snapshot
	listed   atomic.Int64

	mu         sync.Mutex
	inputs     map[fileOp]input
	readErrors []*fs.PathError
}

type fileOp struct {
	kind opKind
	name string
}

type opKind string

const (
	opStat opKind = "stat"
	opRead opKind = "read"
	opList opKind = "list"
)

// View returns a new view of the snapshot.
func (s *Snapshot) View() *View { return &View{snapshot: s, inputs: map[fileOp]input{}} }

// Snapshot returns what the view reads.
func (v *View) Snapshot() *Snapshot { return v.snapshot }

// Label returns the name by which messages refer to a file.
func (v *View) Label(name string) string { return v.snapshot.Label(name) }

// Stat follows links, and returns the real path and type of name.
func (v *View) Stat(name string) (string, Type, error) {
	resolved, entry, err := v.snapshot.resolve(name)
	return resolved, entry.Type, v.record(fileOp{opStat, name}, err)
}

// Is reports whether name exists and has the given type.
func (v *View) Is(name string, want Type) bool {
	_, got, err := v.Stat(name)
	return err == nil && got == want
}

// ReadFile returns a file's content, which must not be modified.
func (v *View) ReadFile(name string) ([]byte, error) {
	content, err := v.snapshot.readFile(name)
	return content, v.record(fileOp{opRead, name}, err)
}

// ReadDir returns a folder's entries, sorted by name.
func (v *View) ReadDir(name string) ([]Entry, error) {
	entries, err := v.snapshot.readDir(name)
	return v.recordListing(fileOp{opList, name}, entries, err)
}

func (v *View) recordListing(op fileOp, entries []Entry, err error) ([]Entry, error) {
	if v.listed.Add(int64(len(entries))) > maxListedEntries {
		entries, err = nil, fmt.Errorf("takes the source past the limit of %d entries in its folders", maxListedEntries)
	}
	return entries, v.record(op, err)
}

// record adds an operation to the view's inputs. It returns err wrapped in an *fs.PathError, or nil.
func (v *View) record(op fileOp, err error) error {
	if err == nil {
		v.store(op, v.snapshot.fingerprint(op), nil)
		return nil
	}
	pathErr := &fs.PathError{Op: string(op.kind), Path: v.Label(op.name), Err: err}
	v.store(op, err.Error(), pathErr)
	return pathErr
}

func (v *View) store(op fileOp, fingerprint string, err *fs.PathError) {
	v.mu.Lock()
	defer v.mu.Unlock()
	failed := err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotFile)
	v.inputs[op] = input{op, fingerprint, !failed && v.snapshot.isDirect(op.name)}
	if failed {
		v.readErrors = append(v.readErrors, err)
	}
}

// ReadErrors returns the reads that failed for any reason but a missing file. Callers must check them, since
// rendering libraries may treat an unreadable file as missing and carry on.
func (v *View) ReadErrors() []*fs.PathError {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.readErrors)
}

// fingerprint returns a string that changes with the result of a file operation: a blob ID for a read, or the message for an error.
func (s *Snapshot) fingerprint(op fileOp) string {
	compute := func() string {
		fingerprint, err := s.computeFingerprint(op)
		if err != nil {
			return err.Error()
		}
		return fingerprint
	}
	if s.Commit.WorkTree { // Git already stores hashes, so only files on disk are worth caching
		return s.cache.fingerprints.Get(op, compute)
	}
	return compute()
}

// matches reports whether a recorded file operation gives the same result in this snapshot. An unchanged Git blob is not read again.
func (s *Snapshot) matches(i input) bool {
	if i.kind == opRead && !s.Commit.WorkTree {
		if _, file, err := s.resolve(i.name); err == nil && file.Type == File && file.hash.String() == i.fingerprint {
			return true
		}
	}
	return s.fingerprint(i.fileOp) == i.fingerprint
}

func (s *Snapshot) computeFingerprint(op fileOp) (string, error) {
	switch op.kind {
	case opStat:
		resolved, entry, err := s.resolve(op.name)
		if resolved == op.name {
			resolved = ""
		}
		return strconv.Itoa(int(entry.Type)) + resolved, err
	case opRead:
		return s.BlobID(op.name)
	default:
		entries, err := s.listing(op)
		sum := sha256.New()
		for _, e := range entries {
			sum.Write(append([]byte(e.Name), 0, byte(e.Type)))
		}
		return hex.EncodeToString(sum.Sum(nil)), err
	}
}

// Inputs returns the file operations that the view has recorded so far, sorted by path.
func (v *View) Inputs() Inputs {
	v.mu.Lock()
	defer v.mu.Unlock()
	sorted := slices.SortedFunc(maps.Values(v.inputs), func(a, b input) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	})
	inputs := make(Inputs, len(sorted))
	for n, i := range sorted {
		inputs[n] = unique.Make(i)
	}
	return inputs
}
