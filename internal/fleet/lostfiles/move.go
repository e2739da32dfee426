package lostfiles

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/source"
)

// move has the old and the new path of a folder. The zero value is no move.
type move struct{ from, to string }

// formerName returns the name that a file had before the move.
func (m move) formerName(name string) string {
	if m.from == "" || !isBelow(name, m.to) {
		return name
	}
	return m.from + strings.TrimPrefix(name, m.to)
}

// findMove returns the move of a folder with the source in it, if there is one.
// The sign is a folder that is gone, and at least half of whose files the source now reads.
func (s Source) findMove(vanished []string) move {
	var from, to string
	found := map[string]int{}
	for _, name := range vanished {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if s.Read[s.Dir+strings.TrimPrefix(name, dir)] != "" && !isBelow(dir, s.Dir) {
				found[dir]++
			}
		}
	}
	view := s.Snapshot.View()
	for _, dir := range slices.Sorted(maps.Keys(found)) {
		had := slices.DeleteFunc(slices.Clone(vanished), func(name string) bool { return !isBelow(name, dir) })
		if found[dir] > found[from] && 2*found[dir] >= len(had) && !view.Is(dir, source.Dir) {
			from, to = dir, s.Dir
		}
	}
	// A Kustomize overlay often moves together with its base.
	for from != "" && path.Base(from) == path.Base(to) && path.Dir(to) != "." && !view.Is(path.Dir(from), source.Dir) {
		from, to = path.Dir(from), path.Dir(to)
	}
	return move{from, to}
}

func isBelow(name, dir string) bool { return strings.HasPrefix(name, dir+"/") }
