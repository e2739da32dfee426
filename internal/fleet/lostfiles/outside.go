package lostfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/source"
)

// outsideFiles returns the files anywhere in the repository that may be a vanished file of settings.
// Moving a manifest away plainly removes its objects, but nothing shows which objects depend on a setting.
func (f finder) outsideFiles(vanished []string, settings *settings) (names []string, _ error) {
	for _, old := range vanished {
		if !settings.mayHaveHeld(old) {
			continue
		}
		all, err := f.search.Survey().allFiles(f.source.Snapshot)
		if err != nil {
			return nil, err
		}
		if f.hasPast {
			return all.addedSince(f.past), nil
		}
		byID, err := all.ofType(fileType(old))
		if err != nil {
			return nil, err
		}
		last := cmp.Or(f.search.Before.Misnamed[old], old)
		names = slices.Concat(names, byID[f.search.Before.Files[old]], all.byName[path.Base(old)], all.byName[path.Base(last)], all.byFolder[path.Dir(last)])
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// likenessOutside compares a file that lies outside every source. If its age is unknown, so are the
// fields to look for, and it must have the vanished file's name or content.
func (p pair) likenessOutside() likeness {
	switch {
	case !p.mayBeNew() || !p.setsFieldsOf(p.old):
		return unlike
	case p.id == p.before.Files[p.old]:
		return copiedOutside
	case p.wasFoundEarlier():
		return foundEarlier
	case p.age == added || path.Base(p.name) == path.Base(p.old):
		return sameFields
	}
	return unlike
}

// allFiles lists the files of one revision that are not archived.
type allFiles struct {
	snapshot                 *source.Snapshot
	names                    []string
	byName, byFolder, byType map[string][]string
	byID                     memo.Map[string, map[string][]string]
	added                    memo.Map[source.Past, []string]
}

func (v *Survey) allFiles(snapshot *source.Snapshot) (*allFiles, error) {
	return v.all.Try(revisionOf(snapshot), func() (*allFiles, error) {
		names, err := snapshot.AllFiles()
		all := &allFiles{snapshot: snapshot, byName: map[string][]string{}, byFolder: map[string][]string{}, byType: map[string][]string{}}
		all.names = slices.DeleteFunc(names, isArchived)
		for _, name := range all.names {
			all.byName[path.Base(name)] = append(all.byName[path.Base(name)], name)
			all.byFolder[path.Dir(name)] = append(all.byFolder[path.Dir(name)], name)
			all.byType[fileType(name)] = append(all.byType[fileType(name)], name)
		}
		return all, err
	})
}

func (a *allFiles) addedSince(past source.Past) []string {
	return a.added.Get(past, func() []string { return absentFrom(past, a.names) })
}

// ofType returns the files of a type by their blob ID.
func (a *allFiles) ofType(fileType string) (map[string][]string, error) {
	return a.byID.Try(fileType, func() (map[string][]string, error) {
		var files reader
		byID := map[string][]string{}
		for _, name := range a.byType[fileType] {
			id := files.id(a.snapshot, name)
			byID[id] = append(byID[id], name)
		}
		return byID, files.err
	})
}

// isArchived reports whether a file is in a folder whose name says that it was put away on purpose.
func isArchived(name string) bool {
	return slices.Contains(strings.Split(path.Dir(name), "/"), "archive")
}
