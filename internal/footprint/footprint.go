// Package footprint records which files and APIs a render rested on, and finds those that were lost by accident.
package footprint

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/source"
)

const (
	// idLength is how much of a file's blob ID is kept.
	idLength = 8
	// mostOthers keeps a folder of unrelated files from filling a record.
	mostOthers = 100
)

// Footprint is stored with an application, and never modified.
type Footprint struct {
	// Files gives the start of the blob ID of each file that was read, by its path in the repository.
	Files map[string]string `json:"files,omitempty"`
	// Others lists the files that lay beside those, unread. They are no new name of anything.
	Others []string `json:"others,omitempty"`
	// APIs lists those that a chart asked about, and found.
	APIs []string `json:"apis,omitempty"`
}

// SameNames reports whether two differ at most in the content of their files.
func (f Footprint) SameNames(o Footprint) bool {
	return maps.EqualFunc(f.Files, o.Files, func(string, string) bool { return true }) && slices.Equal(f.Others, o.Others) && slices.Equal(f.APIs, o.APIs)
}

// Only returns the part of a footprint that is about some files.
func (f Footprint) Only(names []string) Footprint {
	part, folders := Footprint{Files: map[string]string{}}, map[string]bool{}
	for _, name := range names {
		if id, found := f.Files[name]; found {
			part.Files[name], folders[path.Dir(name)] = id, true
		}
	}
	part.Others = slices.DeleteFunc(slices.Clone(f.Others), func(name string) bool { return !folders[path.Dir(name)] })
	return part
}

// Union returns the files of two footprints.
func (f Footprint) Union(o Footprint) Footprint {
	both := Footprint{Files: map[string]string{}, Others: slices.Concat(f.Others, o.Others)}
	maps.Copy(both.Files, f.Files)
	maps.Copy(both.Files, o.Files)
	return both
}

// Source is one folder of a repository, and what was read for it.
type Source struct {
	Snapshot *source.Snapshot
	// Dir is "" for a repository that only lends files to another source.
	Dir string
	// Read gives the blob ID of each file that was read, and Inert holds those that were then passed over.
	Read  map[string]string
	Inert map[string]bool
}

// Uses reports whether a file has a part in the render.
func (s Source) Uses(name string) bool { return s.Read[name] != "" && !s.Inert[name] }

// Render is all that something was rendered from.
type Render struct {
	Sources []Source
	// APIs gives the answer for each API that a chart asked about.
	APIs map[string]bool
}

// Footprint returns what is to be stored of a render.
func (r Render) Footprint() (Footprint, error) {
	f := Footprint{Files: map[string]string{}}
	for _, s := range r.Sources {
		folders := map[string]bool{}
		for name, id := range s.Read {
			f.Files[name], folders[path.Dir(name)] = id[:idLength], true
		}
		for folder := range folders {
			names, err := filesIn(s.Snapshot.View(), folder, false)
			if err != nil {
				return f, err
			}
			f.Others = append(f.Others, slices.DeleteFunc(names, func(name string) bool { return s.Read[name] != "" })...)
		}
	}
	slices.Sort(f.Others)
	f.Others = slices.Compact(f.Others)
	f.Others = f.Others[:min(len(f.Others), mostOthers)]
	for _, name := range slices.Sorted(maps.Keys(r.APIs)) {
		if r.APIs[name] {
			f.APIs = append(f.APIs, name)
		}
	}
	return f, nil
}

// filesIn lists the files of a folder, which may be absent.
func filesIn(view *source.View, dir string, recursive bool) (names []string, _ error) {
	entries, err := view.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if entry.Type == source.File {
			names = append(names, name)
		} else if entry.Type == source.Dir && recursive && entry.Name != ".git" {
			below, belowErr := filesIn(view, name, true)
			names, err = append(names, below...), errors.Join(err, belowErr)
		}
	}
	return names, err
}
