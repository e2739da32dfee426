package lostfiles

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// Search holds the inputs of Losses.
type Search struct {
	Before footprint.Footprint
	// ToDelete lists the objects that the sync would delete. A new file that mentions one of them may be a renamed manifest.
	ToDelete []object.Key
	// Survey covers the whole root, since a file may have moved to another application.
	// It is costly, and is called only if a file has vanished.
	Survey func() *Survey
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
		unused, err := s.candidates(search, vanished)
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
			score := c.likenessTo(from, before)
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

// candidates returns the files that nothing uses, any of which may be a vanished file under a new name.
func (s Source) candidates(search Search, vanished []string) (candidates []candidate, _ error) {
	if len(vanished) == 0 {
		return nil, nil
	}
	names, err := s.nearbyFiles(search.Before, vanished)
	if err != nil {
		return nil, err
	}
	survey := search.Survey()
	for _, name := range names {
		if s.Uses(name) || survey.Uses(s.Snapshot.Repo, name) {
			continue
		}
		c := newCandidate(s.Snapshot, name, search)
		switch was := cmp.Or(search.Before.Files[name], search.Before.Namesakes[name]); {
		case was == "" && !slices.Contains(search.Before.Others, name):
			c.kind = added
		case was == "":
			c.kind = existing
		case was == c.id:
			continue
		default:
			c.kind = rewritten
		}
		candidates = append(candidates, c)
	}
	stems := map[string]bool{}
	for _, name := range vanished {
		stems[stem(name)] = true
		if to := search.Before.Misnamed[name]; to != "" {
			stems[stem(to)] = true
		}
	}
	strays, err := survey.unusedFiles(s.Snapshot, stems)
	for _, stray := range strays {
		if _, near := slices.BinarySearch(names, stray.name); !near {
			c := newCandidate(s.Snapshot, stray.name, search)
			c.kind = stray.kind
			candidates = append(candidates, c)
		}
	}
	return candidates, err
}

// nearbyFiles returns, sorted, the files in and below the source's folder, and in each folder that a vanished file was last seen in.
func (s Source) nearbyFiles(before footprint.Footprint, vanished []string) (names []string, _ error) {
	folders := map[string]bool{}
	for _, name := range vanished {
		folders[path.Dir(name)] = false
		folders[path.Dir(cmp.Or(before.Misnamed[name], name))] = false
	}
	if s.Dir != "" {
		folders[s.Dir] = true
	}
	for folder, recursive := range folders {
		found, err := filesIn(s.Snapshot.View(), folder, recursive)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
