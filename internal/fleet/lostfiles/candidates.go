package lostfiles

import (
	"cmp"
	"path"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/source"
)

// candidate is a file that nothing uses, and so may be a renamed file.
type candidate struct {
	name, id string
	age      age
	// near says that it is in, below or directly above the source's folder or a vanished file's.
	near bool
	// outside says that it is in no folder that the root reads from.
	outside bool
	// mayBeSettings says that the search of the whole repository for a file of settings has found it.
	mayBeSettings bool
	// chartData says that it is in a subfolder of a chart. A template may read it with .Files, which is not tracked.
	chartData bool
	// declares reports whether it looks like the manifest of an object that would be deleted.
	declares func() bool
	// setsFieldsOf reports whether it has mostly the same fields as a vanished file of settings, such as Helm values.
	setsFieldsOf func(old string) bool
}

// age says how a candidate has changed since the vanished files were there.
type age int

const (
	unknown age = iota // no earlier commit is at hand
	added
	rewritten
	unchanged
	present // it was there, with content that is not known
)

// finder finds the candidates in one source's repository.
type finder struct {
	source Source
	search Search
	moves  []move
	files  *reader
	// past is the last commit that had the removed files, if hasPast.
	past    source.Past
	hasPast bool
	// listed has the folders whose files the earlier footprint lists.
	listed map[string]bool
}

func newFinder(s Source, search Search, removed []string, moves []move, files *reader) finder {
	f := finder{source: s, search: search, moves: moves, files: files, listed: foldersOf(search.Before.Files)}
	f.past, f.hasPast = s.Snapshot.LastWith(removed)
	return f
}

func (f finder) candidates(vanished []string) (candidates []candidate, _ error) {
	near, err := f.nearFiles(vanished)
	if err != nil {
		return nil, err
	}
	far, err := f.farFiles(vanished)
	if err != nil {
		return nil, err
	}
	settings := &settings{finder: f}
	anywhere, err := f.filesAnywhere(vanished, settings)
	if err != nil {
		return nil, err
	}
	inside := slices.Concat(near, far)
	slices.Sort(inside)
	names := slices.Concat(inside, anywhere)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if f.source.Uses(name) || f.search.Survey().Uses(f.source.Snapshot.Repo, name) {
			continue
		}
		c := candidate{name: name, id: f.files.id(f.source.Snapshot, name)}
		c.chartData = f.source.Read[name] != "" && path.Dir(name) != f.source.Dir
		c.age = f.ageOf(name, c.id)
		_, c.near = slices.BinarySearch(near, name)
		c.outside, c.mayBeSettings = !has(inside, name), has(anywhere, name)
		c.declares = sync.OnceValue(func() bool { return f.outline(name).declaresAny(f.search.ToDelete) })
		c.setsFieldsOf = func(old string) bool { return settings.match(name, old) }
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func (f finder) outline(name string) outline {
	file, err := f.search.Survey().outline(f.source.Snapshot, name)
	f.files.note(err)
	return file
}

// nearFiles returns, sorted, the files in, below and directly above the source's folder, and each folder from which a file has vanished.
func (f finder) nearFiles(vanished []string) (names []string, _ error) {
	// The value says whether subfolders count. Those of the repository's top count only if it is the source's folder.
	folders := map[string]bool{}
	add := func(folder string) {
		folders[folder] = folders[folder] || folder != "." || folder == f.source.Dir
		if above := path.Dir(folder); above != "." && !folders[above] {
			folders[above] = false
		}
	}
	for _, name := range vanished {
		add(path.Dir(name))
	}
	if f.source.Dir != "" {
		add(f.source.Dir)
	}
	for folder, recursive := range folders {
		found, err := filesIn(f.source.Snapshot.View(), folder, recursive)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	return names, nil
}

// farFiles returns those of the root's unused files that are named like a vanished one, or are new.
// If no commit tells which are new, it takes those with the same content or a deleted object, although that means reading them all.
func (f finder) farFiles(vanished []string) (names []string, _ error) {
	unused, err := f.search.Survey().unusedFiles(f.source.Snapshot)
	if err != nil {
		return nil, err
	}
	stems := map[string]bool{}
	for _, name := range vanished {
		stems[stem(name)] = true
		stems[stem(cmp.Or(f.search.Before.Misnamed[name], name))] = true
	}
	for wanted := range stems {
		names = append(names, unused.byStem[wanted]...)
	}
	if f.hasPast {
		return append(names, unused.addedSince(f.past)...), nil
	}
	index, err := unused.index()
	for _, name := range vanished {
		names = append(names, index.byID[f.search.Before.Files[name]]...)
	}
	for _, key := range f.search.ToDelete {
		names = append(names, index.byName[key.Name]...)
	}
	return append(names, index.byName[templateAction]...), err
}

func (f finder) ageOf(name, id string) age {
	before := f.search.Before
	was := cmp.Or(before.Files[name], before.Namesakes[name])
	if was == "" && f.hasPast {
		was = shortID(f.past.BlobID(f.pastName(name)))
	} else if was == "" {
		was = f.search.Also.Files[name]
	}
	switch {
	case was != "" && was == id:
		return unchanged
	case was != "":
		return rewritten
	case slices.Contains(before.Others, name):
		return present
	case f.hasPast || f.listed[path.Dir(name)]:
		return added
	}
	return unknown
}

// pastName returns the name that a file had in the earlier commit, since its folder may have moved.
func (f finder) pastName(name string) string {
	for _, m := range f.moves {
		if former := m.formerName(name); former != name && f.past.BlobID(name) == "" && f.past.BlobID(former) != "" {
			return former
		}
	}
	return name
}
