package lostfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/source"
)

// filesAnywhere returns, sorted, the files of the whole repository that may be a vanished file of settings.
// Moving a manifest away plainly removes its objects, but nothing shows which objects depend on a setting.
func (f finder) filesAnywhere(vanished []string, settings *settings) (names []string, _ error) {
	vanished = slices.DeleteFunc(slices.Clone(vanished), func(old string) bool { return !settings.mayHaveHeld(old) })
	if len(vanished) == 0 {
		return nil, nil
	}
	all, err := f.search.Survey().allFiles(f.source.Snapshot)
	if err != nil {
		return nil, err
	}
	if f.hasPast {
		names = append(names, all.addedSince(f.past)...)
	}
	for _, old := range vanished {
		byID, err := all.ofType(fileType(old))
		if err != nil {
			return nil, err
		}
		last := cmp.Or(f.search.Before.Misnamed[old], old)
		names = slices.Concat(names, byID[f.search.Before.Files[old]], all.byName[looseName(old)], all.byName[looseName(last)], all.byFolder[path.Dir(last)])
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// likenessAnywhere compares a file with a vanished file of settings, wherever it lies. If its age is unknown, so are the
// fields to look for, and it must have the vanished file's name or content.
func (p pair) likenessAnywhere() likeness {
	switch {
	case !p.mayBeSettings || !p.mayHaveChanged():
		return unlike
	case p.id == p.before.Files[p.old] && p.setsFieldsOf(p.old):
		return copiedSettings
	case !p.mayBeNew() || !p.setsFieldsOf(p.old):
		return unlike
	case p.wasFoundEarlier():
		return foundEarlier
	case looseName(p.name) == looseName(p.old):
		return sameFields
	case p.age == added:
		return sameFieldsAnywhere
	}
	return unlike
}

// looseName returns a file's stem and type, such as values.yaml for Values.prod.yml.
func looseName(name string) string { return stem(name) + fileType(name) }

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
			all.byName[looseName(name)] = append(all.byName[looseName(name)], name)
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
