package source

import (
	"path"
	"slices"
	"strings"
)

// opListExt, followed by an extension, is the kind of a listing of the entries with that extension.
const opListExt opKind = "list *"

// ReadDirExt is ReadDir for the entries with one extension, such as ".cue". The result must not be modified.
// The folder's other entries cost nothing, and are no input of the render.
func (v *View) ReadDirExt(name, ext string) ([]Entry, error) {
	entries, err := v.snapshot.readDirExt(name, ext)
	return v.recordListing(fileOp{opListExt + opKind(ext), name}, entries, err)
}

// listing returns the result of either kind of listing.
func (s *Snapshot) listing(op fileOp) ([]Entry, error) {
	if ext, byExt := strings.CutPrefix(string(op.kind), string(opListExt)); byExt {
		return s.readDirExt(op.name, ext)
	}
	return s.readDir(op.name)
}

func (s *Snapshot) readDirExt(name, ext string) ([]Entry, error) {
	// Projects share the cache. So resolve the name first, which checks that this project may read any submodule on the way.
	resolved, _, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	key := fileOp{opListExt + opKind(ext), resolved}
	return s.cache.listings.Try(key, func() ([]Entry, error) {
		all, err := s.readDir(resolved)
		kept := slices.DeleteFunc(all, func(e Entry) bool { return path.Ext(e.Name) != ext })
		return append([]Entry(nil), kept...), err // a copy frees the rest
	})
}
