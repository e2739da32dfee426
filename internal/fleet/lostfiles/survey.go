package lostfiles

import (
	"maps"
	"slices"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/source"
)

// Survey knows which files a root uses, and which lie unused beside them.
type Survey struct {
	used, read map[fileKey]bool
	// folders has the folders that each revision is read from. Files on disk have no commit.
	folders map[revisionKey]map[string]bool
	// unused lists the unused files of those folders by stem.
	unused memo.Map[revisionKey, map[string][]stray]
}

type fileKey struct{ repo, name string }

type revisionKey struct{ repo, revision string }

func revisionOf(s *source.Snapshot) revisionKey { return revisionKey{s.Repo, s.Commit.Revision()} }

// stray is an unused file among the files of some application.
type stray struct {
	name string
	kind candidateKind
}

// NewSurvey takes the sources of everything in a root.
func NewSurvey(sources []Source) *Survey {
	v := &Survey{used: map[fileKey]bool{}, read: map[fileKey]bool{}, folders: map[revisionKey]map[string]bool{}}
	for _, s := range sources {
		for name := range s.Read {
			key := fileKey{s.Snapshot.Repo, name}
			v.read[key] = true
			v.used[key] = v.used[key] || s.Uses(name)
		}
		revision := revisionOf(s.Snapshot)
		if v.folders[revision] == nil {
			v.folders[revision] = map[string]bool{}
		}
		maps.Copy(v.folders[revision], s.folders())
		if s.Dir != "" {
			v.folders[revision][s.Dir] = true
		}
	}
	return v
}

// Uses reports whether anything in the root uses a file of a repository.
func (v *Survey) Uses(repo, name string) bool { return v.used[fileKey{repo, name}] }

// unusedFiles returns the files that have one of the stems, and lie unused in a folder that the root reads from.
func (v *Survey) unusedFiles(snapshot *source.Snapshot, stems map[string]bool) (strays []stray, _ error) {
	byStem, err := v.unused.Try(revisionOf(snapshot), func() (map[string][]stray, error) { return v.listUnused(snapshot) })
	for _, stem := range slices.Sorted(maps.Keys(stems)) {
		strays = append(strays, byStem[stem]...)
	}
	return strays, err
}

func (v *Survey) listUnused(snapshot *source.Snapshot) (map[string][]stray, error) {
	byStem := map[string][]stray{}
	for _, folder := range slices.Sorted(maps.Keys(v.folders[revisionOf(snapshot)])) {
		names, err := filesIn(snapshot.View(), folder, false)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			switch key := (fileKey{snapshot.Repo, name}); {
			case v.used[key]:
			case v.read[key]:
				byStem[stem(name)] = append(byStem[stem(name)], stray{name, inertElsewhere})
			default:
				byStem[stem(name)] = append(byStem[stem(name)], stray{name, elsewhere})
			}
		}
	}
	return byStem, nil
}
