package lostfiles

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/source"
)

// Search holds the inputs of Losses.
type Search struct {
	Before footprint.Footprint
	// ToDelete names the objects that the sync would delete. A new file that mentions one of them may be a renamed manifest.
	ToDelete []string
	// Used reports whether anything in the root uses a file.
	Used func(repo, name string) bool
}

// Found is the result of a search.
type Found struct {
	// Losses has the lost APIs, and then the renamed files, surest first.
	Losses []footprint.Loss
	// Suspects lists every unused file that resembles a vanished one. A loss names only the likeliest.
	Suspects []string
	// Gone counts all files that have vanished, renamed or not.
	Gone int
}

// Losses returns what was probably lost by accident since the render in search.Before: APIs that are no longer served,
// and files that were renamed to a name that nothing reads.
func (r Render) Losses(search Search) (Found, error) {
	vanished := r.vanished(search.Before)
	var candidates []candidate
	for _, s := range r.Sources {
		unused, err := s.unused(search, vanished)
		if err != nil {
			return Found{}, err
		}
		candidates = append(candidates, unused...)
	}
	found := Found{Gone: len(vanished)}
	for _, name := range search.Before.APIs {
		if served, asked := r.APIs[name]; asked && !served {
			found.Losses = append(found.Losses, footprint.Loss{API: name})
		}
	}
	renames, suspects := match(vanished, candidates, search.Before)
	found.Losses = append(found.Losses, renames...)
	found.Suspects = suspects
	return found, nil
}

// match pairs each vanished file with the candidate that is most like it, and lists the candidates that are like any.
func match(vanished []string, candidates []candidate, before footprint.Footprint) (renames []footprint.Loss, suspects []string) {
	best, alike := map[string]likeness{}, map[string]bool{}
	for _, from := range vanished {
		rename := footprint.Loss{From: from}
		for _, c := range candidates {
			score := c.likenessTo(from, before.Files[from])
			if score > unlike {
				alike[c.name] = true
			}
			if score > best[from] {
				best[from], rename.To = score, c.name
			}
		}
		if best[from] > unlike {
			renames = append(renames, rename)
		}
	}
	slices.SortStableFunc(renames, func(a, b footprint.Loss) int { return cmp.Compare(best[b.From], best[a.From]) })
	return renames, slices.Sorted(maps.Keys(alike))
}

// vanished returns the files that an earlier render read, and that no longer exist in any source.
func (r Render) vanished(before footprint.Footprint) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(before.Files)), func(name string) bool {
		return slices.ContainsFunc(r.Sources, func(s Source) bool { return s.Read[name] != "" || s.Snapshot.View().Is(name, source.File) })
	})
}

// candidate is a new file that nothing uses, and so may be a renamed file.
type candidate struct {
	name, id string
	// mentions reports whether it looks like the manifest of an object that would be deleted.
	mentions func() bool
}

// unused returns the new files that nothing uses, any of which may be a vanished file under a new name.
// It searches the source's folder recursively, and each folder from which a file has vanished.
func (s Source) unused(search Search, vanished []string) (candidates []candidate, _ error) {
	view, folders := s.Snapshot.View(), map[string]bool{}
	for _, name := range vanished {
		folders[path.Dir(name)] = false
	}
	if s.Dir != "" && len(vanished) > 0 {
		folders[s.Dir] = true
	}
	var names []string
	for folder, recursive := range folders {
		found, err := filesIn(view, folder, recursive)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if s.Uses(name) || search.Before.Files[name] != "" || slices.Contains(search.Before.Others, name) || search.Used(s.Snapshot.Repo, name) {
			continue
		}
		id, _ := s.Snapshot.BlobID(name) // a file that is too large has no ID, and can match only by name
		mentions := sync.OnceValue(func() bool {
			content, _ := view.ReadFile(name) // an unreadable file mentions nothing
			return hasWord(content, "kind") && slices.ContainsFunc(search.ToDelete, func(object string) bool { return hasWord(content, object) })
		})
		candidates = append(candidates, candidate{name, id, mentions})
	}
	return candidates, nil
}

// emptyBlob is the prefix of Git's blob ID for an empty file.
const emptyBlob = "e69de29b"

// likeness ranks the signs that a file is another under a new name.
type likeness int

const (
	unlike likeness = iota
	mentionsDeleted
	similarName
	sameContent
	sameContentAndName
)

// likenessTo compares the candidate with a vanished file. In another folder, only the same content counts.
func (c candidate) likenessTo(old, oldID string) likeness {
	copied := oldID != emptyBlob && strings.HasPrefix(c.id, oldID)
	beside := strings.EqualFold(path.Dir(c.name), path.Dir(old))
	named := beside && stem(c.name) == stem(old)
	switch {
	case copied && named:
		return sameContentAndName
	case copied:
		return sameContent
	case named:
		return similarName
	case beside && c.mentions():
		return mentionsDeleted
	}
	return unlike
}

// stem returns a file's lower-case name up to the first dot, ignoring leading dots, underscores and spaces.
func stem(name string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "._ "), ".")
	return strings.ToLower(strings.TrimSpace(first))
}

func hasWord(text []byte, word string) bool {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(word) + `($|[^\w.-])`).Match(text)
}
