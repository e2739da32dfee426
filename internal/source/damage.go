package source

import (
	"errors"
	"fmt"

	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing"
)

// ErrUnreadable means that a commit has a file or folder, but its Git object is missing or damaged.
var ErrUnreadable = errors.New("cannot be read from git's objects")

// readError returns the error for a failed read of a Git object.
// The cause is not wrapped, so that a missing packfile is never taken for a file that was removed from Git.
func readError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrUnreadable, err.Error())
}

func (o *objectStore) markCorrupt() {
	if o.isClone {
		_ = util.WriteFile(o.dir, corruptMarker, nil, 0o600) // if this fails, the next failed read tries again
	}
}

// corruptMarker names the file that marks a clone as corrupt. Using a file lets other processes that share the cache see the mark.
const corruptMarker = "damaged"

// isCorrupt reports whether an object of the clone was found to be unreadable.
func (o *objectStore) isCorrupt() bool {
	_, err := o.dir.Stat(corruptMarker)
	return o.isClone && err == nil
}

// noteDamage marks the clone as corrupt if it has the snapshot's commit, and a read has failed. It returns err.
// A clone that was fetched afresh lacks the older commits. If their readers marked it, it would be fetched again and again.
func (s *Snapshot) noteDamage(err error) error {
	if o, ok := s.tree.(*objectStore); ok && errors.Is(err, ErrUnreadable) {
		if _, lost := o.peel(s.resolved); lost == nil {
			o.markCorrupt()
		}
	}
	return err
}

// isUnreadable reports whether a snapshot's commit can no longer be read, for example after the cache was deleted.
func isUnreadable(s *Snapshot) bool {
	o, ok := s.tree.(*objectStore)
	if !ok {
		return false
	}
	_, err := o.snapshot(s.Repo, plumbing.NewHash(s.Commit.ID))
	return err != nil || o.isCorrupt()
}
