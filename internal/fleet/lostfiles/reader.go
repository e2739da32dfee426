package lostfiles

import (
	"errors"

	"github.com/reconciler/reconciler/internal/source"
)

// reader reads files that no render uses. One that is too large, or in a submodule that is out of reach, must not stop a sync, and reads as empty.
// But a damaged clone may hide any file, so err then says that the results are not to be trusted.
type reader struct{ err error }

func (r *reader) note(err error) {
	if r.err == nil && errors.Is(err, source.ErrUnreadable) {
		r.err = err
	}
}

// id returns the stored part of a file's blob ID.
func (r *reader) id(snapshot *source.Snapshot, name string) string {
	id, err := snapshot.BlobID(name)
	r.note(err)
	return shortID(id)
}

func (r *reader) content(snapshot *source.Snapshot, name string) []byte {
	content, err := snapshot.View().ReadFile(name)
	r.note(err)
	return content
}

// filesBelow lists the files in a folder and its subfolders.
func (r *reader) filesBelow(snapshot *source.Snapshot, dir string) []string {
	names, err := filesIn(snapshot.View(), dir, true)
	r.note(err)
	return names
}
