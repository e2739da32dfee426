package diskcache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Entry is a folder in the cache. No process evicts the folder between Hold and Release.
type Entry struct {
	folder Folder
	path   string
	// replaces is the path of the entry that this one is being built to replace, or "". See Entry.Replacement.
	replaces string

	mu   sync.Mutex
	held *flock.Flock
}

// Entry returns the entry at a path, which need not exist.
func (f Folder) Entry(path string) *Entry { return &Entry{folder: f, path: path} }

// Scratch returns a new temporary entry, on which Hold has been called. After Release, any Sweep may remove it.
func (f Folder) Scratch() (*Entry, error) {
	e := f.Entry(f.Path(scratch, rand.Text()))
	return e, e.Hold()
}

// Path returns the entry's folder.
func (e *Entry) Path() string { return e.path }

// Size returns the bytes in the entry's files.
func (e *Entry) Size() int64 { return sizeOf(e.path) }

// lockOn returns a file lock on the folder itself, so that no separate lock file is left behind.
func lockOn(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }

// isCurrent reports whether the locked folder is still at its path, and has not been deleted or replaced.
func isCurrent(lock *flock.Flock) bool {
	locked, lockErr := lock.Stat()
	now, err := os.Stat(lock.Path())
	return lockErr == nil && err == nil && os.SameFile(locked, now)
}

// Hold creates the entry's folder if it is missing, and protects it from eviction until Release.
// Calling Hold again is safe, and recreates the folder if the user has deleted the cache meanwhile.
func (e *Entry) Hold() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.held == nil || !isCurrent(e.held) {
		e.unlock()
		if err := os.MkdirAll(e.path, 0o700); err != nil && !lostRace(err) {
			return err
		}
		lock := lockOn(e.path)
		if err := lock.RLock(); err == nil {
			e.held = lock
		} else if !errors.Is(err, fs.ErrNotExist) { // a missing folder was just evicted, so retry
			return err
		}
	}
	return nil
}

// lostRace reports whether os.MkdirAll failed only because another holder created the folder, which was evicted at once.
// A broken link gives the same error, but it stays, so that a retry would never end.
func lostRace(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(err, fs.ErrExist) {
		return false
	}
	now, err := os.Lstat(failed.Path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && now.IsDir()
}

// Touch marks the entry as used.
func (e *Entry) Touch() { touch(e.path) }

// Release lets the entry be evicted.
func (e *Entry) Release() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unlock()
}

func (e *Entry) unlock() {
	if e.held != nil {
		_ = e.held.Close() // closing releases the lock even if it reports an error
		e.held = nil
	}
}

// Discard releases the entry, and removes it unless someone else holds it.
func (e *Entry) Discard() {
	e.Release()
	remove(e.path)
}

// Empty removes everything inside the entry's folder. It does not release the entry.
func (e *Entry) Empty() error {
	children, err := os.ReadDir(e.path)
	for _, child := range children {
		err = errors.Join(err, removeAll(filepath.Join(e.path, child.Name())))
	}
	return err
}

func writersLock(path string) *flock.Flock { return flock.New(path + ".lock") }

// Lock waits for exclusive write access to the entry, across processes. The caller must have called Hold.
func (e *Entry) Lock(ctx context.Context) (unlock func(), _ error) {
	lock := writersLock(e.path)
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil // Close always releases the lock
}

// isHeld reports whether any process is using the entry at a path, that is, has called Hold and not yet Release.
func isHeld(path string) bool {
	lock := lockOn(path)
	defer lock.Close()
	free, err := lock.TryLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// remove deletes the entry at a path unless a process is using it, and reports whether it did.
func remove(path string) bool {
	lock := lockOn(path)
	defer lock.Close()
	if free, _ := lock.TryLock(); !free || !isCurrent(lock) {
		return false
	}
	_ = os.Remove(writersLock(path).Path()) // most entries have no lock file
	// Rename before deleting, so that the entry's path never has a half-deleted folder, even if this process is killed.
	evicted := filepath.Join(filepath.Dir(path), evictedPrefix+rand.Text())
	if os.Rename(path, evicted) != nil { // a rename can fail on a full disk
		evicted = path
	}
	return removeAll(evicted) == nil
}

// removeAll is like os.RemoveAll, but also removes read-only folders, such as those of a CUE module.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // the second RemoveAll reports any failure
		}
		return nil
	})
	return os.RemoveAll(path)
}

func sizeOf(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error { // files may vanish during the walk
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
