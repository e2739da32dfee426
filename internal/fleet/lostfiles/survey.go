package lostfiles

import (
	"slices"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/source"
)

// Survey knows which files a root uses, and which lie unused among them.
type Survey struct {
	used map[fileKey]bool
	// folders has the folders that each revision is read from. The value is true for a source's folder, whose subfolders count too.
	folders map[revisionKey]map[string]bool
	unused  memo.Map[revisionKey, *unusedFiles]
	all     memo.Map[revisionKey, *allFiles]
	// outlines are shared, since each application that has lost a file may look at the same unused ones.
	outlines memo.Map[outlineKey, outline]
}

type outlineKey struct {
	revisionKey
	name string
}

type fileKey struct{ repo, name string }

type revisionKey struct{ repo, revision string }

func revisionOf(s *source.Snapshot) revisionKey { return revisionKey{s.Repo, s.Commit.Revision()} }

// NewSurvey takes the sources of everything in a root.
func NewSurvey(sources []Source) *Survey {
	v := &Survey{used: map[fileKey]bool{}, folders: map[revisionKey]map[string]bool{}}
	for _, s := range sources {
		for name := range s.Read {
			if s.Uses(name) {
				v.used[fileKey{s.Snapshot.Repo, name}] = true
			}
		}
		revision := revisionOf(s.Snapshot)
		if v.folders[revision] == nil {
			v.folders[revision] = map[string]bool{}
		}
		folders := v.folders[revision]
		for folder := range foldersOf(s.Read) {
			if !folders[folder] {
				folders[folder] = false
			}
		}
		// Skip a source at the repository's top, or moving a file to archive/ would count as a mistake.
		if s.Dir != "" && s.Dir != "." {
			folders[s.Dir] = true
		}
	}
	return v
}

// Uses reports whether anything in the root uses a file of a repository.
func (v *Survey) Uses(repo, name string) bool { return v.used[fileKey{repo, name}] }

func (v *Survey) outline(snapshot *source.Snapshot, name string) (outline, error) {
	return v.outlines.Try(outlineKey{revisionOf(snapshot), name}, func() (outline, error) {
		var files reader
		file := outlineOf(files.content(snapshot, name))
		return file, files.err
	})
}

// unusedFiles lists the files of one revision that lie unused in the folders that the root reads from.
type unusedFiles struct {
	snapshot *source.Snapshot
	all      []string
	byStem   map[string][]string
	indexed  memo.Map[struct{}, contentIndex]
	added    memo.Map[source.Past, []string]
}

func (v *Survey) unusedFiles(snapshot *source.Snapshot) (*unusedFiles, error) {
	return v.unused.Try(revisionOf(snapshot), func() (*unusedFiles, error) { return v.listUnused(snapshot) })
}

func (v *Survey) listUnused(snapshot *source.Snapshot) (*unusedFiles, error) {
	var names []string
	var files reader
	for folder, recursive := range v.folders[revisionOf(snapshot)] {
		if recursive {
			names = append(names, files.filesBelow(snapshot, folder)...)
			continue
		}
		found, err := filesIn(snapshot.View(), folder, false)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return v.Uses(snapshot.Repo, name) })
	slices.Sort(names)
	unused := &unusedFiles{snapshot: snapshot, all: slices.Compact(names), byStem: map[string][]string{}}
	for _, name := range unused.all {
		unused.byStem[stem(name)] = append(unused.byStem[stem(name)], name)
	}
	return unused, files.err
}

// contentIndex finds files by their blob ID, and by the name of an object that they may declare.
type contentIndex struct{ byID, byName map[string][]string }

func (u *unusedFiles) index() (contentIndex, error) {
	return u.indexed.Try(struct{}{}, func() (contentIndex, error) {
		var files reader
		index := contentIndex{byID: map[string][]string{}, byName: map[string][]string{}}
		for _, name := range u.all {
			id := files.id(u.snapshot, name)
			index.byID[id] = append(index.byID[id], name)
			for _, declared := range captures(nameValue, files.content(u.snapshot, name)) {
				index.byName[declared] = append(index.byName[declared], name)
			}
		}
		return index, files.err
	})
}

func (u *unusedFiles) addedSince(past source.Past) []string {
	return u.added.Get(past, func() []string { return absentFrom(past, u.all) })
}

// absentFrom returns the names that an earlier commit lacks.
func absentFrom(past source.Past, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return past.BlobID(name) != "" })
}
