// Package lostfiles detects when objects vanish from a render by accident, so that they are not pruned unasked.
// For example, app.yaml was renamed to app.yaml.txt, or the cluster stopped serving an API that a chart checks for.
package lostfiles

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/source"
)

const (
	// idLength is how many digits of a file's blob ID are stored.
	idLength = 8
	// maxOthers limits how many unread files Footprint lists, so that a large folder cannot bloat the application's stored record.
	maxOthers = 100
)

// Source is one source of an application: a folder of a repository, and the files that its render read.
type Source struct {
	Snapshot *source.Snapshot
	// Dir is "" for a ref source, which only provides files to another source.
	Dir string
	// Read maps each file that was read to its Git blob ID. Inert marks the files that were read but may not have affected the output.
	Read  map[string]string
	Inert map[string]bool
	// TakesSettings says that any of the files may hold settings, even one that looks like a manifest.
	// So it is with a git generator, a chart, a ref source and a plugin.
	TakesSettings bool
}

// Uses reports whether a file affected the render.
func (s Source) Uses(name string) bool { return s.Read[name] != "" && !s.Inert[name] }

// Render lists the inputs of a render.
type Render struct {
	Sources []Source
	// APIs says, for each API that a chart checked for, whether the cluster serves it.
	APIs map[string]bool
}

// Footprint returns the summary of a render's inputs that is stored with a sync.
func (r Render) Footprint() (footprint.Footprint, error) {
	f := footprint.Footprint{Files: map[string]string{}, Namesakes: map[string]string{}}
	stems, others := map[string]bool{}, map[string]*source.Snapshot{}
	for _, s := range r.Sources {
		for name, id := range s.Read {
			f.Files[name] = shortID(id)
			stems[stemPath(name)] = true
		}
		for folder := range foldersOf(s.Read) {
			names, err := filesIn(s.Snapshot.View(), folder, false)
			if err != nil {
				return f, err
			}
			for _, name := range names {
				if s.Read[name] == "" {
					others[name] = s.Snapshot
				}
			}
		}
	}
	var files reader
	f.Others = slices.Sorted(maps.Keys(others))
	f.Others = f.Others[:min(len(f.Others), maxOthers)]
	for _, name := range f.Others {
		if stems[stemPath(name)] {
			f.Namesakes[name] = files.id(others[name], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.APIs)) {
		if r.APIs[name] {
			f.APIs = append(f.APIs, name)
		}
	}
	return f, files.err
}

func shortID(id string) string { return id[:min(len(id), idLength)] }

// foldersOf returns the folders of the files that are a map's keys.
func foldersOf(files map[string]string) map[string]bool {
	folders := map[string]bool{}
	for name := range files {
		folders[path.Dir(name)] = true
	}
	return folders
}

// filesIn lists the files in a folder. A missing folder has none.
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
			names = append(names, below...)
			err = errors.Join(err, belowErr)
		}
	}
	return names, err
}
