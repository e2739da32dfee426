package lostfiles

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// Search holds the inputs of Losses.
type Search struct {
	Before footprint.Footprint
	// Also lists further files that existed at that time, such as a removed application's own. They are not searched for.
	Also footprint.Footprint
	// ToDelete lists the objects that the sync would delete. A new file that declares one of them may be a renamed manifest.
	ToDelete []object.Key
	// Survey covers the whole root, since a file may have moved to another application.
	// It is costly, and is called only if a file has vanished.
	Survey func() *Survey
}

// Found is the result of a search.
type Found struct {
	// Before is the footprint that was searched for. If a source's folder has moved, its files have their new paths.
	Before footprint.Footprint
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
	removed := r.vanished(search.Before)
	moves := make([]move, len(r.Sources))
	for i, s := range r.Sources {
		moves[i] = s.findMove(removed)
		if moves[i].from != "" {
			search.Before = search.Before.Moved(moves[i].from, moves[i].to)
		}
	}
	vanished := r.vanished(search.Before)
	found := Found{Before: search.Before, Gone: len(vanished)}
	for _, name := range search.Before.APIs {
		if served, asked := r.APIs[name]; asked && !served {
			found.Losses = append(found.Losses, footprint.Loss{API: name})
		}
	}
	if len(vanished) == 0 {
		return found, nil
	}
	var candidates []candidate
	var files reader
	for _, s := range r.Sources {
		unused, err := newFinder(s, search, removed, moves, &files).candidates(vanished)
		if err != nil {
			return Found{}, err
		}
		candidates = append(candidates, unused...)
	}
	renames, suspects := match(vanished, candidates, search.Before)
	if files.err != nil {
		return Found{}, files.err
	}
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
				rename.Unsure = c.age == unknown && score < sameContent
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
